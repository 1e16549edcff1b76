"""Writing models as BIF or UAI."""

import lzma
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from isal import igzip

from anytime_mpe.formats.atomic import replacing
from anytime_mpe.formats.models.bif_properties import VERSION_LINE, MarkLines, intervals_line
from anytime_mpe.formats.source import FilePath, format_suffix
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.model import Model
from anytime_mpe.model.tables import check_row_sums

_BARE_NAME = re.compile(r"[\w.+-]+", re.ASCII)
_EXPANDED = (
    "The noisy nodes' parameters are left out, and their full tables are written instead. "
    "Keep the original, which is far smaller: this file may be too large to load."
)


def save(model: Model, path: FilePath, overwrite: bool = False) -> None:
    """Write ``model`` as ``.bif`` or ``.uai``, compressed if the name ends in ``.gz`` or ``.xz``.

    Every number reads back exactly. BIF keeps names, intervals and marks, but holds only Bayesian
    networks whose rows sum to 1. UAI holds only numbers, and a warning says what it leaves out.
    The file appears whole or not at all. Noisy nodes are written as full tables.
    """
    if loss := write_model(model, path, overwrite):
        warnings.warn(loss, stacklevel=2)


def write_model(model: Model, path: FilePath, overwrite: bool) -> str:
    """As `save`, but it returns the warning's text, which is empty if nothing is left out."""
    writers = {".bif": _bif_lines, ".uai": _uai_lines}
    if format_suffix(path) not in writers:
        raise InputError("A model is saved as .bif or .uai, with or without .gz or .xz.", path)
    if not model.fits_in_full:
        reason = "BIF and UAI hold only full tables, and those of this model's noisy nodes"
        raise InputError(f"{reason} are past the limit of {MAX_ENTRIES:,} entries.", path)
    if os.path.lexists(path) and not overwrite:
        raise InputError("The file exists. Pass overwrite=True to replace it.", path)
    opener: Any = {".gz": igzip.open, ".xz": lzma.open}.get(Path(path).suffix.lower(), open)
    try:
        with replacing(path) as draft, opener(draft, "wt", encoding="utf-8", newline="\n") as file:
            file.writelines(line + "\n" for line in writers[format_suffix(path)](model))
    except OSError as error:
        raise InputError(f"The file can't be written: {error.strerror}.", path) from None
    losses = _left_out_of_uai(model) if format_suffix(path) == ".uai" else ""
    return f"{losses} {_EXPANDED * model.is_compact}".strip()


def _left_out_of_uai(model: Model) -> str:
    marks = model.marks
    kinds = {
        "names": _is_named(model),
        "intervals": model.intervals,
        "display names": marks.labels or marks.state_labels,
        "units": marks.units,
        "levels": marks.levels,
        "diagnostic roles": marks.faults or marks.observable or marks.mandatory or marks.unranked,
        "default states": marks.defaults,
        "costs": marks.costs,
    }
    if not (lost := [kind for kind, present in kinds.items() if present]):
        return ""
    listed = " and ".join(filter(None, (", ".join(lost[:-1]), lost[-1])))
    advice = " Save the model as .bif to keep them." * model.directed
    return (
        f"UAI leaves out the model's {listed}. "
        f"Variables and states are numbered from 0, in order.{advice}"
    )


def _is_named(model: Model) -> bool:
    def are_numerals(names: Iterable[str]) -> bool:
        return all(name == str(position) for position, name in enumerate(names))

    state_lists = map(model.states_at, range(len(model.sizes)))
    return not (are_numerals(model.variables) and all(map(are_numerals, state_lists)))


def _spaced(numbers: Iterable[float]) -> str:
    return " ".join(map(repr, numbers))


def _uai_lines(model: Model) -> Iterator[str]:
    yield "BAYES" if model.directed else "MARKOV"
    yield str(len(model.sizes))
    yield _spaced(model.sizes.tolist())
    yield str(model.table_count)
    for number in range(model.table_count):
        scope = model.scope(number).tolist()
        yield _spaced([len(scope), *scope])
    for number in range(model.table_count):
        table = model.table(number)[1].ravel()
        yield f"\n{len(table)}"
        for start in range(0, len(table), 1024):
            yield _spaced(table[start : start + 1024].tolist())


def _bif_name(name: str) -> str:
    if _BARE_NAME.fullmatch(name):
        return name
    if not name or re.search("[\r\n\ud800-\udfff]", name):
        raise InputError(f"BIF can't hold the name {name!r}.")
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _bif_lines(model: Model) -> Iterator[str]:
    if not model.directed or not model.variables:
        raise InputError("BIF holds only Bayesian networks. Save this model as .uai.")
    states = {name: model.states(name) for name in model.variables}
    labels = {name: list(map(_bif_name, listed)) for name, listed in states.items()}
    mark_lines = MarkLines(model.marks)
    yield "network unknown {"
    if model.marks:
        yield VERSION_LINE
    yield "}"
    for name, listed in labels.items():
        yield f"variable {_bif_name(name)} {{"
        yield f"  type discrete [ {len(listed)} ] {{ {', '.join(listed)} }};"
        if name in model.intervals:
            yield intervals_line(model.intervals[name])
        yield from mark_lines.of(name, states[name])
        yield "}"
    for number in range(model.table_count):
        scope, table = model.table(number)
        *parents, child = map(model.name_at, scope.tolist())
        try:
            check_row_sums(child, parents, table, states)
        except InputError as error:
            raise InputError(f"{error.reason} BIF can't hold that; save it as .uai.") from None
        given = " | " * bool(parents) + ", ".join(map(_bif_name, parents))
        yield f"probability ( {_bif_name(child)}{given} ) {{"
        rows = table.reshape(-1, table.shape[-1])
        for condition, row in zip(product(*map(labels.__getitem__, parents)), rows, strict=True):
            label = f"({', '.join(condition)})" if parents else "table"
            yield f"  {label} {', '.join(map(repr, row.tolist()))};"
        yield "}"
