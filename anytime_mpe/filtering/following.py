"""Takes the rows of a table as a filter's steps, and raises and clears alarms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.filtering.answers import StepPosteriors
from anytime_mpe.filtering.filter import Filter
from anytime_mpe.formats.cases import Case
from anytime_mpe.formats.stream_tables import StreamRow
from anytime_mpe.jit import Flags, Floats
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.validation import check_number
from anytime_mpe.questions.diagnosis.normal import IN_DOUBT
from anytime_mpe.questions.diagnosis.roles import NO_FAULTS, Roles

UNHURRIED = 3600.0  # a step's seconds where none are given, so that rows don't depend on the clock
_NO_ALARM = 2.0


class Series(NamedTuple):
    """What a chart or an alarm follows: the chance that a variable is in one of some states."""

    variable: str
    states: tuple[str, ...]
    label: str


class FollowedRow(NamedTuple):
    """A bad row has no ``belief``, and an impossible one no ``chances``, which are by series."""

    case: Case
    step: int | None
    belief: StepPosteriors | None
    chances: Floats | None
    raised: Sequence[int] = ()
    cleared: Sequence[int] = ()

    @property
    def status(self) -> str:
        return "error" if self.belief is None else self.belief.status.value

    @property
    def reason(self) -> str | None:
        source = self.belief or self.case.error
        return source.reason if source else None


class StreamFollower:
    """The filter must give the posteriors of the faults. Without ``roles``, there is no alarm.

    An alarm is raised when a fault's chance reaches ``alarm``, and cleared when it falls below
    ``clear``, which is by default half of that.

    Attributes
    ----------
    series
        Each fault's faulty states together. Where those are not known, each state but the first.
    is_on
        By series, whether its alarm is raised.
    offset
        The step column's number for the filter's first step.
    """

    def __init__(
        self,
        stream: Filter,
        roles: Roles | None,
        alarm: float | None = None,
        clear: float | None = None,
        deadline: float | None = None,
    ) -> None:
        self.stream, self._deadline = stream, deadline or UNHURRIED
        self.alarm, self.clear = _thresholds(stream, roles, alarm, clear)
        model, asked = stream.model, stream.variables.tolist()
        first = dict(zip(asked, starts_of(model.sizes[asked]).tolist(), strict=False))
        self.series, places = list[Series](), []
        for variable, states in _watched(stream, roles):
            name, marks = model.name_at(variable), model.marks
            named = tuple(model.state_name(variable, state) for state in states)
            labels = " or ".join(marks.state_label(name, state) for state in named)
            self.series.append(Series(name, named, f"{marks.label(name)} = {labels}"))
            places.append([first[variable] + state for state in states])
        self._places = np.array([place for each in places for place in each], np.int64)
        self._starts = np.cumsum([0, *map(len, places)])[:-1]
        self.offset = 0
        self.set_alarms(())

    def set_alarms(self, variables: Iterable[str]) -> None:
        """These are raised, and no others."""
        raised = set(variables if self.alarm else ())
        self.is_on: Flags = np.array([one.variable in raised for one in self.series], np.bool_)
        self._levels = np.where(self.is_on, self.clear or 0.0, self.alarm or _NO_ALARM)
        self.alarms = [one.variable for one in self.series if one.variable in raised]

    def summed(self, values: Floats) -> Floats:
        """From a value for each state, that of each series."""
        chosen = values[self._places]
        return chosen if len(chosen) == len(self._starts) else np.add.reduceat(chosen, self._starts)

    def intervals(self, belief: StepPosteriors) -> list[tuple[float, float]]:
        """Of each series. That of several states is the sum of theirs."""
        lows, highs = (self.summed(ends).clip(max=1).tolist() for ends in belief.interval_ends.T)
        return list(zip(lows, highs, strict=True))

    def skipped_before(self, row: StreamRow) -> int:
        """The first row is the first step, whatever its number."""
        steps = 0 if row.number is None else self.stream.steps
        return steps and (row.number or 0) - self.offset - steps

    def take(self, row: StreamRow) -> FollowedRow:
        """Time passes in a bad row too, unless it is its step number that is bad."""
        case, number, do, is_step = row
        stream, skipped = self.stream, self.skipped_before(row)
        if number is not None and not stream.steps:
            self.offset = number
        if skipped < 0:
            last = self.offset + stream.steps - 1
            return _refused(case, f"The steps must rise, but {number} comes after {last}.")
        if not is_step:
            return FollowedRow(case, None, None, None)
        try:
            belief = stream.step(case.evidence, self._deadline, do=do, skipped=skipped)
        except InputError as error:
            refused = _refused(case, error.reason)
            return self.take(StreamRow(refused.case, number)) if do else refused
        step = self.offset + belief.step
        if case.error or belief.values is None:
            return FollowedRow(case, step, None if case.error else belief, None)
        chances = self.summed(belief.values)
        if self.alarm is None or (now := chances >= self._levels).data == self.is_on.data:
            return FollowedRow(case, step, belief, chances)
        raised, cleared = (np.flatnonzero(f).tolist() for f in (now > self.is_on, now < self.is_on))
        self.set_alarms(self.series[at].variable for at in np.flatnonzero(now))
        return FollowedRow(case, step, belief, chances, raised, cleared)

    def fields(self, row: FollowedRow) -> dict[str, Any]:
        """What every interface says of the row that was taken last, but for its probabilities."""
        case, belief = row.case, row.belief if row.chances is not None else None
        fields: dict[str, Any] = {
            "step": row.step,
            "line": case.line,
            "id": case.id,
            "carried": case.carried,
        }
        fields |= {"status": row.status, "reason": row.reason, "exact": belief and belief.exact}
        fields["surprise"] = belief and belief.surprise
        if self.alarm is not None:
            fields["alarms"] = self.alarms
            fields["raised"] = [self.series[at].variable for at in row.raised]
            fields["cleared"] = [self.series[at].variable for at in row.cleared]
        return fields


def _refused(case: Case, reason: str) -> FollowedRow:
    error = case.error or InputError(reason, line=case.line)
    return FollowedRow(replace(case, evidence=None, error=error), None, None, None)


def _watched(stream: Filter, roles: Roles | None) -> list[tuple[int, list[int]]]:
    variables = (stream.variables if roles is None else roles.faults).tolist()
    watched = []
    for place, variable in enumerate(variables):
        states = range(stream.model.sizes[variable])
        if roles is None or roles.normal_sources[place] == IN_DOUBT:
            watched += [(variable, [state]) for state in states[1:]]
        elif faulty := [state for state in states if state not in roles.normal[place]]:
            watched.append((variable, faulty))
    return watched


def _thresholds(
    stream: Filter, roles: Roles | None, alarm: float | None, clear: float | None
) -> tuple[float | None, float | None]:
    if alarm is None:
        if clear is not None:
            raise InputError("An alarm can be cleared only if it is raised. Give alarm (--alarm).")
        return None, None
    if roles is None:
        raise InputError(NO_FAULTS)
    for fault, source in zip(roles.faults.tolist(), roles.normal_sources, strict=True):
        if source == IN_DOUBT:
            name = stream.model.name_at(fault)
            raise InputError(
                f"An alarm needs the normal state of {name!r}. Give normal (--normal)."
            )
    alarm = check_number("alarm", alarm, 1e-300, 1)
    return alarm, alarm / 2 if clear is None else check_number("clear", clear, 0, alarm)
