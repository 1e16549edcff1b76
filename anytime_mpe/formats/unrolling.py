"""Unrolls a dynamic network, which is given as its first two slices."""

from collections.abc import Mapping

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

_Family = tuple[list[str], Floats | NoisyTable]  # the scope, with the child last, and its table


def unroll(two_slices: Model, steps: int, first: int = 0) -> Model:
    """A Bayesian network over ``steps`` time steps, which are numbered from ``first``.

    In ``two_slices``, ``Rain_0`` has the table of the first step, and ``Rain_1`` that of each later
    one. There, a parent that ends in ``_0`` is from the step before. Other variables occur once.
    To such a variable, the second slice is the last step. The first step always has the tables of
    the first slice, whatever ``first`` is.

    Examples
    --------
    >>> two_slices = mpe.Model.bayesian(
    ...     dict.fromkeys(["Rain_0", "Rain_1"], ["no", "yes"]),
    ...     {"Rain_0": ([], [0.5, 0.5]), "Rain_1": (["Rain_0"], [[0.7, 0.3], [0.3, 0.7]])},
    ... )
    >>> mpe.unroll(two_slices, steps=3).variables
    ('Rain_0', 'Rain_1', 'Rain_2')
    """
    if not (isinstance(two_slices, Model) and two_slices.directed):
        raise InputError("Only a Bayesian network, as from Model.bayesian, can be unrolled.")
    names = dict.fromkeys(two_slices.variables)
    stems = [name[:-2] for name in names if name.endswith("_0") and f"{name[:-2]}_1" in names]
    if not stems:
        raise InputError("No variable is in both slices, as 'Rain_0' and 'Rain_1' would be.")
    pairs = {stem: (f"{stem}_0", f"{stem}_1") for stem in stems}
    timed = {name for pair in pairs.values() for name in pair}
    for name in names:
        is_single = name.endswith(("_0", "_1")) and name not in timed
        if is_single and timed.intersection(two_slices.parents(name)):
            raise InputError(f"{name!r} is in one slice only. Give it a table in both.")
    return unroll_pairs(two_slices, pairs, steps, check_count("first", first, least=0))


def unroll_pairs(
    model: Model, pairs: Mapping[str, tuple[str, str]], steps: int, first: int = 0
) -> Model:
    """``pairs`` has each repeated variable's names in the two slices.

    To a variable that occurs once, the second slice is the last step.
    """
    steps = check_count("steps", steps)
    places = {name: (stem, at) for stem, pair in pairs.items() for at, name in enumerate(pair)}
    slices = [[pair[at] for pair in pairs.values()] for at in (0, 1)]
    once = [name for name in model.variables if name not in places]
    families = {family[0][-1]: family for family in _families(model)}
    for name in slices[0]:
        if late := [own for own in families[name][0] if places.get(own, ("", 0))[1]]:
            raise InputError(f"{name!r} can't have the later {late[0]!r} as a parent.")
    _check_size(model, [*once, *slices[0]], slices[1], steps - 1)

    states: dict[str, tuple[str, ...]] = {}
    factors, intervals = [], {}

    def add(name: str, step_of_slice: tuple[int, int]) -> None:
        scope, table = families[name]
        scope = [
            f"{places[own][0]}_{first + step_of_slice[places[own][1]]}" if own in places else own
            for own in scope
        ]
        if scope[-1] in states:
            raise InputError(f"Unrolled, two variables would be called {scope[-1]!r}. Rename one.")
        states[scope[-1]] = model.states(name)
        factors.append((scope, table))
        if name in model.intervals:
            intervals[scope[-1]] = model.intervals[name]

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
    return Model.from_factors(states, factors, True, model.notes, intervals)


def _families(model: Model) -> list[_Family]:
    families: list[_Family] = []
    for number in range(model.table_count):
        table: Floats | NoisyTable
        if model.noisy and (node := model.noisy.node_of(number)) is not None:
            table = model.noisy.parameters(node)
        else:
            table = model.table(number)[1]
        families.append((list(map(model.name_at, model.scope(number).tolist())), table))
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
