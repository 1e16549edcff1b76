"""A model's variables, with what a form for findings needs to know about each."""

from collections.abc import Iterator
from typing import Any

from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.roles import Roles, roles_of
from anytime_mpe.service.network_part import arcs_of


def describe_variables(model: Model, roles: Roles | None) -> Iterator[dict[str, Any]]:
    """As `diagnosis_schemas.Variable`, in file order."""
    marks, names = model.marks, model.variables
    roles = roles or (roles_of(model) if marks.faults else None)
    normal = dict(zip(roles.faults.tolist(), roles.normal, strict=True)) if roles else {}
    tests = set(roles.observable.tolist() if roles else map(model.index, marks.observable or names))
    goal, repairs = (roles.goal, roles.repairs) if roles else ({}, {})
    arcs = arcs_of(model).tocsc() if model.directed else None
    for at, name in enumerate(names):
        states, intervals = model.states_at(at), model.lookup.states(at).intervals
        parents = [] if arcs is None else arcs.indices[arcs.indptr[at] : arcs.indptr[at + 1]]
        yield {
            "name": name,
            "label": marks.label(name),
            "states": states,
            "state_labels": [marks.state_label(name, state) for state in states],
            "intervals": intervals and intervals.ends(),
            "parents": [names[parent] for parent in parents],
            "fault": at in normal,
            "normal": [states[state] for state in normal[at]] if at in normal else None,
            "observable": at in tests,
            "cost": roles.costs.get(at) if roles else marks.costs.get(name),
            "repair_cost": repairs[at].cost if at in repairs else None,
            "goal": [states[state] for state in goal[at]] if at in goal else None,
        }


def describe_roles(model: Model, roles: Roles | None) -> dict[str, Any]:
    """As `diagnosis_schemas.ServedRoles`. What the model itself decides is left to it."""
    if roles is None:
        return {"faults": list(model.marks.faults), "normal": {}, "observable": None, "costs": {}}
    tests, normal = roles.given.observable, roles.normal_by_name(model)
    costs = {
        model.name_at(at): roles.costs[at] for at in roles.ranked.tolist() if at in roles.costs
    }
    return {
        "faults": list(normal),
        "normal": {name: of["states"] for name, of in normal.items() if of["source"] == "given"},
        "observable": None if tests is None else list(map(model.name_at, tests.tolist())),
        "costs": {
            name: cost for name, cost in costs.items() if cost != model.marks.costs.get(name)
        },
    }
