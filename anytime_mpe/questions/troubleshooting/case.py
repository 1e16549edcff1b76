"""A history and the roles, as the objective that the solvers of troubleshooting take."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.actors.model_cache import RecentModels
from anytime_mpe.inference.policy import LeastCost
from anytime_mpe.inference.repairs import devices
from anytime_mpe.inference.repairs.devices import NumberedDevice, device_of
from anytime_mpe.inference.repairs.history import Attempt, contradicted, past_of, periods_of
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.repairs.drawing import Past
from anytime_mpe.kernels.repairs.worlds import Steps
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.questions.troubleshooting.history import REPAIR, TEST, Event, Repair, Skip

MOST_GOAL_OUTCOMES, MOST_PAST_STATES = 2**62, 2**22
_devices = RecentModels[NumberedDevice]()


class RepairCase(NamedTuple):
    """Variables are in the model's numbering, except within ``objective``."""

    model: Model
    roles: Roles
    history: Sequence[Event]
    objective: LeastCost
    positions: Ints  # in the model, of the objective's variables
    seen: Flags  # by variable: whether its present state is known
    is_mended: bool
    contradicted: list[int]


def case_of(
    model: Model, roles: Roles, history: Sequence[Event], give_up: float, fixed: Collection[int]
) -> RepairCase:
    """The ``fixed`` variables are set by an intervention, so they take no steps."""
    if sum(isinstance(event, Repair) for event in history) * model.sizes.sum() > MOST_PAST_STATES:
        raise InputError(
            f"The history's repairs times the model's states may be at most {MOST_PAST_STATES:,}."
        )
    numbered = _devices.get(model) or _devices.keep(model, device_of(model))
    device, numbers = numbered.device, numbered.numbers
    normal = np.full(len(numbers), -1)
    normal[numbers[list(roles.repairs)]] = _repaired_states(model, roles)
    left = {REPAIR: roles.repairs.keys() - fixed, TEST: _tests(roles) - {*fixed}}
    events: list[Findings | Attempt] = []
    for event in history:
        if isinstance(event, dict):
            found = resolve_evidence(model, event)
            soft = {int(numbers[at]): row for at, row in found.likelihoods.items()}
            events.append(Findings(found.observed[numbered.positions], soft))
            continue
        assert isinstance(event, Repair | Skip)
        at = model.index(event.variable)
        if isinstance(event, Repair):
            if at not in roles.repairs:
                raise InputError(f"The history repairs {event.variable!r}, which has no repair.")
            events.append(Attempt(int(numbers[at]), roles.repairs[at].success))
            left[REPAIR].discard(at)
            continue
        if at in roles.goal and (event.action == TEST or at not in roles.repairs):
            raise InputError(f"{event.variable!r} can't be skipped, since it is the goal.")
        for action in [event.action] if event.action else left:
            left[action].discard(at)
    past = past_of(device, normal, events)
    steps = devices.locked(_steps(numbered, roles, normal, left[REPAIR], left[TEST], give_up))
    possible = _possible_states(numbered, past)
    seen = np.add.reduceat(possible, device.state_start[:-1], dtype=np.int64) == 1
    is_mended = not (possible & ~steps.meets_goal).any()
    is_broken = not np.logical_or.reduceat(
        possible & steps.meets_goal, device.state_start[:-1]
    ).all()
    can_help = steps.above_goal[steps.variables[: len(steps.success)]].any()
    is_over = is_mended or (is_broken and not can_help)
    objective = LeastCost(
        device=device,
        past=past,
        steps=steps,
        faults=numbers[roles.faults],
        must_check=not (is_over or seen[steps.goal].all()),
        is_over=is_over,
    )
    twice = numbered.positions[contradicted(device, past)].tolist()
    known = numbered.positions, seen[numbers], is_mended, twice
    return RepairCase(model, roles, history, objective, *known)


def _tests(roles: Roles) -> set[int]:
    return (roles.costs.keys() & roles.ranked.tolist()) - roles.goal.keys()


def _repaired_states(model: Model, roles: Roles) -> list[int]:
    normal, states = dict(zip(roles.faults.tolist(), roles.normal, strict=True)), []
    for fault, remedy in roles.repairs.items():
        if remedy.state is None and len(normal[fault]) != 1:
            raise InputError(
                f"It is not known which state a repair gives {model.name_at(fault)!r}. Give it one "
                "normal state, or give its repair a state."
            )
        states.append(normal[fault][0] if remedy.state is None else remedy.state)
    return states


def _possible_states(numbered: NumberedDevice, past: Past) -> Flags:
    """By state: whether the findings since its variable last could have changed allow it."""
    periods = periods_of(past)[-1].repeat(numbered.device.sizes)
    return past.likelihoods[periods, np.arange(len(periods))] > 0


def _steps(
    numbered: NumberedDevice,
    roles: Roles,
    normal: Ints,
    repairs: set[int],
    tests: set[int],
    give_up: float,
) -> Steps:
    device, numbers = numbered.device, numbered.numbers
    goal, tested = numbers[list(roles.goal)], sorted(tests)
    if math.prod(device.sizes[goal].tolist()) > MOST_GOAL_OUTCOMES:
        raise InputError("The goal has too many variables. Add one to the model that sums them up.")
    matters = devices.above(device, np.append(goal, numbers[tested]))
    repaired = sorted((at for at in repairs if matters[numbers[at]]), key=numbers.__getitem__)
    remedies = [roles.repairs[at] for at in repaired]
    costs = np.array(
        [remedy.cost for remedy in remedies] + [roles.costs[at] for at in tested], float
    )
    meets_goal = np.ones(device.state_start[-1], np.bool_)
    for variable, states in zip(goal.tolist(), roles.goal.values(), strict=True):
        own = meets_goal[devices.states_of(device, variable)]
        own[:], own[list(states)] = False, True
    return Steps(
        variables=numbers[repaired + tested],
        costs=costs,
        success=np.array([remedy.success for remedy in remedies], float),
        dearest_first=np.argsort(-costs[: len(remedies)], kind="stable"),
        normal=normal,
        goal=goal,
        meets_goal=meets_goal,
        above_goal=devices.above(device, goal),
        matters=matters,
        give_up=give_up,
    )
