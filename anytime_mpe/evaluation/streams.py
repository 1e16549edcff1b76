"""Scoring a filter's alarms on a stream whose faults are labelled."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from anytime_mpe.batch.answers import open_cases
from anytime_mpe.engine.engine import Engine
from anytime_mpe.evaluation.running import NO_TRUTH
from anytime_mpe.filtering.following import FollowedRow, StreamFollower
from anytime_mpe.filtering.ladder import step_model
from anytime_mpe.filtering.summary import StreamSummary
from anytime_mpe.formats.case_tables.cells import NO_STATE, Spellings
from anytime_mpe.formats.cases import Case
from anytime_mpe.formats.source import FilePath
from anytime_mpe.formats.stream_tables import StepColumns, StreamRow, StreamTable
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, find_variable
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.roles import GivenRoles, roles_of
from anytime_mpe.report.view import Line, Table
from anytime_mpe.report.wording import counted

STREAM_EVALUATION_VERSION, USUAL_ALARM = 1, 0.9
_LEAST = 1e-12  # of a probability in the log loss


@dataclass(frozen=True, slots=True)
class AlarmScore:
    """How well the alarms did, for one fault or, where ``variable`` is None, for all.

    Attributes
    ----------
    episodes
        The times that the fault began. An episode lasts until a label says that it is over.
    detected, missed
        The episodes in which the alarm was on at some step, and those that ended without that.
        The rest were undetected and still going on when the stream ended.
    mean_delay, longest_delay
        The steps from the beginning of a detected episode to its alarm, or None without any.
    false_alarms
        The alarms that were raised while the fault was absent.
    labels, log_loss
        How many labels were scored, and the mean of -ln P(the label) over them.
    """

    variable: str | None
    episodes: int
    detected: int
    missed: int
    mean_delay: float | None
    longest_delay: int | None
    false_alarms: int
    labels: int
    log_loss: float | None


class StreamEvaluation:
    """From `evaluate_stream`. An empty label leaves the fault as it was last labelled."""

    def __init__(self, follower: StreamFollower) -> None:
        self.summary, self._series = StreamSummary(follower), follower.series
        self._counts = [Counter[str]() for _ in self._series]
        self._truth = np.full(len(self._series), UNOBSERVED)  # 1 for faulty
        self._undetected: dict[int, int] = {}  # by series, when its episode began
        self._labels, self._loss = np.zeros((2, len(self._series)))

    @property
    def faults(self) -> list[AlarmScore]:
        """A score for each fault that has labels."""
        labelled = np.flatnonzero(self._truth != UNOBSERVED).tolist()
        return [self._score(self._series[at].variable, [at]) for at in labelled]

    @property
    def overall(self) -> AlarmScore:
        """The score of all faults together."""
        return self._score(None, list(range(len(self._series))))

    @property
    def exact(self) -> bool:
        """Whether every step's probabilities were exact."""
        return self.summary.is_exact

    @property
    def errors(self) -> list[str]:
        """What was wrong with the first rows that were bad or impossible."""
        return [f"Line {row.case.line}: {row.reason}" for row in self.summary.problems]

    def to_dict(self) -> dict[str, Any]:
        """The scores as strict JSON, with the thresholds and the count of each status."""
        follower = self.summary.follower
        return {
            "version": STREAM_EVALUATION_VERSION,
            **{"alarm": follower.alarm, "clear": follower.clear, "exact": self.exact},
            **{"rows": dict(self.summary.statuses), "errors": self.errors},
            **{"overall": asdict(self.overall), "faults": list(map(asdict, self.faults))},
        }

    def add(self, row: FollowedRow, labels: np.ndarray) -> None:
        """``labels`` has 1 for each series that is faulty, 0 for the others, or `UNOBSERVED`."""
        if row.step is not None:
            is_known = labels != UNOBSERVED
            for at in np.flatnonzero(is_known & (labels != self._truth)).tolist():
                self._change(at, row.step, labels[at])
            is_on = self.summary.follower.is_on
            for at in [at for at in self._undetected if is_on[at]]:
                counts, delay = self._counts[at], row.step - self._undetected.pop(at)
                counts.update(detected=1, delays=delay)
                counts["longest"] = max(counts["longest"], delay)
            for at in row.raised:
                self._counts[at]["false"] += int(self._truth[at] == 0)
            if row.chances is not None:
                right = np.where(labels == 1, row.chances, 1 - row.chances)
                self._loss -= is_known * np.log(np.maximum(right, _LEAST))
                self._labels += is_known
        self.summary.add(row, self._truth == 1)

    def _change(self, series: int, step: int, is_faulty: int) -> None:
        self._truth[series] = is_faulty
        if is_faulty:
            self._counts[series]["episodes"] += 1
            self._undetected[series] = step
        elif self._undetected.pop(series, None) is not None:
            self._counts[series]["missed"] += 1

    def _score(self, name: str | None, series: list[int]) -> AlarmScore:
        counts = sum((self._counts[at] for at in series), Counter[str]())
        found, labels = counts["detected"], int(self._labels[series].sum())
        longest = max(self._counts[at]["longest"] for at in series) if found else None
        delays = counts["delays"] / found if found else None, longest
        loss = math.fsum(self._loss[series]) / labels if labels else None
        episodes = counts["episodes"], found, counts["missed"]
        return AlarmScore(name, *episodes, *delays, counts["false"], labels, loss)


def evaluate_stream(
    model: Model,
    rows: FilePath | Iterable[Any],
    deadline: float | None = None,
    faults: Iterable[str] | None = None,
    *,
    alarm: float = USUAL_ALARM,
    clear: float | None = None,
    normal: Mapping[str, Any] | None = None,
    observable: Iterable[str] | None = None,
    roles: GivenRoles | None = None,
    step_column: str | None = None,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    cluster_size: int | None = None,
    engine: Engine | None = None,
    on_row: Callable[[StreamEvaluation], object] | None = None,
) -> StreamEvaluation:
    """Follow a stream with a filter, and score its alarms against the fault columns.

    Parameters
    ----------
    rows
        A table's file, a pandas frame or dicts, with a row for each step.
    deadline, cluster_size
        As for `Engine.filter`. Without a deadline, no step is hurried.
    alarm, clear
        The probability at which a fault's alarm is raised, and that below which it is cleared,
        which is by default half of it.
    step_column
        It numbers the rows, and a gap in it is skipped steps. By default it is ``step``.
    on_row
        Called after each row, with the evaluation so far.
    faults, normal, observable, roles, id_column, carry, encoding, sheet, engine
        As for `evaluate`, in names without step numbers.

    Examples
    --------
    >>> model = mpe.load("examples/conveyor.xdsl")
    >>> mpe.evaluate_stream(model, "examples/conveyor.csv", id_column="time").overall.detected
    2
    """
    step = step_model(model)
    known = roles_of(step, faults, normal, observable, roles=roles)
    labels = list(map(step.name_at, known.faults.tolist()))
    tests = frozenset(map(step.name_at, known.observable.tolist()))
    with ExitStack() as stack:
        engine = engine or stack.enter_context(Engine(1, ready=False))
        stream = engine.filter(model, labels, deadline, history=0, cluster_size=cluster_size)
        follower = StreamFollower(stack.enter_context(stream), known, alarm, clear, deadline)
        evaluation, truth = StreamEvaluation(follower), _Labels(follower)
        options = frozenset(labels), id_column, carry, step_column, encoding, sheet
        for row in _rows(stack, rows, step, *options):
            case, states = truth.read(row.case)
            if case.evidence and not tests.issuperset(case.evidence):
                seen = {name: value for name, value in case.evidence.items() if name in tests}
                case = replace(case, evidence=seen)
            evaluation.add(follower.take(row._replace(case=case)), states)
            if on_row is not None:
                on_row(evaluation)
    return evaluation


def _rows(
    stack: ExitStack,
    rows: Any,
    model: Model,
    labels: frozenset[str],
    id_column: str | None,
    carry: Sequence[str],
    step_column: str | None,
    *reading: Any,
) -> Iterator[StreamRow]:
    if isinstance(rows, str | PathLike):
        table = StreamTable(rows, model, labels, id_column, carry, step_column, *reading)
        stack.enter_context(closing(table))
        if labels.isdisjoint(find_variable(model, name) for name in table.carried):
            raise InputError(NO_TRUTH, rows)
        return table.steps()
    names = map(str, getattr(rows, "columns", filter(None, [step_column])))
    free = [name for name in names if name == step_column or not find_variable(model, name)]
    columns = StepColumns(model, free, step_column)
    carry = [*([carry] if isinstance(carry, str) else carry), *filter(None, [columns.step])]
    cases = open_cases(model, rows, id_column, [*carry, *columns.set], None, None, labels)
    return columns.rows(stack.enter_context(cases))


class _Labels:
    """Reads the truth from a row's carried cells."""

    def __init__(self, follower: StreamFollower) -> None:
        self._model, self._series = follower.stream.model, follower.series
        self._places = {one.variable: at for at, one in enumerate(self._series)}
        self._columns: dict[str, tuple[int, Spellings] | None] = {}

    def read(self, case: Case) -> tuple[Case, np.ndarray]:
        """A label that is no state makes the row bad."""
        labels = [UNOBSERVED] * len(self._series)
        for column, cell in case.carried.items():
            if column not in self._columns:
                name = find_variable(self._model, column) or ""
                at = self._places.get(name)
                self._columns[column] = None if at is None else (at, Spellings(self._model, name))
            if known := self._columns[column]:
                at, spellings = known
                if (state := spellings[cell]) >= 0:
                    labels[at] = spellings.states[state] in self._series[at].states
                elif state == NO_STATE and not case.error:
                    reason = f"The label {cell[:80]!r} is not one state of {column!r}."
                    case = replace(case, evidence=None, error=InputError(reason, line=case.line))
        return case, np.array(labels, np.int64)


def scores_headline(evaluation: StreamEvaluation) -> str:
    score = evaluation.overall
    delay = "" if score.mean_delay is None else f", after {score.mean_delay:,.1f} steps on average"
    return (
        f"Detected {score.detected:,} of {counted(score.episodes, 'fault')}{delay}, "
        f"with {counted(score.false_alarms, 'false alarm')}."
    )


def scores_table(evaluation: StreamEvaluation) -> Table:
    """The faults with the most mistakes come first."""

    def line(score: AlarmScore) -> Line:
        counts = score.episodes, score.detected, score.missed, score.false_alarms
        delay = "" if score.mean_delay is None else f"{score.mean_delay:,.1f}"
        longest = "" if score.longest_delay is None else f"{score.longest_delay:,}"
        return Line((score.variable or "", *(f"{count:,}" for count in counts), delay, longest))

    scores = sorted(evaluation.faults, key=lambda s: (-s.missed - s.false_alarms, -s.episodes))
    heads = "Fault", "Began", "Detected", "Missed", "False alarms", "Mean delay", "Longest"
    caption = "Delays are in steps. A fault is missed if it ends before its alarm is raised."
    lines = list(map(line, scores))
    return Table("Faults", heads, lines, (1, 2, 3, 4, 5, 6), caption, not evaluation.exact)
