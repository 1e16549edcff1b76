"""Choosing variables or columns by name or pattern."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from anytime_mpe.jit import Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import Names, folded


def select_variables(model: Model, wanted: str | Iterable[str]) -> list[int]:
    """The positions of the variables that `select_names` finds, of which there must be one."""
    if positions := select_names(model.lookup.variables, wanted, "variable"):
        return positions
    raise InputError("Name at least one variable.")


def check_shown(model: Model, shown: Ints, over: Ints | None) -> None:
    """An answer has states only for ``over``, if that is given."""
    if over is not None and (summed := set(shown.tolist()).difference(over.tolist())):
        raise InputError(
            f"{model.name_at(min(summed))!r} is summed out, so it has no state to show."
        )


def select_names(names: Names, wanted: str | Iterable[str], kind: str | None) -> list[int]:
    """The positions of the names, in the order asked for.

    Each item is a name; failing that, a comma-separated list of names and patterns like ``a_*``.
    A display name serves where no name does, and a tuple is the name that it prints as.
    One that matches nothing is an error about a ``kind`` of name, unless that is None.
    """
    positions: list[int] = []
    is_one = isinstance(wanted, str) or (isinstance(wanted, tuple) and names.match(wanted))
    for given in [wanted] if is_one else wanted:
        item = (isinstance(given, tuple) and names.match(given)) or str(given)
        parts = [item] if isinstance(given, tuple) or _is_whole(names, item) else item.split(",")
        for part in filter(str.strip, parts):
            if not (found := _matching(names, part)) and kind:
                raise InputError(f"No {kind} matches {part.strip()!r}.{names.suggestion(part)}")
            positions += found
    return list(dict.fromkeys(positions))


def _is_whole(names: Names, item: str) -> bool:
    if "," not in item or _named(names, item):
        return True
    is_list = all(_named(names, part) for part in item.split(","))
    return not is_list and names.locate_label(item) is not None


def _named(names: Names, word: str) -> list[int]:
    for name in (word, word.strip()):
        if (position := names.positions.get(name)) is not None:
            return [position]
    text = folded(word)
    return [at for at, name in enumerate(map(folded, names.names)) if name == text]


def _matching(names: Names, word: str) -> list[int]:
    if named := _named(names, word):
        return named
    if (labelled := names.locate_label(word)) is not None:
        return [labelled]
    pattern = folded(word)
    return [at for at, name in enumerate(map(folded, names.names)) if fnmatchcase(name, pattern)]
