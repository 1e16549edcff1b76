"""What `diagnose` returns, and streams on the way."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, starmap
from typing import Any

import numpy as np

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Alternative, Displayed, FollowUp, Result, Status, strict_json
from anytime_mpe.model.validation import check_count
from anytime_mpe.questions.diagnosis.consistency import unsettled_faults
from anytime_mpe.questions.diagnosis.entries import Entries
from anytime_mpe.questions.diagnosis.findings import find_reasons, weigh_findings
from anytime_mpe.questions.diagnosis.hypotheses import picked_hypotheses
from anytime_mpe.questions.diagnosis.items import (
    Fault,
    Finding,
    JointDiagnosis,
    NextTest,
    TiedFault,
    Why,
)
from anytime_mpe.questions.diagnosis.next_tests import rank_tests
from anytime_mpe.questions.diagnosis.parts import Answers, Assumed, DiagnosisCase
from anytime_mpe.questions.diagnosis.quality import EXACT, quality_notes, quality_of
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.questions.diagnosis.sensitivity import Sensitivity, sensitivities
from anytime_mpe.questions.diagnosis.ties import is_alone, ties_note
from anytime_mpe.report.wording import some

DIAGNOSIS_VERSION = 1
NAMED_DEFAULTS = 3
TIES_IN_JSON = 100


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Displayed):
    """The probable faults, the tests to do next, and what each finding does.

    A number is None while its part is missing. It also has the fields of `Provenance`.

    Attributes
    ----------
    elapsed, final
        The seconds since the query began, and whether it is over.
    explanation
        The most probable joint state of the faults, with its runners-up and its bound.
    posteriors
        Each fault's own probabilities, and P(e). Estimates are raised where the joint diagnoses
        show that they are too low.
    errors
        What went wrong with a solver or a worker on the way.
    """

    explanation: Result = field(repr=False)
    posteriors: Posteriors = field(repr=False)
    elapsed: float
    final: bool
    errors: tuple[str, ...]
    _case: DiagnosisCase = field(repr=False)
    _answers: Answers = field(repr=False)
    _tied: Result = field(repr=False)  # `explanation`, or a longer list of its ties

    @property
    def model(self) -> Model:
        """The model that was asked."""
        return self._case.model

    @property
    def roles(self) -> Roles:
        """The faults and tests, as from `roles_of`."""
        return self._case.roles

    @property
    def status(self) -> Status:
        """That of `explanation`, unless the posteriors proved the evidence impossible."""
        is_impossible = self.posteriors.status is Status.IMPOSSIBLE
        return Status.IMPOSSIBLE if is_impossible else self.explanation.status

    @property
    def conflict(self) -> tuple[str, ...] | None:
        """For impossible evidence, a few variables whose findings can't all hold."""
        return self._deciding.conflict

    @property
    def solver(self) -> str | None:
        """Who found the leading diagnosis."""
        return self.explanation.solver

    @property
    def follow_up(self) -> FollowUp | None:
        return self._deciding.follow_up

    @property
    def has_answer(self) -> bool:
        """Whether any fault or diagnosis is ranked, or the evidence was proved impossible."""
        is_ranked = self.explanation.states is not None or self.posteriors.values is not None
        return is_ranked or self.status is Status.IMPOSSIBLE

    @property
    def is_complete(self) -> bool:
        """Whether all is exact or proved, so that more time would change nothing."""
        has_ties = self.ties_proved or self._tied.alternatives_capped
        return self.status is Status.IMPOSSIBLE or (self.exact and has_ties)

    @property
    def reason(self) -> str | None:
        """The conflict, or else `notes` and `errors`, as one text."""
        if self.status is Status.IMPOSSIBLE:
            return self._deciding.reason
        return " ".join((*self.notes, *self.errors)) or None

    @cached_property
    def faults(self) -> tuple[Fault, ...]:
        """Every state of a fault that is not normal, the most probable first."""
        if self.posteriors.values is None:
            return ()
        faults = [
            self._entries.fault(variable, state)
            for variable, normal in zip(self.roles.faults.tolist(), self.roles.normal, strict=True)
            for state in range(self.model.sizes[variable])
            if state not in normal
        ]
        return tuple(sorted(faults, key=lambda fault: -(fault.probability or 0.0)))

    @property
    def order_settled(self) -> bool:
        """Whether the intervals of the first three `faults` lie apart, and above all the others'.

        After the first fault, intervals that end below 1% may overlap. Exact ties are settled.
        """
        return self.posteriors.values is not None and not self._unsettled

    @cached_property
    def diagnoses(self) -> tuple[JointDiagnosis, ...]:
        """The ``top_k`` most probable joint states of the faults that were found."""
        best = self.explanation
        if best.states is None:
            return ()
        return (self._entries.joint(best), *map(self._entries.joint, best.alternatives))

    @property
    def leader_probability(self) -> float | None:
        """The probability of the leading diagnosis given the evidence."""
        best = self.explanation
        return None if best.states is None else self._entries.given_evidence(best.log10_prob)

    @property
    def ties(self) -> int:
        """How many diagnoses are known to be as probable as the first, that one included.

        It counts beyond ``top_k``, up to 2,500, and to fewer on a model of over 3,000 variables.
        """
        return self._tied.ties

    @cached_property
    def ties_proved(self) -> bool:
        """Whether it is proved that no further diagnosis ties."""
        return self._tied.ties_proved or is_alone(self.explanation, self.posteriors)

    @cached_property
    def tied(self) -> tuple[JointDiagnosis, ...]:
        """The diagnoses that `ties` counts. `to_dict` has the faults of the first 100."""
        return tuple(map(self._entries.joint, self._tied_answers))

    @cached_property
    def tied_faults(self) -> tuple[TiedFault, ...]:
        """If diagnoses tie, each fault that any of them has, the most common first."""
        if self.ties < 2:
            return ()
        counts = Counter(chain.from_iterable(map(self._entries.not_normal, self._tied_answers)))
        ranked = sorted(counts, key=lambda pair: (-counts[pair], pair))
        return tuple(
            TiedFault(fault.variable, fault.state, fault.label, fault.state_label, counts[pair])
            for pair, fault in zip(ranked, starmap(self._entries.fault, ranked), strict=True)
        )

    @property
    def shared_faults(self) -> tuple[TiedFault, ...]:
        """Those of `tied_faults` that all the tied diagnoses have."""
        return tuple(fault for fault in self.tied_faults if fault.count == self.ties)

    @property
    def any_fault(self) -> float | None:
        """The probability that some fault is present, if "no fault" is among `diagnoses`."""
        if any(len(normal) != 1 for normal in self.roles.normal):
            return None
        chance = next((joint.probability for joint in self.diagnoses if not joint.faults), None)
        return None if chance is None else 1 - chance

    @property
    def normal(self) -> dict[str, dict[str, Any]]:
        """For each fault, the ``states`` that were taken as normal, and their ``source``."""
        return self.roles.normal_by_name(self.model)

    @property
    def ask_first(self) -> tuple[str, ...]:
        """The variables that the model marks as mandatory, and that have no finding yet."""
        return tuple(map(self.model.name_at, self._case.ask_first))

    @cached_property
    def why(self) -> Why | None:
        """What each finding does to the leading fault, or to what ``why`` asked about."""
        if not (why := self._answers.why):
            return None
        versus, odds = self._answers.versus, None
        if versus and why.log10_prob is not None and versus.log10_prob not in (None, -math.inf):
            odds = float(np.power(10.0, min(why.log10_prob - (versus.log10_prob or 0.0), 308)))
        reasons = find_reasons(self._case, self._answers)
        return Why(self._entries.claim(why), versus and self._entries.claim(versus), odds, reasons)

    @cached_property
    def next_tests(self) -> tuple[NextTest, ...]:
        """The observable variables without a finding, best first.

        If any test has a cost, they are ranked by information per cost, and one without a cost
        counts as having the median.
        """
        return rank_tests(self._case, self._answers, self.leader_probability)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """All findings, those that move the leading diagnosis most first."""
        return weigh_findings(self._case, self._answers, self.leader_probability)

    @cached_property
    def quality(self) -> dict[str, str]:
        """For each part, whether it is ``exact``, ``estimated`` or ``missing``.

        The parts are ``faults``, ``diagnoses``, ``next_tests``, ``outcomes``, ``impact``,
        ``surprise`` and ``why``.
        """
        return quality_of(self._case, self._answers, self.explanation, self.posteriors)

    @property
    def proved(self) -> bool:
        """Whether `diagnoses` are proved to be the most probable ones."""
        return self.explanation.status is Status.OPTIMAL and self.explanation.is_complete

    @property
    def exact(self) -> bool:
        """Whether every part is there, and exact."""
        return self.proved and set(self.quality.values()) == {EXACT}

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on what is not proved, tied, assumed, estimated or left out."""
        if self.status is Status.IMPOSSIBLE:
            return ("The findings are impossible together.",)
        notes = []
        if self.status is Status.FEASIBLE:
            notes.append("The leading diagnosis is the best found, and not proved the best.")
        elif self.status is Status.OPTIMAL and not self.proved:
            notes.append("The runners-up are the best found, and not proved the best.")
        if self.ties > 1:
            notes.append(ties_note(self.ties, self.ties_proved, self.shared_faults))
        if self._unsettled:
            names = some([f"{own.label} = {own.state_label}" for own in self._unsettled], 2)
            notes.append(f"The order of the leading faults is not settled for {names}.")
        label = self.model.marks.label
        if self.ask_first:
            names = ", ".join(map(label, self.ask_first))
            notes.append(f"The model asks for these before any other test: {names}.")
        if self._case.is_default.any():
            assumed = [f"{f.label} = {f.state_label}" for f in self.findings if f.default]
            listed = ", ".join(assumed[:NAMED_DEFAULTS])
            if len(assumed) > NAMED_DEFAULTS:
                listed += f" and {len(assumed) - NAMED_DEFAULTS:,} more"
            notes.append(f"Taken from the model's defaults, until observed: {listed}.")
        return (*notes, *quality_notes(self.quality, self.final))

    def sensitivity(
        self, fault: Fault | Mapping[str, str] | None = None, count: int = 10
    ) -> tuple[Sensitivity, ...]:
        """The model's numbers on which a fault's probability depends most, the strongest first.

        They are exact, and take no deadline. A model that is too wide for that is refused. Entries
        of 0 or 1 state the model's logic, and are left out.

        Parameters
        ----------
        fault
            ``{variable: state}``, or an entry of `faults`. By default it is the most probable one
            that is not observed.
        """
        ranked = [fault for fault in self.faults if fault.probability and not fault.observed]
        if fault is not None:
            asked = picked_hypotheses(self.model, self.roles, fault, None)["why"]
            if asked.only or len(asked.states) > 1:
                raise InputError("Sensitivities are of one fault at a time.")
        if not ranked:
            return ()
        subject = ranked[0] if fault is None else self._entries.fault(*asked.states[0])
        return sensitivities(
            self.model, self._case.findings, subject, ranked, check_count("count", count)
        )

    def to_dict(self, *, brief: bool = False, limit: int | None = None) -> dict[str, Any]:
        """Strict JSON, with the same names, and with ``ranked_by`` and ``counts``.

        Parameters
        ----------
        brief
            As for a line of a stream: without the conflict or the solvers' work. This never waits.
        limit
            The most faults and next tests to list. ``counts`` says how many there are.
        """
        tests = rank_tests(self._case, self._answers, self.leader_probability, limit)
        return {
            "version": DIAGNOSIS_VERSION,
            "status": self.status.value,
            "final": self.final,
            "elapsed": self.elapsed,
            "exact": self.exact,
            "proved": self.proved,
            "quality": dict(self.quality),
            "notes": list(self.notes),
            "order_settled": self.order_settled,
            "leader_probability": self.leader_probability,
            "any_fault": self.any_fault,
            "ties": self.ties,
            "ties_proved": self.ties_proved,
            "tied_faults": strict_json(self.tied_faults),
            "tied": None if brief else self._tied_by_name(min(limit or TIES_IN_JSON, TIES_IN_JSON)),
            "ask_first": list(self.ask_first),
            "why": strict_json(self.why),
            "faults": strict_json(self.faults[:limit]),
            "diagnoses": strict_json(self.diagnoses),
            "next_tests": strict_json(tests),
            "ranked_by": "information_per_cost" if self._case.has_costs else "information",
            "findings": strict_json(self.findings),
            "counts": {
                "faults": len(self.faults),
                "next_tests": len(self._case.tests) if self._answers.tests else 0,
            },
            "conflict": None if brief else strict_json(self.conflict),
            "normal": self.normal,
            "explanation": self.explanation.to_dict(brief=brief, posterior=False),
            "posteriors": self.posteriors.to_dict(brief=True),
            "errors": list(self.errors),
            **({} if brief else self._provenance()),
        }

    def redacted(self, follow_up: FollowUp, error: str) -> "Diagnosis":
        """As `Result.redacted`."""
        return replace(
            self,
            explanation=self.explanation.redacted(follow_up, error),
            posteriors=self.posteriors.redacted(follow_up, error),
            errors=(error,) * len(self.errors),
        )

    def as_estimate(self, explanation: Result, posteriors: Posteriors) -> "Diagnosis":
        """A copy with these parts, and no other exact, for a model that is an approximation."""

        def doubted(part: Any) -> Any:
            if isinstance(part, Assumed):
                return part._replace(beliefs=doubted(part.beliefs), is_exact=False)
            return part and part._replace(doubt=max(part.doubt, 1.0))

        answers = Answers(*map(doubted, self._answers))
        return replace(self, explanation=explanation, posteriors=posteriors, _answers=answers)

    def __repr__(self) -> str:
        faults = {
            f"{f.variable}={f.state}": round(f.probability or 0.0, 4) for f in self.faults[:3]
        }
        test = next(iter(self.ask_first or [test.variable for test in self.next_tests[:1]]), None)
        return (
            f"Diagnosis(status={self.status.value!r}, faults={faults}, next_test={test!r}, "
            f"exact={self.exact}, elapsed={self.elapsed:.3g})"
        )

    @property
    def _deciding(self) -> Result | Posteriors:
        """The part that proved the evidence impossible, if one did."""
        return self.explanation if self.explanation.status is Status.IMPOSSIBLE else self.posteriors

    @cached_property
    def _entries(self) -> Entries:
        return Entries(self._case, self.explanation, self.posteriors)

    @cached_property
    def _unsettled(self) -> tuple[Fault, ...]:
        return () if self.posteriors.exact else unsettled_faults(self.faults)

    @cached_property
    def _tied_answers(self) -> tuple[Result | Alternative, ...]:
        return (self._tied, *self._tied.tied_alternatives) if self.ties else ()

    def _tied_by_name(self, most: int) -> list[dict[str, str]]:
        name, state_name = self.model.name_at, self.model.state_name
        return [
            {
                name(fault): state_name(fault, state)
                for fault, state in self._entries.not_normal(answer)
            }
            for answer in self._tied_answers[:most]
        ]
