"""Which faults the observable variables miss or confuse, and which added sensor would help."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.evaluation.drawing import ENOUGH, Drawn
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.validation import check_number
from anytime_mpe.queries import options
from anytime_mpe.questions.diagnosis.roles import Roles

DETECTED = 0.5  # a fault is detected when it is more probable than this
LEAST_GAIN = 0.05  # of a fault's cases; less may be chance
RAISED = 2.0  # the findings point to a fault when they make it this many times as probable


class Detection(NamedTuple):
    """How well the observable variables show one state of a fault.

    Parameters
    ----------
    cases, detected
        The drawn cases that have it, and those in which it was more probable than not.
    verdict
        ``detected`` if that was so in at least half of them. Otherwise it is ``confused`` if in
        most of the others the findings pointed at least as strongly to the absent fault
        ``confused_with``, or else ``undetected``.
    sensor, with_sensor
        The added sensor that would help it most for its cost, and ``detected`` with that sensor.
    """

    variable: str
    state: str
    cases: int
    detected: int
    verdict: str
    confused_with: tuple[str, str] | None
    sensor: str | None
    with_sensor: int | None


class Sensor(NamedTuple):
    """A variable that is not observable yet.

    ``gain`` is how much it would raise the share of cases that are detected, summed over the
    faults. So a gain of 1 is worth one fault that was always missed, and is now always detected.
    """

    variable: str
    cost: float | None
    gain: float


def checked_sensors(model: Model, roles: Roles, given: Any) -> dict[int, float | None]:
    """Each candidate's cost. By default they are all that are neither faults nor observable."""
    taken = np.union1d(roles.faults, roles.observable)
    if given is None:
        return dict.fromkeys(np.setdiff1d(np.arange(len(model.sizes)), taken).tolist())
    priced = (
        given
        if isinstance(given, Mapping)
        else dict.fromkeys([given] if isinstance(given, str) else given)
    )
    costs: dict[int, float | None] = {}
    for pattern, cost in priced.items():
        if not len(found := np.setdiff1d(options.variables("sensors", [pattern], model), taken)):
            raise InputError(
                f"{pattern!r} can't be added as a sensor: it is a fault, or observable."
            )
        checked = None if cost is None else check_number(f"The cost of {pattern!r}", cost, least=0)
        costs |= dict.fromkeys(found.tolist(), checked)
    return costs


class _Totals:
    def __init__(self, sensors: int) -> None:
        self.cases = self.detected = 0
        self.with_sensor = np.zeros(sensors, np.int64)
        self.rivals: Counter[int] = Counter()

    def gains(self) -> Floats:
        return (self.with_sensor - self.detected) / self.cases


class SensorReview:
    """By Bayes' rule, P(fault | e, sensor) = P(fault | e) P(sensor | fault, e) / P(sensor | e).

    So two queries for a case serve all sensors. ``ask`` gives the posteriors of `asked`.
    """

    def __init__(self, model: Model, roles: Roles, costs: dict[int, float | None]) -> None:
        self._model, self._roles, self._costs = model, roles, costs
        self._sensors = np.fromiter(costs, np.int64)
        self.asked = np.append(roles.faults, self._sensors)
        self._starts = starts_of(model.sizes[self.asked])
        self._totals: dict[int, _Totals] = {}  # by position among the faults' states
        self._priors: Floats | None = None

    def add(self, case: Drawn, findings: Findings, ask: Callable[[Findings], Posteriors]) -> None:
        roles, faults = self._roles, len(self._roles.faults)
        true = self._starts[:-1] + case.states[self.asked]
        present = [
            (fault, position)
            for fault, position in zip(roles.faults.tolist(), true[:faults].tolist(), strict=True)
            if not roles.is_normal[position] and (case.rare is None or case.rare[0] == fault)
            if position not in self._totals or self._totals[position].cases < ENOUGH
        ]
        if self._priors is None:
            self._priors = ask(Findings(np.full_like(findings.observed, UNOBSERVED))).values
        if not present or (values := ask(findings).values) is None:
            return
        for fault, position in present:
            observed = findings.observed.copy()
            observed[fault] = case.states[fault]
            if (
                assumed := ask(Findings(observed)).values if len(self._sensors) else values
            ) is None:
                continue
            totals = self._totals.setdefault(position, _Totals(len(self._sensors)))
            totals.cases += 1
            readings = true[faults:]
            totals.with_sensor += values[position] * assumed[readings] > DETECTED * values[readings]
            if values[position] > DETECTED:
                totals.detected += 1
            elif (rival := self._rival(values, true[:faults], position)) is not None:
                totals.rivals[rival] += 1

    def detection(self) -> list[Detection]:
        """The worst detected first."""
        found = [self._detection(position, totals) for position, totals in self._totals.items()]
        return sorted(found, key=lambda fault: fault.detected / fault.cases)

    def sensors(self) -> list[Sensor]:
        """Those that would help, the best for its cost first."""
        gains = np.zeros(len(self._sensors))
        for totals in self._totals.values():
            gains += totals.gains()
        return [
            Sensor(self._model.name_at(sensor), self._costs[sensor], float(gains[at]))
            for at in self._helpful(gains)
            for sensor in [int(self._sensors[at])]
        ]

    def _helpful(self, gains: Floats) -> list[int]:
        """A sensor without a cost counts as having the median."""
        known = [cost for cost in self._costs.values() if cost is not None]
        usual = np.median(known) if known else 1.0
        costs = np.array([usual if cost is None else cost for cost in self._costs.values()])
        order = np.argsort(-gains / np.maximum(costs, 1e-100), kind="stable")
        return order[gains[order] >= LEAST_GAIN].tolist()

    def _rival(self, values: Floats, true: Ints, position: int) -> int | None:
        """The absent fault that the findings point to most, if the true one is no more probable."""
        if self._priors is None:
            return None
        count = len(self._roles.is_normal)
        chances = values[:count] * ~self._roles.is_normal
        chances[true] = 0.0
        chances[chances < np.minimum(RAISED * self._priors[:count], DETECTED)] = 0.0
        rival = int(chances.argmax())
        return rival if chances[rival] >= values[position] * (1 - 1e-9) > 0 else None

    def _detection(self, position: int, totals: _Totals) -> Detection:
        missed, verdict, rival = totals.cases - totals.detected, "detected", None
        if missed > totals.detected:
            commonest, times = next(iter(totals.rivals.most_common(1)), (0, 0))
            rival = self._named(commonest) if 2 * times > missed else None
            verdict = "confused" if rival else "undetected"
        best = next(iter(self._helpful(totals.gains())), None)
        return Detection(
            *self._named(position),
            totals.cases,
            totals.detected,
            verdict,
            rival,
            None if best is None else self._model.name_at(int(self._sensors[best])),
            None if best is None else int(totals.with_sensor[best]),
        )

    def _named(self, position: int) -> tuple[str, str]:
        place = int(self._starts.searchsorted(position, "right")) - 1
        fault = int(self.asked[place])
        return self._model.name_at(fault), self._model.state_name(
            fault, position - int(self._starts[place])
        )
