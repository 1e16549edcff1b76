"""Makes the named entries of a diagnosis from its numbers."""

from collections.abc import Iterator
from functools import cached_property
from itertools import starmap

from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Alternative, Result
from anytime_mpe.questions.diagnosis.items import (
    Claim,
    Fault,
    JointDiagnosis,
)
from anytime_mpe.questions.diagnosis.normal import IN_DOUBT
from anytime_mpe.questions.diagnosis.parts import Assumed, DiagnosisCase
from anytime_mpe.questions.diagnosis.quality import has_exact_evidence


class Entries:
    def __init__(self, case: DiagnosisCase, explanation: Result, posteriors: Posteriors) -> None:
        self._case, self._explanation, self._posteriors = case, explanation, posteriors
        self._has_exact_evidence = has_exact_evidence(posteriors)

    def _joint_interval(
        self, answer: Result | Alternative, faults: tuple[Fault, ...]
    ) -> tuple[float, float] | None:
        """It follows from that of P(e). No diagnosis is more probable than any of its faults."""
        if (chance := self.given_evidence(answer.log10_prob)) is None:
            return None
        if answer.score_is_exact and self._has_exact_evidence:
            return chance, chance
        least, most = self._posteriors.log10_evidence_interval
        high = 10 ** min(0.0, answer.log10_prob - least) if answer.score_is_exact else 1.0
        high = min([high, *(fault.interval[1] for fault in faults if fault.interval)])
        low = min(10 ** min(0.0, answer.log10_prob - most), chance * (1 - 1e-9))
        return low, max(high, chance)

    def given_evidence(self, log10_prob: float) -> float | None:
        total = self._posteriors.log10_evidence
        return None if total is None else 10 ** min(0.0, log10_prob - total)

    def claim(self, assumed: Assumed) -> Claim:
        faults = tuple(starmap(self.fault, assumed.hypothesis.states))
        if len(faults) == 1 and not assumed.hypothesis.only:
            return Claim(faults, False, faults[0].probability)
        chance = None if assumed.log10_prob is None else self.given_evidence(assumed.log10_prob)
        return Claim(faults, assumed.hypothesis.only, chance)

    @cached_property
    def _normal_of(self) -> dict[int, tuple[int, ...]]:
        return dict(zip(self._case.roles.faults.tolist(), self._case.roles.normal, strict=True))

    @cached_property
    def _in_doubt(self) -> set[int]:
        sources = zip(
            self._case.roles.faults.tolist(), self._case.roles.normal_sources, strict=True
        )
        return {fault for fault, source in sources if source == IN_DOUBT}

    @cached_property
    def _state_start(self) -> Ints:
        """Where each fault's states begin in ``roles.is_normal``."""
        return starts_of(self._case.model.sizes[self._case.roles.faults])[:-1]

    def joint(self, answer: Result | Alternative) -> JointDiagnosis:
        faults = tuple(starmap(self.fault, self.not_normal(answer)))
        return JointDiagnosis(
            faults,
            self.given_evidence(answer.log10_prob),
            10 ** min(0.0, answer.log10_prob - self._explanation.log10_prob),
            answer.log10_prob,
            answer.score_is_exact and self._has_exact_evidence,
            self._joint_interval(answer, faults),
        )

    def not_normal(self, answer: Result | Alternative) -> Iterator[tuple[int, int]]:
        """Each such fault with its state."""
        assert answer.states is not None
        faults = self._case.roles.faults
        faults = faults[~self._case.roles.is_normal[self._state_start + answer.states[faults]]]
        return zip(faults.tolist(), answer.states[faults].tolist(), strict=True)

    def fault(self, variable: int, state: int) -> Fault:
        model, probabilities = self._case.model, self._posteriors.probabilities
        intervals = self._posteriors.intervals
        name, own = model.name_at(variable), model.state_name(variable, state)
        return Fault(
            name,
            own,
            model.marks.label(name),
            model.marks.state_label(name, own),
            probabilities[name][own] if probabilities else None,
            bool(self._case.findings.observed[variable] >= 0),
            variable not in self._in_doubt and state not in self._normal_of[variable],
            intervals[name][own] if intervals else None,
        )
