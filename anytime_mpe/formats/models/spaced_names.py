"""Lists of names between spaces, in files whose writers left spaces inside the names too."""

from collections.abc import Iterable

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_SCOPE

_MOST_WORDS = 8 * MAX_SCOPE


class SpacedNames:
    """Joins the words of a list into the declared names."""

    def __init__(self, names: Iterable[str]) -> None:
        listed = list(names)
        self._plain = set(listed) if " ".join(listed).split(None, len(listed)) == listed else None
        self._by_words: dict[tuple[str, ...], list[str]] = {}
        for name in listed if self._plain is None else ():
            self._by_words.setdefault(tuple(name.split(None, _MOST_WORDS)), []).append(name)
        self._lengths = sorted({len(words) for words in self._by_words} - {0})

    def spelled(self, words: list[str], line: int) -> list[str] | None:
        """The one list of names that ``words`` spell, if there is any."""
        if self._plain is not None:
            return words if self._plain.issuperset(words) else None
        if len(words) > _MOST_WORDS:
            return None
        readings: list[list[list[str]]] = [[[]], *([] for _ in words)]  # of each beginning
        for end in range(1, len(words) + 1):
            for length in self._lengths:
                if length <= end and readings[end - length]:
                    for name in self._by_words.get(tuple(words[end - length : end]), [])[:2]:
                        readings[end] += [[*names, name] for names in readings[end - length]]
            del readings[end][2:]
        if len(readings[-1]) > 1:
            first, second = readings[-1]
            reason = f"The parents could be {first} or {second}. Rename the nodes without spaces."
            raise InputError(reason, line=line)
        return readings[-1][0] if readings[-1] else None
