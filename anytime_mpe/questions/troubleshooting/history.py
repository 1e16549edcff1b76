"""A history as users give it: findings as dicts, and repairs and skipped steps as text."""

import json
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Self

import msgspec

from anytime_mpe.formats.config_files import located, read_json
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, checked_evidence, find_variable
from anytime_mpe.model.model import Model

HISTORY_VERSION, MOST_EVENTS, MOST_BYTES = 1, 2000, 2**24
TEST, REPAIR, STOP = "test", "repair", "stop"
_SKIPS = {"skip": None, "skip-test": TEST, "skip-repair": REPAIR}

History = Iterable[Mapping[Any, Any] | str] | Mapping[Any, Any]
Event = Evidence | str


class Repair(str):
    """In a history: this fault was repaired. It is the text ``repair NAME``, which does as well.

    Examples
    --------
    >>> mpe.Repair("Filter")
    'repair Filter'
    """

    def __new__(cls, variable: str) -> Self:
        return super().__new__(cls, f"{REPAIR} {variable}")

    def __getnewargs__(self) -> tuple[str]:
        return (self.variable,)

    @property
    def variable(self) -> str:
        return self.partition(" ")[2]


class Skip(str):
    """In a history: this variable can't be tested or repaired, so don't advise it again.

    It is the text ``skip NAME``. With an ``action`` of ``"test"`` or ``"repair"`` it rules out only
    that, and is ``skip-test NAME`` or ``skip-repair NAME``.
    """

    def __new__(cls, variable: str, action: str | None = None) -> Self:
        if action not in _SKIPS.values():
            raise InputError(f"The action to skip must be 'test' or 'repair', not {action!r}.")
        return super().__new__(cls, f"skip-{action} {variable}" if action else f"skip {variable}")

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.variable, self.action

    @property
    def variable(self) -> str:
        return self.partition(" ")[2]

    @property
    def action(self) -> str | None:
        return _SKIPS[self.partition(" ")[0]]


def checked_history(model: Model, history: Any) -> list[Event]:
    """In the model's exact names. A single dict is a history of one event."""
    if hasattr(history, "items"):
        history = [history]
    if isinstance(history, str | bytes) or not isinstance(history, Iterable):
        raise InputError(f"A history must be a list of findings and repairs, not {history!r}.")
    events = []
    for number, event in enumerate(history, 1):
        if number > MOST_EVENTS:
            raise InputError(f"A history may have at most {MOST_EVENTS:,} events.")
        try:
            events.append(checked_event(model, event))
        except InputError as error:
            raise InputError(f"In event {number} of the history: {error.reason}") from None
    return events


def is_step(text: str) -> bool:
    """Whether it begins as a `Repair` or a `Skip` does."""
    return text.strip().partition(" ")[0].lower() in (REPAIR, *_SKIPS)


def checked_event(model: Model, event: Any) -> Event:
    if hasattr(event, "items"):
        return checked_evidence(model, event)
    if not isinstance(event, str) or not is_step(event):
        raise InputError(f"{event!r} is not findings, 'repair NAME' or 'skip NAME'.")
    verb, _, name = event.strip().partition(" ")
    if (variable := find_variable(model, name)) is None:
        raise InputError(f"There is no variable {name!r}.{model.lookup.variables.suggestion(name)}")
    return Repair(variable) if verb.lower() == REPAIR else Skip(variable, _SKIPS[verb.lower()])


class _HistoryFile(msgspec.Struct):
    history: list[Any]
    version: int = HISTORY_VERSION


def load_history(path: str | PathLike[str], model: Model) -> list[Event]:
    saved = read_json(path, _HistoryFile, "a history", "troubleshoot", HISTORY_VERSION, MOST_BYTES)
    with located(path, None):
        return checked_history(model, saved.history)


def history_text(events: Iterable[Event]) -> str:
    """What `load_history` reads, with a line for each event."""
    lines = ",\n".join(f"  {json.dumps(event, ensure_ascii=False)}" for event in events)
    return f'{{"version": {HISTORY_VERSION}, "history": [\n{lines}\n]}}\n'
