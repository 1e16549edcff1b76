"""Which variables are faults and which are tests: from options, a file, or the model's marks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from anytime_mpe import options
from anytime_mpe.formats.config_files import check_version, converted, located, read_yaml
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import listed_states
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import folded
from anytime_mpe.model.validation import check_number

ROLES_VERSION = 1
USUAL_PRIOR = 0.8
_NORMAL_NAMES = ("normal", "ok", "okay", "healthy", "nominal", "working", "good", "absent", "none")
_DENIALS = ("no", "false", "negative")  # of a fault, or of "the power is on"
NO_FAULTS = (
    "The model does not mark its faults. Name them with faults= (--faults on the command line), "
    "such as '*_fault', or in a roles file."
)


@dataclass(frozen=True, slots=True, eq=False)
class Roles:
    """A model's faults and tests, by position. `roles_of` makes one, for any number of cases.

    Parameters
    ----------
    normal, normal_sources
        For each fault, its normal states, and where they come from: ``given``, ``model``, ``name``,
        ``prior``, or ``none`` if it has none.
    """

    digest: str
    faults: Ints
    normal: tuple[tuple[int, ...], ...]
    normal_sources: tuple[str, ...]
    observable: Ints
    costs: Mapping[int, float]


class _File(msgspec.Struct):
    version: int = ROLES_VERSION
    faults: Any = None
    normal: Any = None
    observable: Any = None
    costs: Any = None


def roles_of(
    model: Model,
    faults: Any = None,
    normal: Any = None,
    observable: Any = None,
    costs: Any = None,
    roles: Any = None,
) -> Roles:
    """Each option stands before the file ``roles``, and that before the model's marks."""
    given = {"faults": faults, "normal": normal, "observable": observable, "costs": costs}
    given = {key: value for key, value in given.items() if value is not None}
    if isinstance(roles, Roles):
        if given or roles.digest != model.digest:
            raise InputError("Ready-made roles take no further options, and no other model.")
        return roles
    found = {} if roles is None else _read(options.path("roles", roles), model)
    for key, value in given.items():
        own = _CHECKS[key](model, value)
        found[key] = found.get(key, {}) | own if isinstance(own, dict) else own
    marks = model.marks
    if (chosen := found.get("faults")) is None:
        if not marks.faults:
            raise InputError(NO_FAULTS)
        chosen = read_only(np.array(list(map(model.index, marks.faults)), np.int64))
    if (tests := found.get("observable")) is None:
        is_test = np.full(len(model.sizes), not marks.observable)
        is_test[list(map(model.index, marks.observable))] = True
        is_test[chosen] = False
        tests = read_only(is_test.nonzero()[0])
    states = found.get("normal", {})
    normals, sources = zip(
        *((states[f], "given") if f in states else _normal(model, f) for f in chosen.tolist()),
        strict=True,
    )
    prices = {model.index(name): cost for name, cost in marks.costs.items()}
    return Roles(model.digest, chosen, normals, sources, tests, prices | found.get("costs", {}))


def _normal(model: Model, fault: int) -> tuple[tuple[int, ...], str]:
    name, states = model.name_at(fault), model.states_at(fault)
    if faulty := model.marks.faults.get(name):
        return tuple(at for at, state in enumerate(states) if state not in faulty), "model"
    names = list(map(folded, states))
    if named := [names.index(word) for word in _NORMAL_NAMES if word in names]:
        return (named[0],), "name"
    if model.directed and not model.parents(name):
        prior = model.table(model.table_of(fault))[1]
        if prior.max() >= USUAL_PRIOR * prior.sum():
            return (int(prior.argmax()),), "prior"
    if named := [names.index(word) for word in _DENIALS if word in names]:
        return (named[0],), "name"
    return (), "none"


def _by_variable(key: str, model: Model, given: Any) -> dict[int, Any]:
    """A later name or pattern overrides an earlier one."""
    if not isinstance(given, Mapping):
        raise InputError(f"{key} must map variables' names or patterns to values, not {given!r}.")
    return {
        variable: value
        for pattern, value in given.items()
        for variable in options.variables(key, [pattern], model).tolist()
    }


def _checked_normal(model: Model, given: Any) -> dict[int, tuple[int, ...]]:
    normal = {}
    for variable, value in _by_variable("normal", model, given).items():
        listed = list(value) if isinstance(value, list | tuple | set) else [value]
        name = model.name_at(variable)
        normal[variable] = tuple(listed_states(model, name, listed)) if listed else ()
    return normal


def _checked_costs(model: Model, given: Any) -> dict[int, float]:
    return {
        variable: check_number(f"The cost of {model.name_at(variable)!r}", cost, least=0)
        for variable, cost in _by_variable("costs", model, given).items()
    }


_CHECKS: dict[str, Any] = {
    "faults": lambda model, given: options.variables("faults", given, model),
    "normal": _checked_normal,
    "observable": lambda model, given: options.variables("observable", given, model, True),
    "costs": _checked_costs,
}


def _read(path: Any, model: Model) -> dict[str, Any]:
    root, content = read_yaml(path, "a roles file", as_text=True)
    with located(path, 1):
        if not isinstance(content, dict):
            raise InputError("A roles file has the keys faults, normal, observable and costs.")
    found: dict[str, Any] = {}
    for key, node in sorted(root.value, key=lambda pair: pair[0].value != "version"):
        name, value = key.value, content[key.value]
        with located(path, key.start_mark.line + 1):
            check_version(converted({name: value}, _File).version, ROLES_VERSION)
            if name in _CHECKS and not isinstance(value, dict):
                found[name] = _CHECKS[name](model, value)
        if name in _CHECKS and isinstance(value, dict):
            for (entry, _), (pattern, own) in zip(node.value, value.items(), strict=True):
                with located(path, entry.start_mark.line + 1):
                    given = msgspec.convert(own, float, strict=False) if name == "costs" else own
                    checked = _CHECKS[name](model, {pattern: given})
                    found.setdefault(name, {}).update(checked)
    return found
