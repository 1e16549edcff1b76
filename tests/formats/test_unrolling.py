"""Dynamic networks, from XDSL and in code."""

import numpy as np
import pytest

import anytime_mpe as mpe
from anytime_mpe.formats.allowance import TooLargeError, within_memory
from tests.reference import SHARED, needs_shared

STATES = '<state id="no"/><state id="yes"/>'
WEATHER = f"""<smile><nodes>
<cpt id="Coast">{STATES}<probabilities>.6 .4</probabilities></cpt>
<cpt id="Front" dynamic="anchor">{STATES}<probabilities>.7 .3</probabilities></cpt>
<cpt id="Rain" dynamic="plate">{STATES}<parents>Front Coast</parents>
  <probabilities>.9 .1 .8 .2 .3 .7 .4 .6</probabilities></cpt>
<deterministic id="Wet" dynamic="plate">{STATES}<parents>Rain</parents>
  <resultingstates>no yes</resultingstates></deterministic>
<cpt id="Flood" dynamic="terminal">{STATES}<parents>Wet</parents>
  <probabilities>.99 .01 .5 .5</probabilities></cpt>
</nodes><dynamic numslices="10">
<cpt id="Rain" order="1"><parents>Wet</parents>
  <probabilities>.95 .05 .55 .45 .75 .25 .15 .85</probabilities></cpt>
</dynamic></smile>"""
BINARY = ["no", "yes"]


def weather_by_hand(steps):
    later = np.reshape([0.95, 0.05, 0.55, 0.45, 0.75, 0.25, 0.15, 0.85], (2, 2, 2))
    first = np.reshape([0.9, 0.1, 0.8, 0.2, 0.3, 0.7, 0.4, 0.6], (2, 2, 2))
    tables = {"Coast": ([], [0.6, 0.4]), "Front": ([], [0.7, 0.3])}
    tables["Flood"] = [f"Wet_{steps - 1}"], [[0.99, 0.01], [0.5, 0.5]]
    for t in range(steps):
        rain = (["Coast", f"Wet_{t - 1}"], later) if t else (["Front", "Coast"], first)
        tables |= {f"Rain_{t}": rain, f"Wet_{t}": ([f"Rain_{t}"], np.eye(2))}
    return mpe.Model.bayesian(dict.fromkeys(tables, BINARY), tables)


def load(tmp_path, text, **options):
    (path := tmp_path / "weather.xdsl").write_text(text)
    return mpe.load(path, **options)


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_file_and_two_slices_unroll_to_the_network_written_by_hand(tmp_path, steps):
    expected = weather_by_hand(steps)

    for model in (load(tmp_path, WEATHER, steps=steps), mpe.unroll(weather_by_hand(2), steps)):
        assert (model.variables, model.digest) == (expected.variables, expected.digest)


@pytest.mark.parametrize(
    ("old", "new", "steps", "message", "line"),
    [
        ("", "", 0, "steps must be at least 1", None),
        ("", "", 10**12, "than the limit", None),
        ('order="1"', 'order="2"', 3, "Only order 1", 11),
        ('order="1"><parents>Wet', 'order="1"><parents>Coast', 3, "no node on the plate", 11),
        (' dynamic="terminal"', "", 3, "no plate or terminal node", 8),
        ('"anchor"', '"early"', 3, "unknown temporal type", 3),
        (".15 .85", "", 3, "has 6 numbers, but needs 8", 12),
        ("Flood", "Rain_2", 3, "two variables would be called 'Rain_2'", None),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, steps, message, line):
    with pytest.raises(mpe.InputError, match=message) as refusal:
        load(tmp_path, WEATHER.replace(old, new), steps=steps)

    assert refusal.value.line == line


def test_steps_are_refused_for_a_static_network(tmp_path):
    static = "\n".join(WEATHER.splitlines()[:2]) + "</nodes></smile>"
    for text in (static, "MARKOV 1 2 0"):
        with pytest.raises(mpe.InputError, match="Only a dynamic network"):
            load(tmp_path, text, steps=2)


def test_unrolling_keeps_to_an_allowance(tmp_path):
    with within_memory(2**20), pytest.raises(TooLargeError):
        load(tmp_path, WEATHER, steps=10_000)


def test_noisy_nodes_and_intervals_repeat():
    two_slices = mpe.Model.bayesian(
        dict.fromkeys(["Hot_0", "Hot_1"], BINARY),
        {"Hot_0": ([], [0.9, 0.1]), "Hot_1": mpe.NoisyOr({"Hot_0": 0.8}, present="yes", leak=0.1)},
        intervals=dict.fromkeys(["Hot_0", "Hot_1"], (0, 50, 100)),
    )
    unrolled = mpe.unroll(two_slices, 3)

    result = mpe.solve(unrolled, {"Hot_0": 70}, 60)

    assert result.assignment == dict.fromkeys(["Hot_0", "Hot_1", "Hot_2"], "yes")
    assert result.log10_prob == pytest.approx(np.log10(0.1 * 0.82**2))
    assert len(unrolled.noisy.child) == 2


@pytest.mark.parametrize(
    ("parents", "message"),
    [
        ({"A": [], "B": []}, "No variable is in both slices"),
        ({"A_0": [], "A_1": [], "B_1": ["A_1"]}, "'B_1' is in one slice only"),
        ({"A_0": [], "A_1": [], "A_2": []}, "'A_2' is in a third slice"),
        ({"A_0": ["A_1"], "A_1": []}, "can't have the later 'A_1'"),
        ({"A_0": [], "A_1": [], "B": ["A_0", "A_1"]}, "needs 2 steps"),
    ],
)
def test_slices_that_make_no_sense_are_refused(parents, message):
    tables = {name: (own, np.full([2] * (len(own) + 1), 0.5)) for name, own in parents.items()}

    with pytest.raises(mpe.InputError, match=message):
        mpe.unroll(mpe.Model.bayesian(dict.fromkeys(tables, BINARY), tables), 1)


@needs_shared
def test_the_latch_from_genie_holds_what_was_set():
    latch = mpe.load(SHARED / "formats" / "genie-rs-latch.xdsl", steps=8)
    inputs = {f"{wire}_{step}": "False" for wire in "RS" for step in range(8)}

    result = mpe.solve(latch, inputs | {"S_2": "True", "R_6": "True"}, 60)

    assert [result.assignment[f"NOR1_{step}"][0] for step in range(8)] == list("FFTTTTFF")
