"""What `tune` found, as JSON fields and as lines of text."""

import math
from dataclasses import asdict
from typing import Any

from anytime_mpe.model.result import strict_json
from anytime_mpe.policies.tuning.gain import Gain
from anytime_mpe.policies.tuning.tune import FittedCase, Tuning
from anytime_mpe.report.wording import counted, duration

TUNING_VERSION = 1


def tuning_fields(tuning: Tuning, gain: Gain) -> dict[str, Any]:
    """The fields of ``tune --json``, as strict JSON.

    - ``init``, ``solver``: Such as ``fs`` and ``sgs-fs``.
    - ``max_flips``: ``null`` for "never restart".
    - ``predicted_operations``: Mean flips and initialisations to the target, from the mixtures.
    - ``measured_operations``, ``measured_flips``: The same on fresh seeds: all operations over the
      successes. ``null`` if a case had no success.
    - ``initialisation_cost``: The work of an initialisation, in flips.
    - ``success_chance``: With ``--deadline``: the predicted chance.
    - ``gain``: The number of ``pairs``, their ``deadline``, and in how many the profile
      ``applied``. For ``default`` and ``profile``: the geometric mean of the ``seconds``, and how
      many ``reached`` the best known answer. ``speed_up`` and ``log10_gain``, or ``null`` where
      there is no clear difference.
    - ``cases``: For each case used: its number from 1, ``target``, ``best_known``, ``proved``, the
      counts of tries and runs, and the ``mixture``.
    """
    return {
        "version": TUNING_VERSION,
        "init": tuning.profile.solver.removeprefix("sgs-"),
        "solver": tuning.profile.solver,
        "max_flips": tuning.profile.max_flips,
        "predicted_operations": tuning.predicted_operations,
        "measured_operations": strict_json(tuning.measured_operations),
        "measured_flips": strict_json(tuning.measured_flips),
        "initialisation_cost": tuning.initialisation_cost,
        "success_chance": tuning.success_chance,
        "gain": asdict(gain),
        "cases": [_case_fields(case) for case in tuning.cases],
    }


def tuning_lines(tuning: Tuning, cases_given: int) -> list[str]:
    profile, cases = tuning.profile, [fitted.sample.case for fitted in tuning.cases]
    restarts = "never restart" if profile.max_flips is None else f"MAX-FLIPS {profile.max_flips:,}"
    runs = sum(case.runs for case in tuning.cases)
    measured = f"{tuning.measured_operations:,.1f} measured on {runs:,} fresh runs"
    if math.isinf(tuning.measured_operations):
        measured = "too little time to measure"
    lines = [
        f"Use {profile.solver}, {restarts}.",
        f"Mean operations to the target: {tuning.predicted_operations:,.1f} predicted, {measured}.",
        f"An initialisation costs about {tuning.initialisation_cost:,.0f} flips.",
    ]
    if tuning.success_chance is not None:
        lines.append(f"Predicted chance within the deadline: {tuning.success_chance:.1%}.")
    if len(cases) < cases_given:
        lines.append(f"These figures cover {len(cases)} of the {cases_given:,} cases.")
    if not all(case.proved for case in cases):
        lines.append("Not every best answer was proved optimal in the time given.")
    if lowered := sum(case.target < case.best_known and not case.has_chains for case in cases):
        scope = f"In {lowered} of the cases the" if len(cases) > 1 else "The"
        lines.append(f"{scope} best answer was out of reach, so the target is a lower one.")
    return lines


def gain_lines(gain: Gain) -> list[str]:
    sides = (
        f"{duration(own.seconds)} {name} ({own.reached} reached it)"
        for name, own in (("by default", gain.default), ("with the profile", gain.profile))
    )
    measured = (
        f"Time to the best known answer, in {counted(gain.pairs, 'pair')} of queries of up to "
        f"{duration(gain.deadline)}: {', '.join(sides)}."
    )
    if not gain.applied:
        return [measured, "The profile gains nothing: these cases need no local search."]
    verdicts = []
    if ratio := gain.speed_up:
        word = "faster" if ratio > 1 else "slower"
        verdicts.append(f"The profile is {max(ratio, 1 / ratio):.2f} times {word}.")
    if change := gain.log10_gain:
        word = "better" if change > 0 else "worse"
        verdicts.append(f"The profile's answers are {word} by {abs(change):.2g} in log10.")
    return [measured, *(verdicts or ["The profile shows no clear gain over the default plan."])]


def _case_fields(fitted: FittedCase) -> dict[str, Any]:
    case = fitted.sample.case
    return {
        "case": case.number + 1,
        "target": case.target,
        "best_known": case.best_known,
        "proved": case.proved,
        "tries": int(fitted.sample.lengths.at_risk[0]),
        "successes": fitted.sample.successes,
        "mixture": asdict(fitted.mixture),
        "fresh_runs": fitted.runs,
        "fresh_successes": fitted.reached,
    }
