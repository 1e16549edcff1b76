"""The faults, normal states, tests and costs that a command line names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anytime_mpe.diagnosis.roles import Roles, roles_of
from anytime_mpe.formats.evidence.typed import parse_findings
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.selection import select_names, select_variables


def read_roles(
    model: Model,
    faults: Sequence[str] | None,
    normal: Sequence[str] | None,
    file: Path | None,
    observable: Sequence[str] | None = None,
    costs: Sequence[str] | None = None,
) -> Roles:
    states = {}
    for names, text in _assignments(model, normal, "--normal", "VARS=STATE").items():
        is_one = any(text in model.states_at(at) for at in select_variables(model, names))
        states[names] = [text] if is_one else text.split(",") if text else []
    prices = {}
    for name, text in _assignments(model, costs, "--cost", "VARS=COST").items():
        try:
            prices[name] = float(text)
        except ValueError:
            raise InputError(f"The cost of {name!r} must be a number, not {text!r}.") from None
    return roles_of(model, faults or None, states or None, observable or None, prices or None, file)


def read_hypothesis(model: Model, given: Sequence[str] | None) -> Any:
    """Findings, and perhaps the word ``only``."""
    if not given:
        return None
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
