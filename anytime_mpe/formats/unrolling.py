"""Unrolls a dynamic network, which is given as its first two slices."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from anytime_mpe.formats.allowance import (
    TooLargeError,
    check_model_bytes,
    check_parts,
    least_model_bytes,
)
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyTable
from anytime_mpe.model.validation import check_count

Family = tuple[list[str], Floats | NoisyTable]  # the scope, with the child last, and its table
Pairs = Mapping[str, tuple[str, str]]  # each repeated variable's names in the two slices

# How names end in the first slice, the second and a third: ours, and then pyAgrum's two ways.
_ENDINGS = (("_0", "_1", "_2"), ("[0]", "[1]", "[2]"), ("_0", "_t", "_2"), ("0", "t", "2"))


def unroll(two_slices: Model, steps: int) -> Model:
    """A Bayesian network over ``steps`` time steps, in which ``Rain`` is ``Rain_0`` and so on.

    In ``two_slices``, ``Rain_0`` has the table of the first step, and ``Rain_1`` that of each later
    one. There, a parent that ends in ``_0`` is from the step before. Other variables occur once.
    pyAgrum's names, ``Rain0`` and ``Raint`` or ``Rain[0]`` and ``Rain[1]``, are understood too.
    """
    return unroll_pairs(two_slices, pairs_of(two_slices), steps)


def pairs_of(model: Model) -> Pairs:
    """The variables that are in both slices: as declared, or else as their names show."""
    if not (isinstance(model, Model) and model.directed):
        raise InputError("Only a Bayesian network, as from Model.bayesian, can be dynamic.")
    if model.marks.plate:
        return {stem: (f"{stem}_0", f"{stem}_1") for stem in model.marks.plate}
    names = dict.fromkeys(model.variables)
    for early, later, third in _ENDINGS:
        stems = [name.removesuffix(early) for name in names if name.endswith(early)]
        pairs = {s: (s + early, s + later) for s in stems if s and s + later in names}
        timed = {name for pair in pairs.values() for name in pair}
        for name in names.keys() & {stem + third for stem in pairs}:
            raise InputError(f"{name!r} is in a third slice. Give only the first two.")
        for name in names:
            is_single = name.endswith((early, later)) and name not in timed
            if is_single and timed.intersection(model.parents(name)):
                raise InputError(f"{name!r} is in one slice only. Give it a table in both.")
        if pairs:
            return pairs
    raise InputError(
        "This is not a dynamic network. No variable is in both slices, as 'Rain_0' and 'Rain_1' "
        "would be."
    )


def has_two_slices(model: Model) -> bool:
    try:
        return bool(pairs_of(model))
    except InputError:
        return False


def unroll_pairs(model: Model, pairs: Pairs, steps: int | None) -> Model:
    """To a variable that occurs once, the second slice is the last step.

    Without ``steps``, the result has the two slices, and is declared dynamic.
    """
    plate = () if steps is not None else tuple(pairs)
    steps = 2 if steps is None else steps
    steps = check_count("steps", steps)
    places = {name: (stem, at) for stem, pair in pairs.items() for at, name in enumerate(pair)}
    slices = [[pair[at] for pair in pairs.values()] for at in (0, 1)]
    once = [name for name in model.variables if name not in places]
    families = families_of(model)
    for name in slices[0]:
        if late := [own for own in families[name][0] if places.get(own, ("", 0))[1]]:
            raise InputError(f"{name!r} can't have the later {late[0]!r} as a parent.")
    _check_size(model, [*once, *slices[0]], slices[1], steps - 1)

    states: dict[str, tuple[str, ...]] = {}
    factors, intervals, originals, labels = [], {}, {}, {}

    def add(name: str, step_of_slice: tuple[int, int]) -> None:
        scope, table = families[name]
        scope = [
            f"{places[own][0]}_{step_of_slice[places[own][1]]}" if own in places else own
            for own in scope
        ]
        if scope[-1] in states:
            raise InputError(f"Unrolled, two variables would be called {scope[-1]!r}. Rename one.")
        states[scope[-1]] = model.states(name)
        factors.append((scope, table))
        if name in model.intervals:
            intervals[scope[-1]] = model.intervals[name]
        original = originals[scope[-1]] = pairs[places[name][0]][0] if name in places else name
        if label := model.marks.labels.get(original):
            step = f" [{step_of_slice[places[name][1]]}]" if name in places else ""
            labels[scope[-1]] = (label_without_step(label) if step else label) + step

    for early, later in pairs.values():
        if model.states(early) != model.states(later):
            raise InputError(f"{early!r} and {later!r} must have the same states.")
        if model.intervals.get(early) != model.intervals.get(later):
            raise InputError(f"{early!r} and {later!r} must have the same intervals.")
    for name in (*once, *slices[0]):
        add(name, (0, steps - 1))
    for step in range(1, steps):
        for name in slices[1]:
            add(name, (step - 1, step))
    if twice := [scope[-1] for scope, _ in factors if len(set(scope)) < len(scope)]:
        raise InputError(f"{twice[0]!r} has a parent in both slices, so it needs 2 steps or more.")
    marks = replace(model.marks.copied(originals), labels=labels, plate=plate)
    return Model.from_factors(states, factors, True, model.notes, intervals, marks)


def label_without_step(label: str) -> str:
    """The display name that a variable of the first slice has at every step."""
    return label.removesuffix(" [0]")


def families_of(model: Model) -> dict[str, Family]:
    """By child. A noisy node has its parameters in place of its table."""
    families: dict[str, Family] = {}
    for number in range(model.table_count):
        table: Floats | NoisyTable
        if model.noisy and (node := model.noisy.node_of(number)) is not None:
            table = model.noisy.parameters(node)
        else:
            table = model.table(number)[1]
        scope = list(map(model.name_at, model.scope(number).tolist()))
        families[scope[-1]] = scope, table
    return families


def _check_size(model: Model, single: list[str], repeated: list[str], repeats: int) -> None:
    children = model.scope_variables[model.scope_start[1:] - 1]
    sizes = np.diff(model.table_start)[children.argsort()]
    if noisy := model.noisy:  # their parameters
        rows = np.append(0, model.sizes[noisy.parent].cumsum())[noisy.arc_start]
        sizes[noisy.child] += np.diff(rows) * model.sizes[noisy.child]

    def total(by_variable: Ints) -> int:
        once, each = (
            int(by_variable[list(map(model.index, own))].sum()) for own in (single, repeated)
        )
        return once + repeats * each

    states, entries = total(model.sizes), total(sizes)
    check_parts(states, "states, once it is unrolled,")
    if entries > MAX_ENTRIES:
        raise TooLargeError(
            f"Unrolled, the tables have more entries than the limit of {MAX_ENTRIES:,}."
        )
    check_model_bytes(least_model_bytes(len(single) + repeats * len(repeated), states, entries))
