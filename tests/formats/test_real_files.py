"""Files saved by the real tools, against their known answers."""

import json
import re

import numpy as np
import pytest

from anytime_mpe import InputError, load, load_cases, load_evidence, solve
from anytime_mpe.formats.evidence.loading import evidence_beside
from anytime_mpe.model.evidence import resolve_evidence
from tests.reference import SHARED, needs_shared

FOLDER = SHARED / "formats"
ENTRIES = json.loads((FOLDER / "expected.json").read_text()) if FOLDER.is_dir() else []
pytestmark = needs_shared


def entries(refused):
    kept = [e for e in ENTRIES if ("refuse" in e) == refused]
    return [pytest.param(e, id=e["file"]) for e in kept]


def log10_mpe(model, observed):
    """Plain max-product elimination, in greedy min-fill order."""
    factors = []
    for number in range(model.table_count):
        scope, table = model.table(number)
        table = table[tuple(slice(None) if observed[v] < 0 else observed[v] for v in scope)]
        with np.errstate(divide="ignore"):
            factors.append(([v for v in scope.tolist() if observed[v] < 0], np.log10(table)))
    near = {v: set() for scope, _ in factors for v in scope}
    for scope, _ in factors:
        for v in scope:
            near[v].update(scope)
    while near:
        narrowest = sorted(near, key=lambda v: len(near[v]))[:20]
        gone = min(narrowest, key=lambda v: sum(len(near[v] - near[u]) for u in near[v]))
        axes, total = sorted(near.pop(gone)), 0.0
        for scope, table in factors:
            if gone in scope:
                shape = [model.sizes[v] if v in scope else 1 for v in axes]
                total = total + table.transpose(np.argsort(scope)).reshape(shape)
        rest = [v for v in axes if v != gone]
        factors = [f for f in factors if gone not in f[0]] + [(rest, total.max(axes.index(gone)))]
        for v in rest:
            near[v] = (near[v] | set(rest)) - {gone}
    return sum(float(table) for _, table in factors)


@pytest.mark.parametrize("entry", entries(refused=False))
def test_a_real_file_gives_its_known_answers(entry):
    model = load(FOLDER / entry["file"])
    # These answers are from the tables before pyAgrum rounded them to six digits.
    tolerance = 1e-6 if entry["file"] == "cases/pyagrum-bayes-a.uai" else 1e-7

    assert len(model.variables) == entry["variables"]
    for query in entry["queries"]:
        if "refuse" in query:
            with pytest.raises(InputError, match=query["refuse"].split()[-1]):
                resolve_evidence(model, query["evidence"])
            continue
        if "row" in query:
            cases = load_cases(FOLDER / query["evidence_file"], model)
            assert cases[query["row"]] == query["evidence"]
        elif "evidence_file" in query:
            assert load_evidence(FOLDER / query["evidence_file"], model) == query["evidence"]
            if ".evid" in query["evidence_file"]:
                assert evidence_beside(FOLDER / entry["file"]) == FOLDER / query["evidence_file"]
        expected = -np.inf if query["log10_mpe"] is None else query["log10_mpe"]
        observed = resolve_evidence(model, query["evidence"]).observed
        if model.is_compact:
            found = solve(model, query["evidence"], deadline=60).log10_prob
        else:
            found = log10_mpe(model, observed)
        assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("entry", entries(refused=True))
def test_a_file_that_cannot_be_read_rightly_is_refused_by_name(entry):
    kinds = "influence diagram|continuous|dynamic|object-oriented|no default|DSL|pyAgrum"

    with pytest.raises(InputError, match=re.findall(kinds, entry["refuse"])[0]) as refusal:
        solve(load(FOLDER / entry["file"]))

    assert refusal.value.line or "--steps" in refusal.value.reason


def test_saved_findings_are_reported_but_not_those_of_constants():
    assert "'BatteryState'" in load(FOLDER / "javabayes-car-starts.bif").notes[0]
    assert load(FOLDER / "netica4-irt5p.dne").notes == ()
