"""A filter's state as a file: JSON, in which arrays are little-endian doubles in base64.

A belief is laid out as `kernels.filtering.step` says, with the clusters in the order listed.
"""

import hashlib
from collections import deque
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from anytime_mpe.filtering.ladder import Ladder
from anytime_mpe.filtering.level import Checkpoint, Level, TimeStep
from anytime_mpe.filtering.slices import TwoSlices
from anytime_mpe.formats.atomic import replacing
from anytime_mpe.formats.config_files import read_json
from anytime_mpe.formats.source import FilePath
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.limits import MAX_FILE_BYTES

STATE_VERSION = 1


class _SavedLevel(msgspec.Struct):
    clusters: list[tuple[int, ...]]
    is_whole: bool
    log10_evidence: float
    before: bytes
    now: bytes
    best: tuple[bytes, float] | None
    checkpoints: list[tuple[int, bytes, float, bool]]


class _SavedStep(msgspec.Struct, array_like=True):
    observed: list[int]
    likelihoods: list[tuple[int, bytes]]
    do: list[tuple[int, int]]


class _SavedState(msgspec.Struct):
    version: int
    model: str
    steps: int
    is_possible: bool
    levels: list[_SavedLevel]
    history: list[_SavedStep]
    note: Any
    checksum: str = ""


def save_state(
    path: FilePath, ladder: Ladder, history: Iterable[TimeStep], is_possible: bool, note: Any
) -> None:
    """Every level must have taken every step."""
    steps = [
        _SavedStep(
            f.observed.tolist(),
            [(at, _bytes(row)) for at, row in f.likelihoods.items()],
            [*(do or {}).items()],
        )
        for _, f, do in history
    ]
    model, levels = _digest(ladder.levels[0].arena.slices), list(map(_saved, ladder.levels))
    try:
        note = msgspec.json.decode(msgspec.json.encode(note))  # as the checksum will see it
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"The note must be data that JSON can hold: {error}.") from None
    state = _SavedState(STATE_VERSION, model, ladder.steps, is_possible, levels, steps, note)
    state.checksum = _checksum(state)
    try:
        with replacing(path) as draft:
            draft.write_bytes(msgspec.json.encode(state))
    except OSError as error:
        raise InputError(f"The file can't be written: {error.strerror}.", path) from None


def load_state(path: FilePath, ladder: Ladder, history: deque[TimeStep]) -> tuple[bool, Any]:
    """Fill a new ladder and history. Return whether the findings are possible, and the note."""
    kind = "a filter's state"
    state = read_json(path, _SavedState, kind, "filter", STATE_VERSION, MAX_FILE_BYTES)
    if state.model != _digest(ladder.levels[0].arena.slices):
        raise InputError("This state was saved for another model.", path)
    try:
        _require(state.checksum == _checksum(state) and len(state.history) <= state.steps < 2**62)
        _restore_ladder(ladder, state)
        slices, first = ladder.levels[0].arena.slices, state.steps - len(state.history)
        history.extend(_step(slices, *numbered) for numbered in enumerate(state.history, first))
    except (ValueError, LookupError, OverflowError):
        raise InputError("This state is damaged, or was edited.", path) from None
    return state.is_possible, state.note


def _require(condition: Any) -> None:
    """Whoever edits a state can mend its checksum, and the kernels check no index."""
    if not condition:
        raise ValueError


def _restore_ladder(ladder: Ladder, state: _SavedState) -> None:
    ladder.steps = state.steps
    for place, level in enumerate(ladder.levels):
        nearest_first = state.levels[place:] + state.levels[::-1]
        if alike := [one for one in nearest_first if one.clusters == [*level.clustering.clusters]]:
            _restore(level, alike[0], state.steps)
        else:  # it was saved with other options
            best = state.levels[-1]
            posteriors = _floats(best.now)[: level.arena.width]
            _require(len(posteriors) == level.arena.width)
            level.restart(Checkpoint(state.steps, posteriors, best.log10_evidence))
            level.before[: len(posteriors)] = _floats(best.before)[: len(posteriors)]


def _step(slices: TwoSlices, number: int, saved: _SavedStep) -> TimeStep:
    sizes, observed = slices.model.sizes, np.array(saved.observed, np.int64)
    soft = {at: _floats(row) for at, row in saved.likelihoods}
    _require(observed.shape == sizes.shape and ((observed >= -1) & (observed < sizes)).all())
    _require(all(at >= 0 and len(row) == sizes[at] for at, row in soft.items()))
    tables = slices.tables(number)
    _require(all(at in tables and 0 <= state < sizes[at] for at, state in saved.do))
    return TimeStep(number, Findings(observed, soft), dict(saved.do) or None)


def _saved(level: Level) -> _SavedLevel:
    return _SavedLevel(
        list(level.clustering.clusters),
        level.is_whole,
        level.log10_evidence,
        _bytes(level.before),
        _bytes(level.now),
        None if level.best is None else (_bytes(level.best), level.log10_best),
        [(steps, _bytes(state), *rest) for steps, state, *rest in level.checkpoints],  # type: ignore[misc]
    )


def _restore(level: Level, saved: _SavedLevel, steps: int) -> None:
    level.steps, level.log10_evidence, level.is_whole = steps, saved.log10_evidence, saved.is_whole
    level.is_exact &= saved.is_whole
    level.before[:], level.now[:] = _floats(saved.before), _floats(saved.now)
    if saved.best is None or level.best is None:
        level.best = None
    else:
        level.best[:], level.log10_best = _floats(saved.best[0]), saved.best[1]
    for number, state, scale, has_maxima in saved.checkpoints:
        _require(len(state) == 8 * (len(level.now) if has_maxima else level.arena.width))
        level.checkpoints.append(Checkpoint(number, _floats(state), scale, has_maxima))


def _digest(slices: TwoSlices) -> str:
    """Of the tables and the names."""
    names = [slices.digest, slices.model.variables, slices.model.all_states]
    return hashlib.sha256(msgspec.json.encode(names)).hexdigest()


def _checksum(state: _SavedState) -> str:
    content = msgspec.structs.replace(state, checksum="")
    return hashlib.sha256(msgspec.msgpack.encode(content)).hexdigest()


def _bytes(array: Floats) -> bytes:
    return array.astype("<f8").tobytes()


def _floats(data: bytes) -> Floats:
    values = np.frombuffer(data, "<f8").astype(np.float64)
    _require((values < np.inf).all())
    return values
