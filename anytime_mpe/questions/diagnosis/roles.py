"""The faults, tests, repairs and goal: from options, a file, or the model's marks."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

import msgspec
import numpy as np

from anytime_mpe.formats.config_files import check_version, converted, located, read_yaml
from anytime_mpe.jit import Flags, Ints, read_only
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Findings, listed_states
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_number
from anytime_mpe.queries import options
from anytime_mpe.questions.diagnosis.normal import Normal, normal_states
from anytime_mpe.questions.diagnosis.remedies import Goal, Remedy, checked_goal, checked_remedy

ROLES_VERSION = 2  # which added the goal and the repairs
NO_FAULTS = (
    "The model does not mark its faults. Name them with faults= (--faults on the command line), "
    "such as '*_fault', or in a roles file."
)
_UNUSED = {
    "normal": "{!r} has a normal state, but is not among the faults.",
    "costs": "{!r} has a cost, but is not among the tests. Name it as observable.",
    "repairs": "{!r} has a repair, but is not among the faults.",
}


class _Entry(NamedTuple):
    """One name or pattern of ``normal``, ``costs`` or ``repairs``."""

    key: str
    pattern: str
    variables: Ints
    value: Any
    place: Callable[[], AbstractContextManager[Any]] = nullcontext


class _Given(NamedTuple):
    """What a file or the options say. A later entry overrides an earlier one."""

    faults: Ints | None = None
    observable: Ints | None = None
    entries: tuple[_Entry, ...] = ()
    goal: Goal | None = None

    def overridden(self, later: "_Given") -> "_Given":
        return _Given(
            self.faults if later.faults is None else later.faults,
            self.observable if later.observable is None else later.observable,
            self.entries + later.entries,
            later.goal or self.goal,
        )


@dataclass(frozen=True, slots=True, eq=False)
class Roles:
    """A model's faults and tests, by position. `roles_of` makes one, for any number of cases.

    Parameters
    ----------
    normal, normal_sources
        For each fault, its normal states, and where they come from: ``given``, ``model``, ``name``,
        ``prior``, or ``none`` if they are in doubt.
    observable, ranked
        The variables that can be observed, and those of them that are ranked as next tests.
    mandatory, defaults
        The variables to observe before any other, and the states that hold until one is observed.
    goal, repairs
        For troubleshooting: the states that count as mended, and each fault's repair.
    """

    model: Model = field(repr=False)
    faults: Ints
    normal: tuple[tuple[int, ...], ...]
    normal_sources: tuple[str, ...]
    observable: Ints
    ranked: Ints
    costs: Mapping[int, float]
    mandatory: tuple[int, ...]
    defaults: Mapping[int, int]
    goal: Goal
    repairs: Mapping[int, Remedy]
    is_normal: Flags = field(repr=False)  # by state of the faults, end to end
    given: _Given = field(repr=False)

    def with_defaults(self, findings: Findings) -> Findings:
        """``findings``, and the default state of each variable that has none."""
        if not self.defaults:
            return findings
        observed = findings.observed.copy()
        for variable, state in self.defaults.items():
            if observed[variable] == UNOBSERVED and variable not in findings.likelihoods:
                observed[variable] = state
        return Findings(observed, findings.likelihoods)

    def labels(self, model: Model) -> frozenset[str]:
        """The faults that can't be observed, whose columns in a table are not findings."""
        return frozenset(map(model.name_at, np.setdiff1d(self.faults, self.observable).tolist()))

    def normal_by_name(self, model: Model) -> dict[str, dict[str, Any]]:
        """Each fault's normal ``states`` and their ``source``."""
        return {
            model.name_at(at): {"states": [model.state_name(at, s) for s in states], "source": how}
            for at, states, how in zip(
                self.faults.tolist(), self.normal, self.normal_sources, strict=True
            )
        }


GivenRoles = str | PathLike[str] | Mapping[str, Any] | Roles


class _File(msgspec.Struct):
    version: int = ROLES_VERSION
    faults: Any = None
    normal: Any = None
    observable: Any = None
    costs: Any = None
    goal: Any = None
    repairs: Any = None


def roles_of(
    model: Model,
    faults: Iterable[str] | None = None,
    normal: Mapping[str, Any] | None = None,
    observable: Iterable[str] | None = None,
    costs: Mapping[str, float] | None = None,
    roles: GivenRoles | None = None,
    goal: Mapping[str, Any] | None = None,
    repairs: Mapping[str, Any] | None = None,
) -> Roles:
    """Check a model's faults and tests once, for any number of diagnoses.

    Each option overrides ``roles``, and ``roles`` overrides the model's own marks. In ``normal``,
    ``costs`` and ``repairs``, a later entry overrides an earlier one, and an entry that applies to
    no fault or no test is refused.

    The first of these rules that applies gives a fault's normal states and their source:

    1. ``given``: those in ``normal``, where ``[]`` means none.
    2. ``model``: those that GeNIe does not mark as faulty, if it marks any.
    3. ``name``: a state called normal, ok, okay, healthy, nominal, working, good, absent or
       negative. If another state has a higher prior probability, the normal state is in doubt.
    4. ``prior``: a state with a prior probability of 0.8 or more. The prior is summed exactly where
       that is quick, and otherwise taken from 1,000 seeded samples.
    5. ``name``: a state called none, no or false, if it has the highest prior probability.
    6. ``none``: the normal state is in doubt. Every state is then ranked with ``is_fault`` false,
       and no diagnosis is called "no fault".

    GeNIe's other marks are followed as SMILE follows them. Only observations marked ``ranked`` are
    ranked as tests, unless you give ``observable``. A ``mandatory`` one is listed in
    `Diagnosis.ask_first` until it has a finding. A ``default`` state is a finding until you give
    another; to say that it is unknown, give all the states as a list.

    Parameters
    ----------
    faults, observable
        Names or patterns. By default they are those that the model marks. If it marks none as
        observable, all variables but the faults are.
    normal, costs
        By name or pattern, a fault's normal state or states, and what a test costs.
    roles
        A YAML file whose keys are the other parameters, a dict with those keys, or earlier roles.
    goal
        For `troubleshoot`: the state, or list of states, that each of some variables has once the
        problem is mended.
    repairs
        By name or pattern, what it costs to repair a fault and look at the goal again. In place of
        the number, ``{"cost": 4, "success": 0.8, "state": "new"}`` also gives the chance that the
        repair works, and the state that it leaves. By default it always works, and leaves the
        normal state. If no faults are named, these are faults beside those that the model marks.
    """
    asked = {"faults": faults, "normal": normal, "observable": observable, "costs": costs}
    asked |= {"goal": goal, "repairs": repairs}
    later = _given(model, asked)
    if isinstance(roles, Roles):
        # The digest of a compact model may take seconds, since it is that of its full tables.
        if roles.model is not model and roles.model.digest != model.digest:
            raise InputError("These roles were made for another model.")
        if all(value is None for value in asked.values()):
            return roles
        return _resolved(model, roles.given.overridden(later), later.entries)
    if isinstance(roles, Mapping):
        _check_keys(dict(roles))
        earlier = _given(model, roles)
    else:
        earlier = _Given() if roles is None else _read(options.path("roles", roles), model)
    # An option may narrow the faults or the tests, and so leave entries of the file unused.
    narrowed = {"normal": later.faults, "costs": later.observable, "repairs": later.faults}
    needed = [entry for entry in earlier.entries if narrowed[entry.key] is None]
    return _resolved(model, earlier.overridden(later), (*needed, *later.entries))


def _resolved(model: Model, given: _Given, needed: Iterable[_Entry]) -> Roles:
    """Each of the ``needed`` entries must apply to some variable."""
    marks = model.marks
    if (faults := given.faults) is None:
        repaired = (entry.variables.tolist() for entry in given.entries if entry.key == "repairs")
        found = dict.fromkeys(chain(map(model.index, marks.faults), *repaired))
        faults = read_only(np.fromiter(found, np.int64))
    if not len(faults):
        raise InputError(NO_FAULTS)
    is_fault = _flags(model, faults)
    observable = ranked = given.observable
    if observable is None or ranked is None:
        is_test = ~is_fault
        if marks.observable:
            is_test &= _flags(model, _positions(model, marks.observable))
        observable = read_only(is_test.nonzero()[0])
        ranked = observable[~_flags(model, _positions(model, marks.unranked))[observable]]
    is_observable = _flags(model, observable) & ~is_fault
    applies = {"normal": is_fault, "costs": _flags(model, ranked), "repairs": is_fault}
    for entry in needed:
        if not applies[entry.key][entry.variables].any():
            with entry.place():
                raise InputError(_UNUSED[entry.key].format(entry.pattern))
    normal: dict[int, Normal] = {}
    costs = {model.index(name): cost for name, cost in marks.costs.items()}
    repairs: dict[int, Remedy] = {}
    for entry in given.entries:
        if entry.key == "costs":
            costs.update(dict.fromkeys(entry.variables.tolist(), entry.value))
            continue
        with entry.place():
            for fault in entry.variables[is_fault[entry.variables]].tolist():
                if entry.key == "repairs":
                    repairs[fault] = entry.value.of_fault(model, fault)
                else:
                    normal[fault] = Normal(_states(model, fault, entry.value), "given")
    listed = faults.tolist()
    derived = normal_states(model, [fault for fault in listed if fault not in normal])
    states, sources = zip(*(normal.get(fault) or derived[fault] for fault in listed), strict=True)
    mandatory = tuple(at for at in map(model.index, marks.mandatory) if is_observable[at])
    defaults = {
        at: model.states_at(at).index(state)
        for name, state in marks.defaults.items()
        if not is_fault[at := model.index(name)]
    }
    starts = starts_of(model.sizes[faults])
    is_normal = np.zeros(starts[-1], np.bool_)
    is_normal[
        [at + state for at, its in zip(starts.tolist(), states, strict=False) for state in its]
    ] = True
    tests = observable, ranked, costs, mandatory, defaults, given.goal or {}, repairs
    return Roles(model, faults, states, sources, *tests, is_normal, given)


def _check_keys(content: dict[str, Any]) -> None:
    if (version := converted(content, _File).version) != 1:  # which has the same keys, or fewer
        check_version(version, ROLES_VERSION)


def _positions(model: Model, names: Iterable[str]) -> Ints:
    return read_only(np.fromiter(map(model.index, names), np.int64))


def _flags(model: Model, variables: Ints) -> Flags:
    flags = np.zeros(len(model.sizes), np.bool_)
    flags[variables] = True
    return flags


def _states(model: Model, fault: int, given: Any) -> tuple[int, ...]:
    listed = given if isinstance(given, list | tuple | set) else [given]
    return tuple(listed_states(model, model.name_at(fault), listed)) if listed else ()


def _given(model: Model, values: Mapping[str, Any]) -> _Given:
    faults, observable = values.get("faults"), values.get("observable")
    entries = []
    for key in _UNUSED:
        if not isinstance(given := values.get(key), Mapping | None):
            raise InputError(
                f"{key} must map variables' names or patterns to values, not {given!r}."
            )
        for pattern, value in (given or {}).items():
            if key == "costs":
                value = check_number(f"The cost of {pattern!r}", value, least=0)
            elif key == "repairs":
                value = checked_remedy(pattern, value)
            entries.append(_Entry(key, pattern, options.variables(key, [pattern], model), value))
    return _Given(
        None if faults is None else options.variables("faults", faults, model),
        None if observable is None else options.variables("observable", observable, model, True),
        tuple(entries),
        None if values.get("goal") is None else checked_goal(model, values["goal"]),
    )


def _read(path: str | PathLike[str], model: Model) -> _Given:
    root, content = read_yaml(path, "a roles file", as_text=True)
    with located(path, 1):
        if not isinstance(content, dict):
            raise InputError(
                "A roles file has the keys faults, normal, observable, costs, goal and repairs."
            )
    given = _Given()
    for key, node in sorted(root.value, key=lambda pair: pair[0].value != "version"):
        name, value = key.value, content[key.value]
        with located(path, key.start_mark.line + 1):
            _check_keys({name: value})
            if name not in _UNUSED or not isinstance(value, dict):
                given = given.overridden(_given(model, {name: value}))
                continue
        entries = []
        for (line, _), (pattern, text) in zip(node.value, value.items(), strict=True):
            place = partial(located, path, line.start_mark.line + 1)
            with place():
                is_number = name == "costs" or (name == "repairs" and not isinstance(text, dict))
                read = msgspec.convert(text, float, strict=False) if is_number else text
                entries.append(
                    _given(model, {name: {pattern: read}}).entries[0]._replace(place=place)
                )
        given = given.overridden(_Given(entries=tuple(entries)))
    return given
