"""The roles that only troubleshooting uses: the goal, and each fault's repair."""

from collections.abc import Mapping
from typing import Any

import msgspec

from anytime_mpe.formats.config_files import converted
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import checked_evidence, listed_states
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import strict_json
from anytime_mpe.model.validation import check_number

MOST_COST = 1e15
Goal = Mapping[int, tuple[int, ...]]  # by variable, the states that count as mended


class Remedy(msgspec.Struct, frozen=True):
    """A repair that could be done. Without a ``state``, it leaves the fault's normal one."""

    cost: float
    success: float = 1.0
    state: Any = None

    def of_fault(self, model: Model, fault: int) -> "Remedy":
        """The same, with the state as a position."""
        if self.state is None:
            return self
        (state,) = listed_states(model, model.name_at(fault), [self.state])
        return Remedy(self.cost, self.success, state)


def checked_remedy(pattern: str, given: Any) -> Remedy:
    name = f"the repair of {pattern!r}"
    if not isinstance(given, Mapping):
        return Remedy(check_number(f"The cost of {name}", given, 0, MOST_COST))
    try:
        remedy = converted(strict_json(given), Remedy)
    except msgspec.ValidationError as error:
        raise InputError(f"In {name}: {str(error).replace('`$.', '`')}.") from None
    check_number(f"The cost of {name}", remedy.cost, 0, MOST_COST)
    if not check_number(f"The success of {name}", remedy.success, 0, 1):
        raise InputError(f"The success of {name} must be more than 0.")
    return remedy


def checked_goal(model: Model, given: Any) -> Goal:
    if not isinstance(given, Mapping) or not (named := checked_evidence(model, given)):
        raise InputError(f"goal must map variables to the states that mean mended, not {given!r}.")
    goal = {}
    for name, states in named.items():
        if isinstance(states, dict):
            raise InputError(f"The goal for {name!r} must be a state or a list of states.")
        listed = listed_states(model, name, [states] if isinstance(states, str) else states)
        goal[model.index(name)] = tuple(listed)
    return goal
