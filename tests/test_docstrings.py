"""The docstrings from which the manual's reference is generated."""

import doctest
import inspect
from pathlib import Path

import pytest

import anytime_mpe as mpe
from anytime_mpe.questions.diagnosis.question import DiagnosisKeywords
from anytime_mpe.questions.explanation.question import ExplanationKeywords


@pytest.mark.parametrize("name", mpe.__all__)
def test_a_public_name_has_a_docstring_whose_examples_are_true(name, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    public, runner = getattr(mpe, name), doctest.DocTestRunner()

    for examples in doctest.DocTestFinder().find(public, name, globs={"mpe": mpe}):
        runner.run(examples)

    assert public.__doc__ and not public.__doc__.startswith(f"{name}(")  # a dataclass's default
    assert runner.failures == 0


def test_every_option_of_a_question_is_explained():
    explained = inspect.getdoc(mpe.Engine.submit) + inspect.getdoc(mpe.Engine.submit_diagnosis)
    entries = {name for line in explained.splitlines() for name in line.split(", ")}

    assert {*ExplanationKeywords.__annotations__, *DiagnosisKeywords.__annotations__} <= entries
