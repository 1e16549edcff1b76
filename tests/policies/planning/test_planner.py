import json
import math
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anytime_mpe as mpe
from anytime_mpe.actors.warm_up import sample_model
from anytime_mpe.inference.exact.tree_size import simplified_tree
from anytime_mpe.inference.objectives import MarginalMap, Marginals
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.task import TreeSize
from anytime_mpe.model.evidence import Findings, resolve_evidence
from anytime_mpe.model.generators.building import field
from anytime_mpe.model.generators.families import generate
from anytime_mpe.policies.decision_trees import TreeEnsemble, constant
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.query import FEATURES
from anytime_mpe.policies.planning.allocation import allocate, with_probes
from anytime_mpe.policies.planning.planner import Planner, needs_selectors
from anytime_mpe.policies.planning.sums import plan_sums
from anytime_mpe.policies.selectors import (
    SHIPPED,
    YES_OR_NO,
    Blend,
    Selector,
    Selectors,
    shipped_selectors,
)
from anytime_mpe.policies.teams import POSTERIOR_CHOICES
from anytime_mpe.solvers.registry import solver_named
from tests.reference import model_of, run_solver

ROOMY = Budget(1.0, 2, 2**32)
BOUND = {"branch-and-bound": 0.15}


def problem_of(model):
    return Problem(PackedModel(model), resolve_evidence(model, {}))


def clique(nodes):
    pairs = np.argwhere(np.triu(np.ones((nodes, nodes)), 1))
    tables = np.random.default_rng(0).normal(size=(len(pairs), 4))
    return problem_of(field(np.full(nodes, 2), [(pairs, tables)]).model)


def selectors_file(folder, exact_below="tree_load"):
    """Selectors with fixed opinions, so that training the shipped ones again breaks no test."""

    def selector(choices, feature, below, above):
        tree = [0], [FEATURES.index(feature)], [0.0], [~0, ~1], [below, above]
        return Selector("fixed", choices, TreeEnsemble(*map(np.array, tree)))

    exact = selector(YES_OR_NO, exact_below, [0.0, 9.0], [9.0, 0.0])
    best = selector(("gls+lns", "tabu"), "nodes", [2.0, 0.0], [2.0, 0.0])
    hedge = selector(("annealing", "clique-tree"), "nodes", [0.0, 0.0], [0.0, 0.0])
    selectors = Selectors(exact, exact, Blend(((0.8, best), (0.2, hedge))))
    (path := folder / "selectors.json").write_text(selectors.to_json({}))
    return path


@pytest.fixture
def planner(tmp_path):
    return Planner(selectors_file(tmp_path))


def solvers_in(plan):
    return {name for lineup in plan.lineups for name in lineup}


def test_a_small_tree_runs_inline_before_and_after_its_order_is_known():
    problem = problem_of(sample_model())
    first = Planner().plan(problem, ROOMY)
    run_solver(solver_named("clique-tree"), problem, 1000)
    warm = Planner().plan(problem, ROOMY)

    for plan in (first, warm):
        assert plan.inline and plan.exact and list(plan.lineups[0]) == ["clique-tree"]
    assert warm.features["width"] == pytest.approx(first.features["width"], abs=1)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_warm_query_with_too_little_memory_for_the_tree_still_gets_an_answer(workers):
    model = model_of(clique(18))
    with mpe.Engine(workers) as engine:
        assert engine.solve(model, deadline=60).status == "optimal"
        result = engine.solve(model, deadline=60, memory_limit="100KB", target=-1e9)

    assert result.states is not None and not result.plan.inline


def test_a_tree_of_middling_size_goes_to_branch_and_bound_alone_unless_time_is_short():
    assert Planner().plan(clique(24), ROOMY).lineups == ({"branch-and-bound": 1.0},)
    assert "greedy" in solvers_in(Planner().plan(clique(24), Budget(0.05, 2, 2**32)))
    assert "clique-tree" in solvers_in(Planner().plan(clique(24), ROOMY, top_k=2))


@pytest.mark.parametrize("feature", ["tree_load", "memory_load"])
def test_the_exact_selector_is_told_of_the_time_and_the_memory(tmp_path, feature):
    planner = Planner(selectors_file(tmp_path, exact_below=feature))

    assert planner.plan(clique(20), ROOMY, ["lns"]).exact
    assert not planner.plan(clique(27), Budget(0.01, 2, 2**23), ["lns"]).exact


def test_a_tree_that_fits_the_time_needs_the_selectors_only_if_it_stays_large():
    plan = Planner().plan(clique(28), ROOMY)

    assert plan.inline and plan.head_start and list(plan.lineups[0]) == ["branch-and-bound"]
    assert not needs_selectors(plan, TreeSize(15, 12.0, 1e4), ROOMY)
    assert needs_selectors(plan, TreeSize(28, 28.0, 5e8), ROOMY)


def test_the_selectors_plan_takes_over_from_one_that_began_inline(monkeypatch):
    monkeypatch.setattr("anytime_mpe.actors.hosts.thread_host.INLINE_SECONDS", 60)
    with mpe.Engine(1, memory_limit="64MB") as engine:
        query = engine.submit(model_of(clique(28)), deadline=60)
        result = query.result()

    assert result.plan.features["measured"] and not result.plan.inline
    assert len(result.plan.lineups[0]) > 1


def test_a_measured_tree_overrules_the_rough_estimate(planner):
    small = planner.plan(clique(60), ROOMY, measured=TreeSize(15, 12.0, 1e4))
    large = planner.plan(clique(20), ROOMY, measured=TreeSize(20, 40.0, 1e12))

    assert small.exact and "clique-tree" in solvers_in(small)
    assert not large.exact and "clique-tree" not in solvers_in(large)


def test_a_plan_does_not_depend_on_an_earlier_querys_evidence(planner):
    fresh, used = clique(60), clique(60)
    earlier = np.repeat([0, -1], [50, 10])
    later = Findings(np.repeat([0, -1], [46, 14]))
    planner.plan(Problem(used.packed, Findings(earlier)), ROOMY)

    plans = [planner.plan(Problem(own.packed, later), ROOMY) for own in (fresh, used)]

    assert plans[0] == plans[1]


def test_a_team_shares_a_worker_and_a_backed_prover_has_its_own():
    shares = {"clause-learning": 0.5, "gls+lns": 0.4, "tabu": 0.01, "branch-and-bound": 0.09}

    first, second = allocate(shares, BOUND, 2)

    assert second.keys() == {"clause-learning", "lns"} and second["clause-learning"] > 0.9
    assert first.keys() == {"greedy", "branch-and-bound", "gls", "lns"}
    assert first["gls"] == first["lns"] == pytest.approx(0.4, abs=0.02)


def test_many_workers_follow_the_shares_but_repeat_no_solver_in_vain():
    shares = {"soft-arc": 0.6, "gls": 0.3, "annealing": 0.1}

    copies = Counter(name for lineup in allocate(shares, BOUND, 41) for name in lineup)

    assert (copies["soft-arc"], copies["gls"], copies["annealing"]) == (1, 30, 10)


@pytest.mark.parametrize(
    ("family", "solver"),
    [("grid-glass", "renormalisation"), ("circuit", "clause-learning"), ("formula", "gls")],
)
def test_the_shipped_selectors_back_the_solver_that_suits_a_family(family, solver):
    instances = [generate(family, 1, number) for number in range(8)]
    model, findings = max(instances, key=lambda own: len(own.model.sizes))
    problem = Problem(PackedModel(model), findings)

    plan = Planner().plan(problem, ROOMY, measured=simplified_tree(problem, ROOMY.memory))

    assert sum(lineup.get(solver, 0) for lineup in plan.lineups) > 0.4


@pytest.mark.parametrize("workers", [1, 2, 3])
@pytest.mark.parametrize("favourite", ["sum-tree", "conditioning", "importance-sampling"])
def test_the_selectors_share_out_the_time_for_posteriors(tmp_path, favourite, workers):
    scores = np.array([9.0 * (name == favourite) for name in POSTERIOR_CHOICES])
    blend = Blend(((1.0, Selector("fixed", POSTERIOR_CHOICES, constant(scores))),))
    path = tmp_path / "selectors.json"
    path.write_text(replace(shipped_selectors(), posteriors=blend).to_json({}))
    question = Marginals(targets=np.arange(60))

    plan = plan_sums(Planner(path), clique(60), Budget(1.0, workers, 2**32), question, ())

    last = {name: plan.lineups[-1].get(name, 0) for name in POSTERIOR_CHOICES}
    del last["sum-product"]  # which soon ends
    assert max(last, key=last.get) == favourite
    assert all("importance-sampling" in lineup for lineup in plan.lineups)


def test_a_network_too_large_for_conditioning_keeps_its_clique_tree(planner):
    question = Marginals(targets=np.arange(60))

    plan = plan_sums(planner, clique(400), Budget(10.0, 2, 2**32), question, ())

    assert max(plan.lineups[-1], key=plan.lineups[-1].get) == "sum-tree"


@pytest.mark.parametrize("workers", [1, 2])
def test_selectors_without_marginal_map_leave_that_to_the_shipped_ones(planner, workers):
    question = MarginalMap(np.arange(15))

    plan = plan_sums(planner, clique(60), Budget(1.0, workers, 2**32), question, ())

    assert solvers_in(plan) >= {"marginal-search", "marginal-lns", "gls"}
    assert plan.features["query_share"] == 0.25


@pytest.mark.parametrize("workers", [1, 2, 3, 8, 1024])
def test_a_hard_query_gets_a_first_answer_a_prover_and_a_hedge(planner, workers):
    plan = planner.plan(clique(60), Budget(1.0, workers, workers * 2**28))

    assert len(plan.lineups) == workers
    assert [next(iter(lineup)) for lineup in plan.lineups].count("greedy") == 1
    assert {"branch-and-bound", "gls", "annealing"} <= solvers_in(plan)


def test_workers_are_left_idle_where_they_would_starve_each_other_of_memory():
    assert len(Planner().plan(clique(60), Budget(1.0, 1024, 2**28)).lineups) < 16


def test_runners_up_need_the_clique_tree():
    assert "clique-tree" in solvers_in(Planner().plan(clique(60), ROOMY, top_k=3))


@pytest.mark.parametrize("workers", [1, 2, 5])
def test_named_solvers_all_run_and_no_others(workers):
    names = ["tabu", "lns", "dual"]
    plan = Planner().plan(problem_of(sample_model()), Budget(1.0, workers, 2**30), names)

    assert solvers_in(plan) == set(names) and len(plan.lineups) == workers
    assert "tabu" in plan.restarts and "dual" not in plan.restarts


@given(
    st.lists(st.floats(0, 1), min_size=5, max_size=5).filter(lambda own: sum(own) > 1e-9),
    st.sampled_from([1, 2, 3, 9, 100]),
    st.booleans(),
)
def test_allocation_fills_each_worker_and_drops_no_large_share(weights, workers, head_start):
    choices = ["gls+lns", "dual", "soft-arc", "clique-tree", "branch-and-bound"]
    shares = dict(zip(choices, np.divide(weights, sum(weights)), strict=True))

    lineups = allocate(shares, BOUND, workers, head_start)

    copies = Counter(name for lineup in lineups for name in lineup)
    assert len(lineups) == workers and "branch-and-bound" in lineups[0]
    assert all(0 < share < math.inf for lineup in lineups for share in lineup.values())
    assert all(copies[name.split("+")[0]] for name, share in shares.items() if share > 0.06)
    assert max(copies["dual"], copies["soft-arc"], copies["clique-tree"]) <= 1
    assert next(iter(lineups[head_start and workers > 1])) == "greedy"


def test_a_planner_survives_the_trip_to_a_cluster():
    shipped = pickle.loads(pickle.dumps(Planner()))
    assert shipped.plan(clique(60), ROOMY) == Planner().plan(clique(60), ROOMY)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.update(version=5), "version 5"),
        (lambda file: file["weights"].update(fresh=-1), "not a selectors file"),
        (lambda file: file["weights"]["probes"].update(magic=0.1), "'magic'"),
        (lambda file: file.pop("proof"), "not a selectors file"),
        (lambda file: file["exact"]["branches"].__setitem__(0, 0), "damaged"),
        (lambda file: file["exact"]["roots"].append(-(10**6)), "damaged"),
        (lambda file: file["exact"]["columns"].__setitem__(0, 99), "damaged"),
        (lambda file: file["features"].append("colour"), "no feature 'colour'"),
        (lambda file: file["shares"][0]["selector"]["choices"].append("gls+magic"), "'magic'"),
        (lambda file: file["marginal"][0]["selector"]["choices"].append("gls"), "no choice 'gls'"),
        (lambda file: file["shares"][0].update(weight=0), "not a selectors file"),
        (lambda file: file["shares"].clear(), "not a selectors file"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, damage, message):
    content = json.loads(SHIPPED.read_text())
    damage(content)
    (path := tmp_path / "own.json").write_text(json.dumps(content))

    with pytest.raises(mpe.InputError, match=f"own.json.*{message}"):
        Planner(path)


def test_a_query_imports_nothing_of_the_training():
    script = (
        "import sys, anytime_mpe as mpe; from anytime_mpe.actors.warm_up import sample_model;"
        "mpe.solve(sample_model(30), deadline=0.05);"
        "print([name for name in sys.modules if 'sklearn' in name or '.training' in name])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    assert done.stdout == "[]\n", done.stderr


def test_a_probe_joins_every_worker_unless_it_is_tiny_or_its_copies_are_no_use():
    least = {"annealing": 0.05, "belief-propagation": 0.03, "tabu": 0.001, "gls": 0.1}

    lineups = with_probes([{"gls": 1.0}, {"lns": 1.0}], least)

    assert lineups == (
        {"gls": 1.0, "annealing": 0.05},
        {"lns": 1.0, "annealing": 0.05, "belief-propagation": 0.03, "gls": 0.1},
    )
