"""An evaluation arranged for a reader."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from anytime_mpe.evaluation.scores import LEAST_PROBABILITY, Evaluation
from anytime_mpe.questions.diagnosis.normal import IN_DOUBT
from anytime_mpe.questions.diagnosis.view import normal_line
from anytime_mpe.report.page import render
from anytime_mpe.report.view import Line, Table
from anytime_mpe.report.wording import counted, duration, figure, some

WIDEST_MATRIX = 12
Z_95 = 1.96
_CASE_NOTES = {
    "partly_labelled": "Judged only on the faults that have a label",
    "impossible": "Impossible findings, counted as wrong",
    "unanswered": "No diagnosis in time, counted as wrong",
    "mpe_unanswered": "No MPE in time, counted as wrong",
    "unproved": "Diagnoses not proved the best",
    "mpe_unproved": "MPE not proved the best",
    "estimated": "Probabilities estimated",
    "no_posteriors": "No probabilities in time, left out of log loss and calibration",
}


class Matrix(NamedTuple):
    """A fault's confusion table: a row for each true state, a column for each diagnosed one."""

    fault: str
    states: list[str]
    cases: list[list[int]]


@dataclass(frozen=True, slots=True)
class EvaluationView:
    evaluation: Evaluation

    @property
    def question(self) -> str:
        return "Evaluation"

    @property
    def headline(self) -> str:
        own = self.evaluation
        if own.accuracy is None:
            return "No case could be scored."
        return (
            f"The leading diagnosis was right in {_share(own.accuracy)} of "
            f"{counted(own.counts['scored'], 'case')}, and the MPE in {_share(own.mpe_accuracy)}."
        )

    @property
    def notes(self) -> Iterator[str]:
        own, counts = self.evaluation, self.evaluation.counts
        left_out = [counted(counts["bad_rows"], "bad row")] * bool(counts["bad_rows"])
        left_out += [f"{counts['unlabelled']:,} without a label"] * bool(counts["unlabelled"])
        noun = "drawn case" if own.review else "row"
        rows = f"{counted(counts['rows'], noun)} in {duration(own.elapsed)}."
        yield rows + f" Left out: {', '.join(left_out)}." * bool(left_out)
        if counts["scored"]:
            ours, theirs = counted(counts["only_diagnosis_right"], "case"), counts["only_mpe_right"]
            yield f"The diagnosis alone was right in {ours}, and the MPE alone in {theirs:,}."
            if never := len(own.roles.faults) - len(own.faults):
                yield f"Never labelled: {never:,} of the {len(own.roles.faults):,} faults."
        if line := normal_line(own.model, own.roles):
            yield line
        if own.not_observable:
            yield f"Left out, since not observable: {some(sorted(own.not_observable))}."
        for name, words in _CASE_NOTES.items():
            if counts[name]:
                yield f"{words}: {counted(counts[name], 'case')}."
        if counts["ruled_out"]:
            labels = counted(counts["ruled_out"], "label")
            yield f"Given no probability, so taken as {LEAST_PROBABILITY:g} in log loss: {labels}."

    def scores(self) -> Table:
        own, rows = self.evaluation, []
        accuracies = {
            "Accuracy": own.accuracy,
            "The MPE's accuracy": own.mpe_accuracy,
            f"Top-{own.top_k} accuracy": own.top_k_accuracy if own.top_k > 1 else None,
        }
        for name, share in accuracies.items():
            if share is not None:
                low, high = wilson_interval(share, own.counts["scored"])
                rows.append(Line((name, _share(share), f"95% interval {low:.1%} to {high:.1%}")))
        if len(own.faults) > 1:  # with many, hardly a case is right in all of them
            remark = f"each fault on its own; the MPE has {_share(own.mpe_label_accuracy)}"
            rows.append(Line(("Labels right", _share(own.label_accuracy), remark)))
        if own.log_loss is not None:
            rows.append(Line(("Log loss", f"{own.log_loss:.3f}", "nats for each label; 0 is best")))
            remark = "mean distance of probability from frequency"
            rows.append(Line(("Calibration error", _share(own.calibration_error), remark)))
        caption = "A diagnosis is right if it agrees with every label of its case."
        return Table("Scores", ("Score", "Value", ""), rows, (1,), caption)

    def faults(self) -> Table:
        normal = self.evaluation.roles.normal_by_name(self.evaluation.model)
        scores = sorted(self.evaluation.faults, key=lambda own: own.accuracy)
        rows = [
            Line(
                (
                    own.label,
                    _share(own.accuracy),
                    _share(own.mpe_accuracy),
                    "" if own.log_loss is None else f"{own.log_loss:.3f}",
                    *(
                        [f"{own.found:,} of {own.present:,}", f"{own.false_alarms:,}"]
                        if normal[own.variable]["source"] != IN_DOUBT
                        else ["", ""]
                    ),
                )
            )
            for own in scores
        ]
        heads = ("Fault", "Accuracy", "MPE", "Log loss", "Found", "False alarms")
        caption = "Each fault's state in the leading diagnosis, the least accurate first."
        return Table("By fault", heads, rows, (1, 2, 3, 4, 5), caption)

    def mistakes(self) -> Table:
        marks = self.evaluation.model.marks
        cells = [
            (cases, fault, true, diagnosed)
            for fault, table in self.evaluation.confusion.items()
            for true, row in table.items()
            for diagnosed, cases in row.items()
            if diagnosed != true
        ]
        rows = [
            Line(
                (
                    self._named(fault, true),
                    marks.state_label(fault, diagnosed),
                    f"{cases:,}",
                )
            )
            for cases, fault, true, diagnosed in sorted(cells, key=lambda cell: -cell[0])
        ]
        caption = "The leading diagnosis's mistakes, the commonest first."
        return Table("Confusion", ("Truth", "Diagnosed as", "Cases"), rows, (2,), caption)

    def wrong_cases(self) -> Table:
        rows = []
        for case in self.evaluation.wrong:
            said = case.diagnosed or {}
            missed = [name for name, state in case.truth.items() if said.get(name) != state]
            truth = [self._named(name, case.truth[name]) for name in missed]
            diagnosed = [self._named(name, said[name]) for name in missed] if said else "nothing"
            rows.append(Line((case.id or f"#{case.line}", truth, diagnosed)))
        caption = "By their id, or else by their line. --wrong-cases saves them as a table to open."
        return Table("Wrong cases", ("Case", "Truth", "Diagnosed"), rows, (), caption)

    def detection(self) -> Table:
        label, rows = self.evaluation.model.marks.label, []
        for fault in self.evaluation.detection:
            verdict = (
                f"taken for {self._named(*fault.confused_with)}"
                if fault.confused_with
                else fault.verdict
            )
            advice = f"{fault.with_sensor} with {label(fault.sensor)}" if fault.sensor else ""
            found = f"{fault.detected} of {fault.cases}"
            rows.append(Line((self._named(fault.variable, fault.state), found, verdict, advice)))
        caption = (
            "In how many of the cases that have it each fault was more probable than not, and in "
            "how many it would be with the added sensor that helps it most for its cost."
        )
        return Table("Detection", ("Fault", "Detected", "", "With a sensor"), rows, (1,), caption)

    def sensors(self) -> Table:
        label, sensors = self.evaluation.model.marks.label, self.evaluation.sensors
        rows = [
            Line((label(variable), f"{gain:.2f}", "" if cost is None else figure(cost)))
            for variable, cost, gain in sensors
        ]
        heads = ("Sensor", "Gain", "Cost" * any(sensor.cost is not None for sensor in sensors))
        caption = (
            "A gain of 1 is worth one fault that was always missed and is now always detected."
        )
        return Table("Sensors to add", heads, rows, (1, 2), caption)

    def _named(self, variable: str, state: str) -> str:
        marks = self.evaluation.model.marks
        return f"{marks.label(variable)} = {marks.state_label(variable, state)}"

    def matrices(self) -> Iterator[Matrix]:
        """Of the states that occur, for the faults with few enough of them to read."""
        model = self.evaluation.model
        for fault, table in self.evaluation.confusion.items():
            occurring = set(table).union(*table.values())
            states = [state for state in model.states(fault) if state in occurring]
            if len(states) <= WIDEST_MATRIX:
                yield Matrix(
                    model.marks.label(fault),
                    [model.marks.state_label(fault, state) for state in states],
                    [[table.get(true, {}).get(said, 0) for said in states] for true in states],
                )

    def calibration(self) -> Table:
        rows = [
            Line(
                (
                    f"{own.low:.0%} to {own.high:.0%}",
                    f"{own.labels:,}",
                    _share(own.probability),
                    _share(own.frequency),
                )
            )
            for own in self.evaluation.calibration
        ]
        heads = ("Probability", "Labels", "Expected", "Right")
        caption = (
            "Each fault's most probable state, grouped by its probability. "
            "A calibrated model is right as often as it expects to be."
        )
        estimated = bool(self.evaluation.counts["estimated"])
        return Table("Calibration", heads, rows, (1, 2, 3), caption, estimated)


def evaluation_page(evaluation: Evaluation, title: str, interrupted: bool = False) -> str:
    view = EvaluationView(evaluation)
    return render("evaluation.html", title=title, view=view, interrupted=interrupted)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% score interval of a proportion (Wilson, 1927)."""
    weight = Z_95**2 / count
    middle, spread = share + weight / 2, math.sqrt(weight * (share * (1 - share) + weight / 4))
    return max(0.0, (middle - spread) / (1 + weight)), min(1.0, (middle + spread) / (1 + weight))


def _share(value: float | None) -> str:
    """One mistake in many cases must not round to none."""
    return "" if value is None else ">99.9%" if 0.9995 <= round(value, 12) < 1 else f"{value:.1%}"
