"""The faults, normal states, tests and costs that a command line names."""

from collections.abc import Sequence
from typing import Any

from anytime_mpe.cli import groups
from anytime_mpe.formats.evidence.typed import parse_findings
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import find_state
from anytime_mpe.model.model import Model
from anytime_mpe.model.selection import select_names, select_variables
from anytime_mpe.questions.diagnosis.roles import Roles, roles_of


def diagnosis_keywords(
    model: Model, roles: groups.RoleOptions, reasons: groups.Reasons
) -> dict[str, Any]:
    """Without any roles they are none, and the model's marks will count."""
    picked = {name: _hypothesis(model, given) for name, given in vars(reasons).items() if given}
    return picked | ({"roles": read_roles(model, roles)} if any(vars(roles).values()) else {})


def read_roles(
    model: Model,
    given: groups.RoleOptions,
    goal: Sequence[str] | None = None,
    repairs: Sequence[str] | None = None,
) -> Roles:
    states = {}
    for names, text in _assignments(model, given.normal, "--normal", "VARS=STATE").items():
        variables = map(model.name_at, select_variables(model, names))
        is_one = any(find_state(model, name, text) is not None for name in variables)
        states[names] = [text] if is_one else text.split(",") if text else []
    prices = _costs(model, given.costs, "--cost")
    faults, tests = given.faults or None, given.observable or None
    mending = parse_findings(goal or (), model) or None, _costs(model, repairs, "--repair") or None
    return roles_of(
        model, faults, states or None, tests, prices or None, given.roles_file, *mending
    )


def read_sensors(model: Model, given: Sequence[str] | None) -> dict[str, float | None] | None:
    sensors: dict[str, float | None] = {}
    for item in given or ():
        sensors |= _costs(model, [item], "--sensor") if "=" in item else {item: None}
    return sensors or None


def _costs(model: Model, given: Sequence[str] | None, option: str) -> dict[str, float]:
    costs = {}
    for name, text in _assignments(model, given, option, "VARS=COST").items():
        try:
            costs[name] = float(text)
        except ValueError:
            raise InputError(f"The cost of {name!r} must be a number, not {text!r}.") from None
    return costs


def _hypothesis(model: Model, given: Sequence[str]) -> Any:
    """Findings, and perhaps the word ``only``."""
    states = parse_findings([item for item in given if item != "only"], model)
    return {"only": states} if "only" in given else states


def _assignments(
    model: Model, given: Sequence[str] | None, option: str, form: str
) -> dict[str, str]:
    """The text after the sign, by the names before it. Either side may hold a sign too."""
    texts: dict[str, str] = {}
    for item in given or ():
        if not (signs := [at for at, mark in enumerate(item) if mark == "="]):
            raise InputError(f"{option} takes {form}, not {item!r}.")
        fitting = (at for at in signs if select_names(model.lookup.variables, item[:at], None))
        sign = next(fitting, signs[0])
        texts.pop(item[:sign], None)  # the order says which overrides which
        texts[item[:sign]] = item[sign + 1 :].strip()
    return texts
