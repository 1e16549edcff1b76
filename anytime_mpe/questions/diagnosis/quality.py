"""Whether each part of a diagnosis is exact, estimated or missing."""

import math
from collections.abc import Iterator

from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.questions.diagnosis.parts import Answers, DiagnosisCase

EXACT, ESTIMATED, MISSING = "exact", "estimated", "missing"
_SUBJECTS = {
    "faults": "the faults' probabilities",
    "diagnoses": "the joint diagnoses' probabilities",
    "next_tests": "the next tests",
    "outcomes": "the effects of the tests' outcomes",
    "impact": "the findings' impacts",
    "surprise": "the findings' surprise and conflict",
    "why": "the reasons",
}


def has_exact_evidence(posteriors: Posteriors) -> bool:
    lower, upper = posteriors.log10_evidence_bounds
    return lower == upper


def quality_of(
    case: DiagnosisCase, answers: Answers, best: Result, posteriors: Posteriors
) -> dict[str, str]:
    tests, others, alone, led = (
        None if own is None else not own.doubt
        for own in (answers.tests, answers.others, answers.alone, answers.led)
    )
    scores = best.score_is_exact and all(own.score_is_exact for own in best.alternatives)
    is_known = best.states is not None and posteriors.log10_evidence is not None
    joint = None if not is_known else scores and has_exact_evidence(posteriors)
    needs = {
        "faults": [None if posteriors.values is None else posteriors.exact],
        "diagnoses": [joint],
        "next_tests": [tests],
        "outcomes": [tests, led, bool(joint)] if len(case.tests) else [],
        "impact": [others, led, bool(joint)] if len(case.seen) else [],
        "surprise": [others, alone],
        "why": [*_needs_of_why(case, answers, posteriors), *[others] * (answers.versus is None)],
    }
    return {
        part: MISSING if None in own else EXACT if all(own) else ESTIMATED
        for part, own in needs.items()
    }


def quality_notes(quality: dict[str, str], is_final: bool) -> Iterator[str]:
    missing = "Left out for lack of time or memory" if is_final else "Still to come"
    for wanted, heading in ((ESTIMATED, "Estimated"), (MISSING, missing)):
        if parts := [_SUBJECTS[part] for part, found in quality.items() if found == wanted]:
            yield f"{heading}: {'; '.join(parts)}."


def _needs_of_why(
    case: DiagnosisCase, answers: Answers, posteriors: Posteriors
) -> Iterator[bool | None]:
    """For each answer that `why` rests on, whether it is exact, or None if it is missing."""
    values = posteriors.values
    if not (case.picked or answers.why):
        if values is None or (len(case.seen) and case.leading_fault(values)):
            yield None
    elif not answers.why:
        yield None
    for side in filter(None, (answers.why, answers.versus)):
        if side.log10_prob != -math.inf:
            if case.picked:
                is_known = side.log10_prob is not None and posteriors.log10_evidence is not None
                yield side.is_exact and has_exact_evidence(posteriors) if is_known else None
            if len(case.seen):
                yield side.beliefs and not side.beliefs.doubt
