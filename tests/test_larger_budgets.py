"""Once some amount of work gives an answer, every larger amount gives one."""

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.model.generators.families import generate

BUDGETS = np.geomspace(5e4, 5e7, 10)
QUESTIONS = ["mpe", "top-k", "marginal-map", "posteriors", "diagnosis"]
FAMILIES = ["two-level", "multiply-connected", "noisy-or", "pedigree", "code", "formula"]


@pytest.fixture(scope="module", params=[1, 2])
def engine(request):
    with mpe.Engine(workers=request.param) as engine:
        yield engine


def instance(family):
    model, findings = generate(family, seed=0, number=0, scale=0.1)
    seen = (findings.observed >= 0).nonzero()[0]
    return model, model.named_findings(seen.tolist(), findings.observed[seen].tolist())


def answers_of(engine, question, model, evidence, work):
    """Whether each part of the answer is there."""
    some = [name for name in model.variables if name not in evidence][:8]
    if question == "posteriors":
        found = engine.posteriors(model, evidence, work=work)
        return [found.values is not None, found.log10_evidence is not None]
    if question == "diagnosis":
        found = engine.diagnose(model, evidence, faults=some, work=work)
        parts = [found.explanation.states, found.posteriors.values, *found._answers]
        return [part is not None for part in parts]
    options = {"mpe": {}, "top-k": {"top_k": 3}, "marginal-map": {"over": some}}[question]
    return [engine.solve(model, evidence, work=work, **options).states is not None]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("family", FAMILIES)
def test_more_work_keeps_every_answer(engine, family, question):
    model, evidence = instance(family)
    answered = np.array([answers_of(engine, question, model, evidence, work) for work in BUDGETS])

    assert answered[-1, 0]
    assert (answered[1:] >= answered[:-1]).all(), answered.T


def test_more_work_keeps_the_next_step_of_troubleshooting(engine):
    pump, goal = mpe.load("examples/pump.bif"), {"Flow": "normal"}
    repairs = {"Power": 1, "Filter": 3, "Seal": 5, "Bearing": 9}
    answered = [
        engine.troubleshoot(
            pump, [{"Flow": "low"}], goal=goal, repairs=repairs, work=work
        ).has_answer
        for work in BUDGETS
    ]

    assert answered[-1]
    assert answered == sorted(answered)


def test_a_clique_tree_that_only_looks_quick_does_not_hold_up_the_posteriors(engine):
    """Each finding has ten of 22 causes, and the tree takes many times what its size suggests."""
    rng, causes = np.random.default_rng(0), [f"d{number}" for number in range(22)]
    tables = dict.fromkeys(causes, ([], [0.99, 0.01]))
    for number in range(50):
        strengths = dict.fromkeys(rng.choice(causes, 10, replace=False).tolist(), 0.5)
        tables[f"s{number}"] = mpe.NoisyOr(strengths, present="yes", leak=1e-4)
    model = mpe.Model.bayesian(dict.fromkeys(tables, ("no", "yes")), tables)
    evidence = {f"s{number}": "yes" for number in range(50)}

    for work in (1e8, 2e8):
        assert engine.posteriors(model, evidence, of=causes, work=work).values is not None
