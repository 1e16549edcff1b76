"""What a model's file says about its variables beside the numbers."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any


@dataclass(frozen=True, slots=True)
class Marks:
    """Display names and diagnostic roles, by variable's name. They change no probability.

    Parameters
    ----------
    labels, state_labels
        The display names of variables, and of their states by name, where the file has any.
    faults
        Each fault with its faulty states, which are none if the file marks none.
    observable, costs
        The variables that can be tested, and what a test costs.
    defaults
        The state in which a test is found at the start of a diagnosis, until another is given.
    mandatory
        The tests that must have a finding before any other is ranked.
    unranked
        The tests that may be observed, but are never suggested. In GeNIe's files, those are the
        observations without ``ranked="true"``. No fault is among them: SMILE has that flag for
        observations alone, and real files give it to no target.
    units
        The unit in which a variable is measured, where the file declares one.
    levels
        The number that each state of a variable stands for, as in Netica's case files.
    plate
        In a network that is declared dynamic, the variables that repeat. For ``Rain``, the model
        has ``Rain_0`` in the first time slice and ``Rain_1`` in the second.
    """

    labels: Mapping[str, str] = field(default_factory=dict)
    state_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    faults: Mapping[str, Sequence[str]] = field(default_factory=dict)
    observable: Sequence[str] = ()
    costs: Mapping[str, float] = field(default_factory=dict)
    defaults: Mapping[str, str] = field(default_factory=dict)
    mandatory: Sequence[str] = ()
    unranked: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    levels: Mapping[str, Sequence[float]] = field(default_factory=dict)
    plate: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any(getattr(self, one.name) for one in fields(self))

    def label(self, variable: str) -> str:
        """The variable's display name, or else its name."""
        return self.labels.get(variable, variable)

    def state_label(self, variable: str, state: str) -> str:
        """The state's display name, or else its name."""
        labels = self.state_labels.get(variable)
        return labels.get(state, state) if labels else state

    def copied(self, originals: Mapping[str, str]) -> "Marks":
        """Marks for other variables: each has those of its original. There is no plate."""
        copies: dict[str, Any] = {}
        for part in fields(self):
            marked = getattr(self, part.name)
            if isinstance(marked, Mapping):
                copies[part.name] = {
                    n: marked[old] for n, old in originals.items() if old in marked
                }
            elif part.name != "plate":
                listed = set(marked)
                copies[part.name] = [name for name, old in originals.items() if old in listed]
        return Marks(**copies)

    @property
    def nbytes(self) -> int:
        mappings = [self.labels, self.units, *self.state_labels.values()]
        texts = sum(sys.getsizeof(text) + 64 for mapping in mappings for text in mapping.values())
        roles = self.faults, self.observable, self.defaults, self.mandatory, self.unranked
        levels = sum(256 + 32 * len(numbers) for numbers in self.levels.values())
        return texts + levels + 256 * sum(map(len, (self.state_labels, self.costs, *roles)))


NO_MARKS = Marks()
