"""A diagnosis arranged for a reader."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import starmap

from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Status
from anytime_mpe.questions.diagnosis.items import (
    Claim,
    Fault,
    Finding,
    JointDiagnosis,
    NextTest,
    TestOutcome,
    TiedFault,
)
from anytime_mpe.questions.diagnosis.normal import IN_DOUBT
from anytime_mpe.questions.diagnosis.quality import ESTIMATED
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.questions.diagnosis.sensitivity import Sensitivity
from anytime_mpe.report.chances import (
    bracketed,
    chance,
    chance_within,
    interval_words,
    with_interval,
)
from anytime_mpe.report.page import notebook_html
from anytime_mpe.report.view import IMPOSSIBLE, Line, Table, View
from anytime_mpe.report.wording import counted, duration, figure, power_of_ten, some

FAULTS_NAMED, NORMAL_STATES_NAMED = 3, 6
UNLIKELY_LEADER = 0.01  # below this, a factor says more than the probability that it leads to
_HEADLINES = {
    Status.OPTIMAL: "optimal: it is proved that no joint diagnosis is more probable than #1.",
    Status.FEASIBLE: "feasible: the joint diagnosis #1 is the best found, not proved the best.",
    Status.IMPOSSIBLE: IMPOSSIBLE,
    Status.UNKNOWN: "unknown: no joint diagnosis was found in time, and none was ruled out.",
}
_NORMAL_SOURCES = {
    "given": "as given",
    "model": "the model's marks",
    "name": "the state's name and prior probability",
    "prior": "the state's prior probability",
    "none": "neither a name nor the prior decides",
}


@dataclass(frozen=True, slots=True)
class CaseNotes:
    """What a diagnosis does not know of its case.

    Parameters
    ----------
    measured, tried
        By variable, the measured values as text; and the findings that were changed only to see.
    explained
        A diagnosis of the same case, whose ``why`` the reader asked for.
    pinned, comparison
        The name of another case; and rows with a subject, its value there, and its value here.
    """

    name: str = ""
    measured: Mapping[str, str] = field(default_factory=dict)
    tried: Collection[str] = ()
    explained: Diagnosis | None = None
    pinned: str = ""
    comparison: Sequence[Sequence[str]] = ()


NO_NOTES = CaseNotes()


@dataclass(frozen=True, slots=True)
class DiagnosisView:
    """A ``terse`` view is for a screen: it has fewer words, and a test's extreme outcomes."""

    diagnosis: Diagnosis
    terse: bool = False
    case: CaseNotes = NO_NOTES

    def view(self) -> View:
        diagnosis, status = self.diagnosis, self.diagnosis.status
        repeats_headline = status in (Status.FEASIBLE, Status.IMPOSSIBLE)
        normal = normal_line(diagnosis.model, diagnosis.roles)
        explained = replace(self, diagnosis=self.case.explained or diagnosis)
        tables = [
            self.conflict()._replace(on_screen=30, on_page=50),
            self.faults()._replace(on_screen=5, may_grow=10, on_page=12),
            self.diagnoses()._replace(on_page=5),
            self.comparison()._replace(on_page=len(self.case.comparison)),
            self.tied_faults()._replace(on_screen=3, on_page=10),
            self.tied()._replace(on_screen=0, on_page=5),
            self.next_tests()._replace(on_screen=4, on_page=6),
            explained.why()._replace(on_screen=4, on_page=10),
            # What is folded away is not printed, and a report must hold its whole case.
            self.findings()._replace(on_screen=4, on_page=len(diagnosis.findings)),
        ]
        notes = self.trial, *diagnosis.notes[repeats_headline:], normal, explained.picked
        faults = counted(len(diagnosis.roles.faults), "fault variable")
        findings = counted(len(diagnosis.findings), "finding")
        return View(
            "Diagnosis",
            f"Diagnosis of {faults} from {findings}, in {duration(diagnosis.elapsed)}",
            Status.FEASIBLE if status is Status.OPTIMAL and not diagnosis.exact else status,
            _HEADLINES[status],
            diagnosis.explanation,
            tables if self.terse else [*tables, self.normal_states()._replace(on_page=0)],
            self.leader,
            notes=list(filter(None, notes)),
            errors=diagnosis.errors,
        )

    @property
    def leader(self) -> str:
        """What to act on: a fault's own probability counts whatever else is wrong."""
        diagnosis, faults = self.diagnosis, self.diagnosis.faults
        fault = next((fault for fault in faults if fault.is_fault), faults[0] if faults else None)
        if fault is None:
            return ""
        kind = "fault" if fault.is_fault else "state"
        chance = with_interval(*_estimate(fault))
        lead = f"Most probable {kind}: {named(fault)} ({chance})."
        if diagnosis.any_fault is not None and len(faults) > 1:
            _, (low, high) = _estimate(next(own for own in diagnosis.diagnoses if not own.faults))
            lead += f" Any fault: {with_interval(diagnosis.any_fault, (1 - high, 1 - low))}."
        return lead

    @property
    def trial(self) -> str:
        """A warning, if the findings are not those that were observed."""
        label, findings = self.diagnosis.model.marks.label, self.diagnosis.findings
        present = {finding.variable: named(finding) for finding in findings}
        changes = [present.get(name, f"leaving out {label(name)}") for name in self.case.tried]
        return f"Only tried, and not observed: {'; '.join(changes)}." * bool(changes)

    def comparison(self) -> Table:
        case = self.case
        heads = ("", f"Pinned: {case.pinned}".removesuffix(": "), case.name or "This case")
        caption = "The faults that differ most, and all findings that differ."
        return Table(
            "Comparison", heads, [Line(tuple(row)) for row in case.comparison], (), caption
        )

    def conflict(self) -> Table:
        names = set(self.diagnosis.conflict or ())
        rows = [
            Line((self._finding(own),)) for own in self.diagnosis.findings if own.variable in names
        ]
        caption = "At least one of them is wrong, or the model is."
        return Table("Findings that can't hold together", ("Finding",), rows, (), caption)

    def faults(self) -> Table:
        kinds = {fault.is_fault for fault in self.diagnosis.faults}
        is_mixed, is_estimated = len(kinds) > 1, self._is_estimated("faults")
        rows = [
            Line(
                (
                    named(own)
                    + " (observed)" * own.observed
                    + " (?)" * (is_mixed and not own.is_fault),
                    chance_within(*_estimate(own)),
                    *[interval_words(_estimate(own)[1])] * is_estimated,
                ),
                own.probability,
            )
            for own in self.diagnosis.faults
        ]
        kind, caption = "Fault", "Each fault's own probability, whatever else is wrong."
        if kinds == {False}:
            kind, caption = "State", "Each state's own probability. No normal state is known."
        elif is_mixed:
            caption += " (?) marks a state that may be the normal one."
        heads = (kind, "Probability", *["95% interval"] * is_estimated)
        return Table(f"{kind}s", heads, rows, (1, 2)[: 1 + is_estimated], caption, is_estimated)

    def diagnoses(self) -> Table:
        ranked, rows = self.diagnosis.diagnoses, []
        chances = [bracketed(*_estimate(own)) if own.interval else "" for own in ranked]
        digits, widest = len(str(len(ranked))), max(map(len, chances), default=0)
        for rank, (own, text) in enumerate(zip(ranked, chances, strict=True), 1):
            faults = self._joint_faults(own)
            # In one column, the faults have the room under the title too.
            joined = f"#{rank:<{digits}}  {text:>{widest}}  {faults}"
            rows.append(Line((joined,) if self.terse else (f"#{rank}", text, faults)))
        heads = ("",) if self.terse else ("Rank", "Probability", "Faults")
        caption = "States of all the faults together. A fault that is not named is normal."
        caption += " Brackets hold 95% intervals." * self._is_estimated("diagnoses")
        return Table("Joint diagnoses", heads, rows, (1,), caption, self._is_estimated("diagnoses"))

    def tied_faults(self) -> Table:
        ties = self.diagnosis.ties
        rows = [
            Line((named(fault), f"{fault.count:,} of {ties:,}"), fault.count / ties)
            for fault in self.diagnosis.tied_faults
        ]
        caption = "How many of the equally probable diagnoses have each fault."
        return Table("Faults of the tied diagnoses", ("Fault", "In"), rows, (1,), caption)

    def tied(self) -> Table:
        """Only where the joint diagnoses don't have them all."""
        is_needed = not self.terse and self.diagnosis.ties > len(self.diagnosis.diagnoses)
        rows = [
            Line((", ".join(map(named, joint.faults)) or "no fault",))
            for joint in (self.diagnosis.tied if is_needed else ())
        ]
        return Table("All tied diagnoses", ("Faults",), rows)

    def next_tests(self) -> Table:
        tests = self.diagnosis.next_tests
        has_costs = any(own.cost is not None for own in tests)
        rows = []
        for own in tests:
            cost = ["" if own.cost is None else figure(own.cost)] * has_costs
            bits = f"{own.information:.3f}" if own.exact else f"~{own.information:.2f}"
            rows.append(Line((own.label, bits, *cost, self._outcomes(own))))
        effects = "#1 would be" if self.terse else "Outcome (its probability): the effect on #1"
        heads = ("Test", "Bits", *["Cost"] * has_costs, effects)
        caption = "Ranked by the information that each is expected to give about the faults"
        caption += ", for its cost." if has_costs else "."
        numbers = (1, 2) if has_costs else (1,)
        return Table(
            "Next tests", heads, rows, numbers, caption, not any(test.exact for test in tests)
        )

    def why(self) -> Table:
        """On a screen, which may cut it, the findings that fit the others badly come early."""
        why, findings = self.diagnosis.why, {f.variable: f for f in self.diagnosis.findings}
        if why is None:
            return Table("Why", (), [])
        reasons = list(why.reasons)
        if self.terse:
            odd = [reason for reason in reasons if self._fit(findings[reason.variable])]
            reasons = list({r.variable: r for r in (*reasons[:2], *odd, *reasons)}.values())
        rows = [
            Line(
                (
                    self._finding(found := findings[r.variable]),
                    self._factor(r.impact, "why"),
                    self._fit(found),
                )
            )
            for r in reasons
        ]
        title, caption = f"Why {_claimed(why.subject)}", "Each finding multiplies its probability"
        if why.versus:
            title, caption = "Odds of the first", "Each finding multiplies the first one's odds"
        elif why.subject.only or len(why.subject.faults) > 1:
            title = "Why"
        caption += ", given the other findings."
        heads = ("Finding", "Effect", "")
        return Table(title, heads, rows, (1,), caption, self._is_estimated("why"))

    @property
    def picked(self) -> str:
        """The probabilities of what the user asked about, unless the faults' table has that."""
        why = self.diagnosis.why
        if not why or not (why.versus or why.subject.only or len(why.subject.faults) > 1):
            return ""
        sides = (side for side in (why.subject, why.versus) if side)
        listed = [f"{_claimed(s)} ({self._chance(s.probability, 'why') or '?'})" for s in sides]
        return f"Asked about: {' against '.join(listed)}."

    def findings(self) -> Table:
        """A screen has them only where `why` has not."""
        findings, why = self.diagnosis.findings, self.diagnosis.why
        if self.terse and why and why.reasons:
            findings = ()
        if all(own.probability is None for own in findings):
            rows = [] if self.terse else [Line((self._finding(own),)) for own in findings]
            return Table("All findings", ("Finding",), rows)
        rows = [
            Line(
                (
                    self._finding(own),
                    self._factor(own.impact, "impact"),
                    self._chance(own.leader_without, "impact"),
                    self._fit(own),
                )
            )
            for own in findings
        ]
        heads = ("Finding", "Effect on #1", "#1 without it", "")
        caption = "Each multiplies the probability of the joint diagnosis #1, given the others."
        estimated = self._is_estimated("impact") or self._is_estimated("surprise")
        return Table("Findings", heads, rows, (1, 2), caption, estimated)

    def normal_states(self) -> Table:
        model, roles, rows = self.diagnosis.model, self.diagnosis.roles, []
        for fault, normal, source in zip(
            roles.faults.tolist(), roles.normal, roles.normal_sources, strict=True
        ):
            name = model.name_at(fault)
            states = [model.marks.state_label(name, model.state_name(fault, s)) for s in normal]
            cells = (
                model.marks.label(name),
                states or ("(none)" if source == "given" else "(in doubt)"),
                _NORMAL_SOURCES[source],
            )
            rows.append(Line(cells))
        return Table("Which states count as normal", ("Fault", "Normal", "From"), rows)

    def _joint_faults(self, own: JointDiagnosis) -> str:
        """As changes to the leading diagnosis, where that is shorter."""
        best = self.diagnosis.diagnoses[0]
        if len(own.faults) <= FAULTS_NAMED:
            only = len(self.diagnosis.roles.faults) > 1 and all(f.is_fault for f in own.faults)
            return _claimed(Claim(own.faults, only, None))
        leading, faulty = ({f.variable: f.state for f in one.faults} for one in (best, own))
        added = _names(f for f in own.faults if leading.get(f.variable) != f.state)
        dropped = [fault.label for fault in best.faults if fault.variable not in faulty]
        if 0 < len(added) + len(dropped) < len(own.faults):
            changes = (("with", added), ("without", dropped))
            return "#1 " + "; ".join(f"{word} {', '.join(own)}" for word, own in changes if own)
        return f"{len(own.faults):,} faults: {', '.join(_names(own.faults))}"

    def _outcomes(self, test: NextTest) -> list[str]:
        possible = [own for own in test.outcomes if own.probability > 0]
        if not self.terse:
            return [
                f"{own.state_label} ({chance(own.probability, test.exact)})"
                + (f": {self._effect(own)}" if own.factor is not None else "")
                for own in possible
            ]
        known = [own for own in possible if own.factor is not None]
        known.sort(key=lambda own: -(own.factor or 0.0))
        return [f"{self._effect(own)} if {own.state_label}" for own in known[:1] + known[1:][-1:]]

    def _effect(self, outcome: TestOutcome) -> str:
        if (self.diagnosis.leader_probability or 0.0) < UNLIKELY_LEADER:
            return self._factor(
                math.log2(outcome.factor) if outcome.factor else -math.inf, "outcomes"
            )
        return "to " * (not self.terse) + self._chance(outcome.leader_probability, "outcomes")

    def _finding(self, finding: Finding) -> str:
        if finding.variable in self.case.tried:
            return f"{named(finding)} (only tried)"
        if measured := self.case.measured.get(finding.variable):
            return f"{named(finding)} (measured {measured})"
        return named(finding) + " (default)" * finding.default

    def _fit(self, finding: Finding) -> str:
        if not (finding.conflicting or finding.surprising):
            return ""
        word = "conflicts" if finding.conflicting else "surprising"
        if self.terse:
            return word
        chance = self._chance(finding.probability, "surprise")
        return f"{word}: the others give it {chance}, and point to {finding.expected_label}"

    def _is_estimated(self, part: str) -> bool:
        return self.diagnosis.quality[part] == ESTIMATED

    def _chance(self, probability: float | None, part: str) -> str:
        return "" if probability is None else chance(probability, not self._is_estimated(part))

    def _factor(self, bits: float | None, part: str) -> str:
        if bits is None:
            return ""
        is_estimated = self._is_estimated(part)
        factor = power_of_ten(bits * math.log10(2), 3 - is_estimated) if bits > -math.inf else "0"
        return f"x {'~' * is_estimated}{factor}"


def sensitivity_table(model: Model, found: Iterable[Sensitivity]) -> Table:
    def stated(variable: str, state: str) -> str:
        return f"{model.marks.label(variable)} = {model.marks.state_label(variable, state)}"

    rows = []
    for number in found:
        given = ", ".join(starmap(stated, number.given.items()))
        turn = (
            f"{named(number.new_leader)} at {number.turning_point:.3g}" if number.new_leader else ""
        )
        entry = stated(number.variable, number.state) + f" | {given}" * bool(given)
        rows.append(Line((entry, f"{number.value:.3g}", f"{number.derivative:+.3g}", turn)))
    caption = (
        "The probabilities in the model that move the fault's probability most, and the nearest "
        "value at which each would make another fault the most probable."
    )
    heads = ("Probability of", "Now", "Slope", "New leader")
    return Table("Sensitivity", heads, rows, (1, 2), caption, on_screen=5)


def notebook(diagnosis: Diagnosis) -> str:
    return notebook_html(DiagnosisView(diagnosis).view())


def normal_line(model: Model, roles: Roles) -> str:
    """Which states were taken as normal, in a sentence or two."""
    by_states: dict[str, list[str]] = {}
    in_doubt = []
    for name, normal in roles.normal_by_name(model).items():
        if states := " or ".join(model.marks.state_label(name, s) for s in normal["states"]):
            by_states.setdefault(states, []).append(model.marks.label(name))
        elif normal["source"] == IN_DOUBT:
            in_doubt.append(model.marks.label(name))
    taken = [f"{some(names)} = {states}" for states, names in by_states.items()]
    line = f"Taken as normal: {some(taken, NORMAL_STATES_NAMED, '; ')}. " * bool(taken)
    if in_doubt:
        line += f"No normal state is known for {some(in_doubt)}, so all its states are ranked."
    return line.strip()


def _estimate(item: Fault | JointDiagnosis) -> tuple[float, tuple[float, float]]:
    return item.probability or 0.0, item.interval or (0.0, 1.0)


def _claimed(claim: Claim) -> str:
    return "only " * claim.only + some(_names(claim.faults)) if claim.faults else "no fault"


def named(item: Fault | TiedFault | Finding) -> str:
    return f"{item.label} = {item.state_label}"


def _names(faults: Iterable[Fault]) -> list[str]:
    return list(map(named, sorted(faults, key=lambda fault: -(fault.probability or 0.0))))
