"""The meaning of a history of findings and repairs, and a Bayesian network that has that meaning.

- Each variable keeps one random number throughout (see `kernels.repairs.device`). So a repair can
  change only its descendants, and each of those only if a parent changes.
- A repair that works sets its variable to the normal state for good, whatever the parents do. One
  that fails changes nothing. Each attempt works independently, and nobody sees whether it did.
- A finding is of the variable's state at its own time, between the repairs before and after it.

The network has a copy of a variable for each period in which it may have changed. The copies share
a parent that stands for the random number, as in the twin networks of Balke and Pearl (1994).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.repairs import devices
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, pause
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.kernels.repairs.device import Device
from anytime_mpe.kernels.repairs.drawing import Past
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model

MOST_ENTRIES = 2**20  # in the tables that the network adds for random numbers
WORK_PER_COPY = 30_000


class Attempt(NamedTuple):
    """A repair that was done."""

    variable: int
    success: float


def past_of(device: Device, normal: Ints, events: Sequence[Findings | Attempt]) -> Past:
    """The events are in the device's numbering."""
    attempts = [Attempt(-1, 0.0), *(event for event in events if isinstance(event, Attempt))]
    may_change = np.ones((len(attempts), len(device.sizes)), np.bool_)
    observed = np.full(may_change.shape, UNOBSERVED, np.int32)
    likelihoods = np.ones((len(attempts), device.state_start[-1]))
    has_finding, since = np.zeros_like(may_change[0]), np.zeros_like(device.sizes)
    owner, period = np.arange(len(since)).repeat(device.sizes), 0
    entries = np.arange(len(owner))
    for event in events:
        if isinstance(event, Attempt):
            period += 1
            may_change[period] = devices.below(device, event.variable)
            since[may_change[period]] = period
            continue
        seen = (event.observed != UNOBSERVED).nonzero()[0]
        observed[since[seen], seen], found = event.observed[seen], event.observed[owner]
        weights = 1.0 * ((found == UNOBSERVED) | (found == entries - device.state_start[owner]))
        for variable, row in event.likelihoods.items():
            weights[devices.states_of(device, variable)] = 10 ** (row - row.max())
        likelihoods[since[owner], entries] *= weights
        has_finding[event.variables()] = True
    repaired, success = map(np.array, zip(*attempts, strict=True))
    starts = starts_of(may_change.sum(axis=0))
    copies = (may_change.cumsum(axis=0) + (starts[:-1] - 1)).astype(np.int32)
    findings, periods = (observed, likelihoods, has_finding), may_change.T.nonzero()[1].copy()
    past = Past(repaired, success, normal, may_change, *findings, starts, periods, copies)
    return devices.locked(past)


def periods_of(past: Past) -> Ints:
    """By period and variable: the last period until then in which it may have changed."""
    return past.periods[past.copies]


def findings_by_period(device: Device, past: Past) -> Flags:
    """By period and variable: whether a finding says anything of it."""
    return np.minimum.reduceat(past.likelihoods, device.state_start[:-1], axis=1) < 1


def contradicted(device: Device, past: Past) -> Ints:
    """The variables that have two findings which disagree, with nothing between to change them."""
    most = np.maximum.reduceat(past.likelihoods, device.state_start[:-1], axis=1)
    return (most == 0).any(axis=0).nonzero()[0]


class HistoryNetwork(NamedTuple):
    """``present`` has the latest copies of the variables that were asked for."""

    model: Model
    findings: Findings
    present: Ints


class _Copies:
    def __init__(self) -> None:
        self.scopes: list[list[int]] = []
        self.tables: list[np.ndarray] = []

    def add(self, parents: list[int], table: np.ndarray) -> int:
        self.scopes.append([*parents, len(self.tables)])
        self.tables.append(table)
        return len(self.tables) - 1

    def model(self) -> Model:
        return Model(
            [table.shape[-1] for table in self.tables],
            starts_of(np.array(list(map(len, self.scopes)))),
            [variable for scope in self.scopes for variable in scope],
            np.concatenate([table.ravel() for table in self.tables], dtype=float),
            directed=True,
        )


def history_network(device: Device, past: Past, asked: Ints) -> Sliced[HistoryNetwork | None]:
    """It has only the copies that findings and ``asked`` depend on. None if it is too large."""
    since, seen = periods_of(past), findings_by_period(device, past)
    needed = seen.copy()
    needed[since[-1, asked], asked] = True
    for period in range(len(needed) - 1, -1, -1):
        ancestors = devices.above(device, needed[period]).nonzero()[0]
        needed[since[period, ancestors], ancestors] = True
    built, copies, entries = _Copies(), np.full(needed.shape, -1), 0
    for variable in np.flatnonzero(needed.any(axis=0)).tolist():
        rows, periods = devices.rows_of(device, variable), needed[:, variable].nonzero()[0].tolist()
        count(WORK_PER_COPY * len(periods) + 10 * rows.size)
        yield from pause()
        parents, shared = devices.parents_of(device, variable), []
        table: np.ndarray = rows.copy()
        table[:, 1:] -= rows[:, :-1]
        if len(periods) > 1 and len(lows := devices.intervals_of(rows)) > 1:
            if (entries := entries + len(periods) * len(lows) * rows.size) > MOST_ENTRIES:
                return None
            shared = [built.add([], np.diff(lows, append=1.0))]
            table = devices.states_by_interval(rows, lows)
        normal = np.arange(rows.shape[1]) == past.normal[variable]
        attempts, is_held, since_held = (past.repaired == variable).nonzero()[0], list[int](), 0
        for period in periods:
            inputs = [*copies[since[period, parents], parents].tolist(), *shared]
            if len(new := attempts[(attempts > since_held) & (attempts <= period)]):
                fails, since_held = (1 - past.success[new]).prod(), period
                chances = [[fails, 1 - fails], [0.0, 1.0]][: 1 + len(is_held)]
                is_held = [built.add(is_held, np.array(chances))]
            if (past.success[attempts[attempts <= period]] == 1).any():
                copy = built.add([], normal)
            elif is_held:
                either = np.stack(np.broadcast_arrays(table, normal))
                copy = built.add([*is_held, *inputs], either)
            else:
                copy = built.add(inputs, table)
            copies[period, variable] = copy
    observed, soft = np.full(len(built.tables), UNOBSERVED), dict[int, Floats]()
    periods_seen, variables_seen = seen.nonzero()
    observed[copies[seen]] = past.observed[seen]
    for place in (past.observed[seen] == UNOBSERVED).nonzero()[0].tolist():
        period, variable = periods_seen[place], variables_seen[place]
        with np.errstate(divide="ignore"):
            row = np.log10(past.likelihoods[period, devices.states_of(device, variable)])
        soft[int(copies[period, variable])] = row
    present = copies[since[-1, asked], asked]
    return HistoryNetwork(built.model(), Findings(observed, soft), present)
