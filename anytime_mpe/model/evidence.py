"""Evidence in the user's names, resolved to positions in a model."""

import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain, compress
from typing import Any, TypeVar

import numpy as np

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.likelihoods import Likelihoods
from anytime_mpe.model.lookup import FEW_VARIABLES, Lookup, StateLookup
from anytime_mpe.model.measured import read_measured, same_unit
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import folded, is_nan
from anytime_mpe.model.weight_lists import could_be_weights, weights_error

_Answer = TypeVar("_Answer")

UNOBSERVED = -1

# A state, one of several states, or a likelihood for each state; all in the model's own names.
Finding = str | list[str] | dict[str, float]
Evidence = dict[str, Finding]

# The texts that pandas reads as a missing value, and those that stand for Python's None.
_READ_AS_NAN = frozenset(
    ["#N/A", "#NA", "<NA>", "N/A", "n/a", "NA", "NULL", "null", "NaN", "nan", "None"]
)
_READ_AS_NONE = frozenset(["None", "null", "Null", "NULL", "~"])
_STATES_SHOWN = 12


@dataclass(frozen=True, slots=True)
class Findings:
    """Resolved evidence.

    Parameters
    ----------
    observed
        For each variable, its observed state or `UNOBSERVED`.
    likelihoods
        For each variable with soft evidence, the log10 weight of each state. "One of these states"
        is a weight of 0 for those and ``-inf`` for the others. `Likelihoods.of` gives them as flat
        arrays, at no cost if they come from `resolve_evidence`.
    """

    observed: Ints
    likelihoods: Mapping[int, Floats] = field(default_factory=dict)

    def variables(self) -> list[int]:
        """Those that have a finding of any kind, in model order."""
        return sorted({*(self.observed != UNOBSERVED).nonzero()[0].tolist(), *self.likelihoods})

    def differences(self, other: "Findings") -> Ints:
        """The variables whose findings differ."""
        differ, ours, theirs = self.observed != other.observed, self.likelihoods, other.likelihoods
        for variable in ours.keys() | theirs.keys():
            one, two = ours.get(variable, ()), theirs.get(variable, ())
            if one is not two and not np.array_equal(one, two):
                differ[variable] = True
        return differ.nonzero()[0]


def resolve_evidence(model: Model, evidence: Mapping[Any, Any] | Findings | None) -> Findings:
    """Check a dict or a pandas row against ``model``, and translate its names."""
    observed = np.empty(len(model.sizes), np.int64)
    observed.fill(UNOBSERVED)
    if evidence is None:
        return Findings(observed)
    if type(evidence) is dict and len(observed) <= FEW_VARIABLES:
        exact = model.lookup.exact
        try:
            for name, state in evidence.items():
                position, states = exact.get(name) or _add_exact(model.lookup, name)
                observed[position] = states[state]
            return Findings(observed)
        except (KeyError, TypeError):  # not all exact names of single states
            pass
    if isinstance(evidence, Findings):
        return evidence
    _check_form(evidence)
    with suppress(TypeError, ValueError, OverflowError):
        return _resolved(model, evidence, observed)
    # One finding at a time is slower, but names the fault, or merges findings given twice.
    return _resolved(model, checked_evidence(model, evidence), observed)


def with_changes(model: Model, findings: Findings, changes: Any) -> Findings:
    """New findings, in which those of ``changes`` replace the old. None retracts one."""
    _check_form(changes)
    given = {name: "" if value is None else value for name, value in changes.items()}
    new = resolve_evidence(model, given)
    variables: Any = model.lookup.variables.locate_all(list(given))
    observed, likelihoods = findings.observed.copy(), dict(findings.likelihoods.items())
    observed[variables] = new.observed[variables]
    for variable in variables:
        likelihoods.pop(variable, None)
    # Copies, since a row would keep all those that came with it in memory.
    likelihoods |= {variable: row.copy() for variable, row in new.likelihoods.items()}
    return Findings(observed, likelihoods)


def checked_evidence(model: Model, evidence: Any) -> Evidence:
    """The same evidence in the model's exact names, without the unobserved variables."""
    _check_form(evidence)
    checked: Evidence = {}
    for name, value in evidence.items():
        add_finding(checked, model, name, value)
    return checked


def add_finding(evidence: Evidence, model: Model, name: Any, value: Any) -> None:
    """Check one finding and put it in ``evidence``, unless it says that nothing was observed."""
    variable = find_variable(model, name)
    if variable is None:
        nearest = model.lookup.variables.suggestion(str(name))
        raise InputError(f"There is no variable {name!r}.{nearest}")
    finding = checked_finding(model, variable, value)
    if finding is not None and evidence.setdefault(variable, finding) != finding:
        raise InputError(f"{variable!r} is given twice: as {evidence[variable]!r} and {finding!r}.")


def find_variable(model: Model, name: Any) -> str | None:
    """The exact name of the variable that ``name`` stands for, if any."""
    return model.lookup.variables.match(name)


def find_state(model: Model, variable: str, value: Any) -> str | None:
    """The exact name of the state that ``value`` names or, as a measured value, lies in, if any."""
    states = _states_of(model, variable)
    state = _located(variable, states.locate, value)
    return None if state is None else states.names.names[state]


def checked_finding(model: Model, variable: str, value: Any) -> Finding | None:
    """``value`` in the exact names of the variable's states; None if it is unobserved."""
    states = _states_of(model, variable)
    names = states.names.names
    if isinstance(value, Mapping):
        return _checked_likelihoods(variable, states, value)
    if isinstance(value, tuple) and str(value) in states.names.positions:  # a state from pgmpy
        return str(value)
    if isinstance(value, list | tuple | Set) or getattr(value, "ndim", 0) == 1:
        read = _listed_states if isinstance(value, Set) else _allowed_states
        allowed = [names[state] for state in read(variable, states, *value)]
        return allowed if len(allowed) > 1 else allowed[0]
    state = _observed_state(variable, states, value)
    return None if state == UNOBSERVED else names[state]


def listed_states(model: Model, variable: str, values: Iterable[Any]) -> list[int]:
    """The positions of the states that ``values`` name, for a list that is never one of weights."""
    return _listed_states(variable, _states_of(model, variable), *values)


def _check_form(evidence: Any) -> None:
    if not hasattr(evidence, "items") or getattr(evidence, "ndim", 1) != 1:
        kind = type(evidence).__name__
        raise InputError(f"Evidence must be a dict or one pandas row, not a {kind}.")


def _states_of(model: Model, variable: str) -> StateLookup:
    return model.lookup.states(model.lookup.variables.positions[variable])


def _add_exact(lookup: Lookup, variable: str) -> tuple[int, Mapping[str, int]]:
    """Raises KeyError unless the name is exact."""
    position = lookup.variables.positions[variable]
    entry = lookup.exact[variable] = position, lookup.states(position).names.positions
    return entry


def _resolved(model: Model, evidence: Any, observed: Ints) -> Findings:
    """All findings of one form at a time. Its errors do not say which finding is at fault."""
    if isinstance(evidence, dict):
        names, values = list(evidence), list(evidence.values())
    else:
        names, values = ([pair[side] for pair in evidence.items()] for side in (0, 1))
    positions: Any = model.lookup.variables.locate_all(names)
    variables = np.array(positions, np.int64)  # a TypeError for an unknown name
    if np.bincount(variables).max(initial=0) > 1:
        raise ValueError("A variable is given twice.")
    states = model.lookup.states_of_all(positions)
    forms = {kind: _form(kind) for kind in set(map(type, values))}
    parts = []
    for form in dict.fromkeys(sorted(forms.values(), key=lambda form: form.__name__)):
        if len(forms) == 1:
            parts.append(form(model, variables, states, values, observed))
        else:
            own = [forms[type(value)] is form for value in values]
            chosen = list(compress(states, own)), list(compress(values, own))
            parts.append(form(model, variables[own], *chosen, observed))
    soft = [part for part in parts if part]
    if not soft:
        return Findings(observed)
    variables = np.concatenate([part.variables for part in soft])
    weights = np.concatenate([part.weights for part in soft])
    return Findings(observed, Likelihoods(variables, _starts(model, variables), weights))


def _form(kind: type) -> Callable[..., Likelihoods | None]:
    if issubclass(kind, Mapping):
        return _resolve_likelihoods
    return _resolve_lists if issubclass(kind, list | tuple | Set | np.ndarray) else _resolve_states


def _resolve_states(
    model: Model, variables: Ints, states: list[StateLookup], values: list[Any], observed: Ints
) -> None:
    observed[variables] = list(map(_remembering(_observed_state), states, values))


def _resolve_lists(
    model: Model, variables: Ints, states: list[StateLookup], values: list[Any], observed: Ints
) -> Likelihoods:
    allowed_states = _remembering(_allowed_states)
    allowed = [allowed_states(own, *value) for own, value in zip(states, values, strict=True)]
    counts = np.fromiter(map(len, allowed), np.int64)
    listed = np.fromiter(chain.from_iterable(allowed), np.int64)
    several = counts > 1
    observed[variables[~several]] = listed[(~several).repeat(counts)]
    start = _starts(model, variables[several])
    weights = np.full(start[-1], -np.inf)
    weights[start[:-1].repeat(counts[several]) + listed[several.repeat(counts)]] = 0.0
    return Likelihoods(variables[several], start, weights)


def _resolve_likelihoods(
    model: Model, variables: Ints, states: list[StateLookup], values: list[Any], observed: Ints
) -> Likelihoods:
    weighted_states = _remembering(_weighted_states)
    orders = [weighted_states(own, *value) for own, value in zip(states, values, strict=True)]
    given = np.array([weight for value in values for weight in value.values()])
    if given.dtype.kind not in "biuf" or given.ndim != 1:
        given = np.array([float(weight) for value in values for weight in value.values()])
    start = _starts(model, variables)
    places = start[:-1].repeat(np.diff(start)) + np.fromiter(chain.from_iterable(orders), np.int64)
    weights = np.empty(start[-1])
    weights[places] = given
    largest = np.maximum.reduceat(weights, start[:-1])
    if not (weights.min() >= 0 and largest.min() > 0 and largest.max() < np.inf):
        raise ValueError("A likelihood is out of range.")
    with np.errstate(divide="ignore"):
        return Likelihoods(variables, start, np.log10(weights))


def _starts(model: Model, variables: Ints) -> Ints:
    return np.concatenate([[0], model.sizes[variables].cumsum()])


def _remembering(read: Callable[..., _Answer]) -> Callable[..., _Answer]:
    """``read`` for an unnamed variable, run once for findings that are alike. True is not 1."""
    return lru_cache(maxsize=1024, typed=True)(partial(read, ""))


def _located(variable: str, locate: Callable[[Any], int | None], value: Any) -> int | None:
    try:
        return locate(value)
    except InputError as error:
        raise InputError(f"For {variable!r}, {error.reason}") from None


def _observed_state(variable: str, states: StateLookup, value: Any) -> int:
    if (state := _located(variable, states.locate, value)) is not None:
        return state
    if value is None or is_nan(value):
        _check_really_missing(variable, states, value)
    elif not isinstance(value, str) or folded(value):
        raise _no_state(variable, states, value, _about_measured_values(states, value))
    return UNOBSERVED


def _about_measured_values(states: StateLookup, value: Any) -> str:
    measured = read_measured(value) if isinstance(value, str) else None
    takes_numbers = states.intervals is not None or states.names.has_numbers()
    if not (takes_numbers and measured and measured.unit) or same_unit(measured.unit, states.unit):
        return " It also takes a measured value, as a number." if states.intervals else ""
    if states.unit:
        return f" Its unit is {states.unit!r}, not {measured.unit!r}, and no value is converted."
    return f" The model gives it no unit. If that is {measured.unit!r}, give the number alone."


def _named_state(variable: str, states: StateLookup, value: Any) -> int:
    state = _located(variable, states.names.locate, value)
    if state is None:
        hint = " A measured value must stand alone, as one number." if states.intervals else ""
        raise _no_state(variable, states, value, hint)
    return state


def _allowed_states(variable: str, states: StateLookup, *values: Any) -> list[int]:
    if could_be_weights(states.names, values):
        raise weights_error(variable, states.names, values)
    return _listed_states(variable, states, *values)


def _listed_states(variable: str, states: StateLookup, *values: Any) -> list[int]:
    if not values:
        raise InputError(f"The list of states for {variable!r} is empty.")
    return sorted({_named_state(variable, states, value) for value in values})


def _weighted_states(variable: str, states: StateLookup, *labels: Any) -> list[int]:
    """The state of each label of some likelihoods, which must name every state once."""
    names = states.names.names
    order: dict[int, None] = {}
    for label in labels:
        state = _named_state(variable, states, label)
        if state in order:
            raise InputError(f"The likelihoods of {variable!r} give {names[state]!r} twice.")
        order[state] = None
    if len(order) < len(names):
        missing = next(state for state in range(len(names)) if state not in order)
        raise InputError(
            f"The likelihoods of {variable!r} leave out {names[missing]!r}. "
            "Give one for every state; 0 rules a state out."
        )
    return list(order)


def _no_state(variable: str, states: StateLookup, value: Any, hint: str) -> InputError:
    names = states.names.names
    listed = ", ".join(map(repr, names[:_STATES_SHOWN])) + ", ..." * (len(names) > _STATES_SHOWN)
    if hasattr(value, "closed"):  # an interval of pandas
        value = str(value)
    shown = repr(value[:80]) if isinstance(value, str) else reprlib.repr(value)
    nearest = states.names.suggestion(value[:80]) if isinstance(value, str) else ""
    return InputError(f"{variable!r} has no state {shown}.{nearest} Its states are {listed}.{hint}")


def _check_really_missing(variable: str, states: StateLookup, value: Any) -> None:
    lookalikes = _READ_AS_NONE if value is None else _READ_AS_NAN
    names = states.names.positions.keys() & lookalikes
    if value is not None and states.names.labels:
        names |= lookalikes.intersection(states.names.labels.values())
    if names:
        raise InputError(
            f"For {variable!r}, {value} could mean unobserved or the state {min(names)!r}. Give "
            "the state as text, or '' for unobserved. In pandas, read with keep_default_na=False."
        )


def _checked_likelihoods(
    variable: str, states: StateLookup, given: Mapping[Any, Any]
) -> dict[str, float]:
    names = states.names.names
    weights = {}
    for state, weight in zip(
        _weighted_states(variable, states, *given), given.values(), strict=True
    ):
        try:
            weights[state] = float(weight)
        except (TypeError, ValueError, OverflowError):
            weights[state] = math.nan
        if not 0 <= weights[state] < math.inf:
            raise InputError(
                f"The likelihood of {variable!r} = {names[state]!r} is {reprlib.repr(weight)}. "
                "It must be a finite number, 0 or more."
            )
    if not any(weights.values()):
        raise InputError(f"The likelihoods of {variable!r} are all 0.")
    return {name: weights[state] for state, name in enumerate(names)}
