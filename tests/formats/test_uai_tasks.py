import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.formats.uai_tasks import load_solution
from anytime_mpe.model.evidence import resolve_evidence

MODEL = mpe.Model.markov({"a": ["x", "y"], "b": ["z"]}, [(["a", "b"], [[1.0], [3.0]])])
FINDINGS = resolve_evidence(MODEL, {})


def posteriors(variables, values):
    fields = {"variables": np.array(variables), "values": np.array(values), "log10_evidence": 0.5}
    return mpe.Posteriors(MODEL, FINDINGS, mpe.Status.FEASIBLE, **fields)


def test_marginals_come_in_model_order_and_need_every_variable():
    answer = posteriors([1, 0], [1.0, 0.25, 0.75])

    assert mpe.uai_result(answer) == "MAR\n2 2 0.25 0.75 1 1.0\n"
    assert mpe.uai_result(answer, answer, task="PR") == "PR\n0.5\n-BEGIN-\n0.5\n"
    with pytest.raises(mpe.InputError, match="all variables"):
        mpe.uai_result(posteriors([1], [1.0]))
    with pytest.raises(mpe.InputError, match="not MPE"):
        mpe.uai_result(answer, task="MPE")


def test_summed_variables_make_a_marginal_map_result():
    assert mpe.uai_result(np.array([-1, 0])) == "MMAP\n1 1 0\n"
    assert mpe.uai_result(mpe.Result(MODEL, FINDINGS, over=np.array([1]))) == "MMAP\n"


def test_a_query_file_gives_names_in_its_order(tmp_path):
    (tmp_path / "m.query").write_text("2\n1\n0\n")

    assert mpe.load_query(tmp_path / "m.query", MODEL) == ["b", "a"]


def test_of_several_answers_in_a_file_the_last_is_read(write):
    answers = posteriors([0, 1], [0.5, 0.5, 1]), posteriors([0, 1], [0.25, 0.75, 1])

    marginals = load_solution(write("a.MAR", mpe.uai_result(*answers)), MODEL, "MAR")

    assert marginals.tolist() == [0.25, 0.75, 1]
    assert load_solution(write("a.PR", "PR\n-2\n-BEGIN-\n-1.5\n"), MODEL, "PR") == [-1.5]
