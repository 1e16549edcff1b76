"""`Advice`, from what the meta-reasoner knows."""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.policy import POLICY_SEARCH, ROLLOUTS, Policy
from anytime_mpe.inference.repairs.devices import below
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.repairs.worlds import CHECK, GIVE_UP, MENDED
from anytime_mpe.model.result import Outcome, Provenance, Status
from anytime_mpe.queries.solver_query import Snapshot
from anytime_mpe.questions.diagnosis.items import Fault
from anytime_mpe.questions.diagnosis.normal import IN_DOUBT
from anytime_mpe.questions.troubleshooting import reasons
from anytime_mpe.questions.troubleshooting.advice import Advice, Move, PolicyNode, RepairChance
from anytime_mpe.questions.troubleshooting.case import RepairCase
from anytime_mpe.questions.troubleshooting.history import REPAIR, STOP, TEST
from anytime_mpe.questions.troubleshooting.view import notebook

RUNNERS_UP = 8


def read_advice(case: RepairCase, known: Snapshot) -> Advice:
    policy, asked = known.estimate.policy or Policy(), case.objective
    if case.contradicted or known.estimate.status is Status.IMPOSSIBLE:
        policy, status, step = Policy(), Status.IMPOSSIBLE, _stop("impossible")
    else:
        status, step = _decision(case, policy)
    chances = policy.chances if policy.chances and policy.chances.worlds else None
    states = policy.exact_states if policy.exact_states is not None else chances and chances.states
    has_costs = policy.costs is not None and not asked.is_over
    solver = (POLICY_SEARCH if policy.worlds == math.inf else ROLLOUTS) if has_costs else None
    search = Outcome(status=status, solver=solver, **known.common_fields())
    advice = Advice(
        status=status,
        next_step=step,
        why="",
        runners_up=_runners_up(case, policy.costs) if policy.costs is not None else (),
        standard_error=float(policy.standard_error) if has_costs else None,
        cost_if_known=float(chances.least_cost) if chances and has_costs else None,
        mendable=min(float(chances.mends[-1]), 1.0) if chances and not asked.is_over else None,
        repairs=_repairs(case, chances.mends) if chances and not asked.is_over else (),
        chances_are_exact=bool(chances and chances.worlds == math.inf),
        faults=() if states is None else _faults(case, states, policy.exact_states is not None),
        faults_are_exact=policy.exact_states is not None,
        history=case.history,
        conflict=tuple(map(case.model.name_at, case.contradicted)) or None,
        final=known.estimate.final,
        search=search,
        notebook=notebook,
        _nodes=partial(_nodes, case, policy.tree, step),
        **{part.name: getattr(search, part.name) for part in fields(Provenance)},
    )
    notes = reasons.notes(advice, case.roles, asked.steps.give_up < math.inf)
    return replace(advice, why=reasons.why(advice), notes=tuple(notes))


def _decision(case: RepairCase, policy: Policy) -> tuple[Status, Move]:
    asked, is_proved = case.objective, policy.worlds == math.inf
    if case.is_mended:
        return Status.OPTIMAL, _stop("mended")
    if asked.is_over:
        return Status.OPTIMAL, _stop("nothing_left", asked.steps.give_up)
    status = Status.FEASIBLE if policy.chances and policy.chances.worlds else Status.UNKNOWN
    if policy.costs is not None and policy.tree is not None:
        most = math.inf if asked.must_check else asked.steps.give_up
        step = _move(case, int(policy.tree["step"][0]), min(float(policy.costs.min()), most))
        return Status.OPTIMAL if is_proved else status, step
    if asked.must_check:
        return status, _move(case, CHECK)
    if (repair := _last_resort(case, policy)) is None:
        return Status.OPTIMAL, _stop("nothing_left", asked.steps.give_up)
    return status, _move(case, repair)


def _last_resort(case: RepairCase, policy: Policy) -> int | None:
    """A repair for when no known world can be mended by them all. None if none can help."""
    steps, chances = case.objective.steps, policy.chances
    repaired = steps.variables[: len(steps.success)]
    promise = 1.0 * steps.above_goal[repaired]
    if chances and (chances.needed.any() or chances.worlds == math.inf):
        promise *= chances.needed
    elif policy.exact_states is not None:
        faults = case.objective.faults
        sizes = case.objective.device.sizes[faults]
        starts = dict(zip(faults.tolist(), (sizes.cumsum() - sizes).tolist(), strict=True))
        others = policy.exact_states.copy()
        others[[starts[at] + steps.normal[at] for at in repaired.tolist()]] = 0.0
        faulty = dict(zip(starts, np.add.reduceat(others, list(starts.values())), strict=True))
        promise *= [faulty[at] for at in repaired.tolist()]
    if not promise.any():
        return None
    return int((promise / promise.max() / (steps.costs[: len(repaired)] + 1e-100)).argmax())


def _stop(why: str, cost: float = 0.0) -> Move:
    cost = cost if cost < math.inf else 0.0
    return Move(STOP, None, None, cost, None if why == "impossible" else cost, why)


def _move(case: RepairCase, step: int, expected_cost: float | None = None) -> Move:
    steps = case.objective.steps
    if step == MENDED:
        return _stop("mended")
    if step == GIVE_UP:
        return _stop("give_up" if steps.give_up < math.inf else "nothing_left", steps.give_up)
    if step == CHECK:
        action, at, cost = TEST, next(at for at in case.roles.goal if not case.seen[at]), 0.0
    else:
        action = REPAIR if step < len(steps.success) else TEST
        at, cost = case.positions[steps.variables[step]], float(steps.costs[step])
    name = case.model.name_at(at)
    shows = name if action == TEST else case.model.name_at(_goal_after(case, steps.variables[step]))
    return Move(action, name, case.model.marks.label(name), cost, expected_cost, None, shows)


def _goal_after(case: RepairCase, repaired: int) -> int:
    """The first of the goal's variables that this repair may change, or else just the first."""
    goal = case.objective.steps.goal
    first = below(case.objective.device, repaired)[goal].argmax() if len(goal) > 1 else 0
    return int(case.positions[goal[first]])


def _runners_up(case: RepairCase, costs: Floats) -> tuple[Move, ...]:
    steps = [*range(len(costs) - 2), GIVE_UP, CHECK]
    places = costs.argsort(kind="stable")[1 : 1 + RUNNERS_UP].tolist()
    moves = (_move(case, steps[at], float(costs[at])) for at in places if costs[at] < math.inf)
    return tuple(move for move in moves if not _is_wasted(move, float(costs.min())))


def _is_wasted(move: Move, least: float) -> bool:
    """A test whose result changes nothing is no rival to the best step."""
    return move.action == TEST and math.isclose(move.expected_cost or 0.0, least + move.cost)


def _repairs(case: RepairCase, mends: Floats) -> tuple[RepairChance, ...]:
    steps, found = case.objective.steps, []
    for step in np.argsort(-mends[:-1], kind="stable").tolist():
        if steps.above_goal[steps.variables[step]]:
            name = case.model.name_at(case.positions[steps.variables[step]])
            numbers = float(steps.costs[step]), min(float(mends[step]), 1.0)
            found.append(RepairChance(name, case.model.marks.label(name), *numbers))
    return tuple(found)


def _faults(case: RepairCase, states: Floats, are_exact: bool) -> tuple[Fault, ...]:
    model, roles, chances, faults = case.model, case.roles, iter(states.clip(0, 1).tolist()), []
    for at, normal, source in zip(
        roles.faults.tolist(), roles.normal, roles.normal_sources, strict=True
    ):
        name, is_seen = model.name_at(at), bool(case.seen[at])
        for state, (own, chance) in enumerate(zip(model.states_at(at), chances, strict=False)):
            if state not in normal:
                labels = model.marks.label(name), model.marks.state_label(name, own)
                ends = (chance, chance) if are_exact else None
                faults.append(Fault(name, own, *labels, chance, is_seen, source != IN_DOUBT, ends))
    return tuple(sorted(faults, key=lambda fault: -(fault.probability or 0.0)))


def _nodes(
    case: RepairCase, tree: NDArray[Any] | None, first: Move, levels: float
) -> list[PolicyNode]:
    """Depth first. Of a step's outcomes, those that end it come first, and then the rarer ones."""
    nodes = [PolicyNode(None, 0, {}, "", 1.0, replace(first, expected_cost=None))]
    if tree is None or case.objective.is_over:
        return nodes
    parents, outcomes, steps, weights = (tree[name].tolist() for name in tree.dtype.names or ())
    children: list[list[int]] = [[] for _ in parents]
    for row in sorted(range(1, len(parents)), key=lambda row: (steps[row] < 0, -weights[row])):
        children[parents[row]].append(row)
    stack = [(row, 0) for row in children[0]]
    while stack:
        row, parent = stack.pop()
        seen = list(_seen(case, steps[parents[row]], outcomes[row]))
        marks, depth = case.model.marks, nodes[parent].depth + 1
        label = ", ".join(
            f"{marks.label(name)} = {marks.state_label(name, own)}" for name, own in seen
        )
        move = replace(_move(case, steps[row]), expected_cost=None)
        chance = min(weights[row] / weights[parents[row]], 1.0)
        nodes.append(PolicyNode(parent, depth, dict(seen), label, chance, move))
        if depth + 1 < levels:
            stack += [(child, len(nodes) - 1) for child in children[row]]
    return nodes


def _seen(case: RepairCase, step: int, outcome: int) -> Iterator[tuple[str, str]]:
    steps, model = case.objective.steps, case.model
    shown = steps.variables[[step]] if step >= len(steps.success) else steps.goal
    variables = case.positions[shown].tolist()
    for at, state in zip(variables, np.unravel_index(outcome, model.sizes[variables]), strict=True):
        yield model.name_at(at), model.state_name(at, int(state))
