"""Removes spins with at most three neighbours exactly, by the star-triangle transformation.

At its best such a spin scores ``|a x + b y + c z|``, which is a constant and a coupling for each
pair of its neighbours. A field is one more neighbour, whose spin is always 1.
"""

from anytime_mpe.jit import Ints, kernel, subroutine
from anytime_mpe.kernels.spins.glass import Glass, Spins

REMOVED = -1
MOST_NEIGHBOURS = 3
CANCELLED = 1e-12  # a coupling that is zero but for rounding


@kernel
def choose_stars(glass: Glass, place: Ints) -> int:
    """Mark nodes as `REMOVED`, no two of them neighbours. Numbers the rest, and says how many."""
    count = 0
    for node in range(len(place)):
        first, end = glass.link_start[node], glass.link_start[node + 1]
        is_star = end - first + (glass.field[node] != 0) <= MOST_NEIGHBOURS
        while is_star and first < end:
            other = glass.neighbour[first]
            is_star = other > node or place[other] != REMOVED
            first += 1
        place[node] = REMOVED if is_star else count
        count += not is_star
    return count


@subroutine
def _side(one: float, other: float, third: float) -> float:
    """The coupling between the ends of the first two links of a star."""
    alike, unlike = max(abs(one + other), abs(third)), max(abs(one - other), abs(third))
    return (alike - unlike) / 2


@subroutine
def _join(rest: Glass, link_to: Ints, node: int, other: int, coupling: float) -> None:
    """Add to the links of ``node``, which are the last so far."""
    link = link_to[other]
    is_in_range = rest.link_start[node] <= link < rest.link_start[node + 1]
    if not is_in_range or rest.neighbour[link] != other:
        link = link_to[other] = rest.link_start[node + 1]
        rest.neighbour[link], rest.coupling[link] = other, 0.0
        rest.link_start[node + 1] += 1
    rest.coupling[link] += coupling


@subroutine
def _drop_cancelled(rest: Glass, node: int) -> None:
    end = rest.link_start[node]
    for link in range(rest.link_start[node], rest.link_start[node + 1]):
        rest.neighbour[end], rest.coupling[end] = rest.neighbour[link], rest.coupling[link]
        end += abs(rest.coupling[link]) > CANCELLED
    rest.link_start[node + 1] = end


@kernel
def remove_stars(
    glass: Glass, place: Ints, rest: Glass, link_to: Ints, first: int, end: int
) -> None:
    """Fill in ``rest`` for the nodes from ``first`` to ``end``. It gets no more links."""
    for node in range(first, end):
        kept = place[node]
        if kept == REMOVED:
            continue
        rest.link_start[kept + 1], field = rest.link_start[kept], glass.field[node]
        for link in range(glass.link_start[node], glass.link_start[node + 1]):
            star, coupling = glass.neighbour[link], glass.coupling[link]
            if place[star] != REMOVED:
                _join(rest, link_to, kept, place[star], coupling)
                continue
            rays = range(glass.link_start[star], glass.link_start[star + 1])
            others = -coupling
            for ray in rays:
                others += glass.coupling[ray]
            field += _side(coupling, glass.field[star], others)
            for ray in rays:
                if glass.neighbour[ray] != node:
                    third = others - glass.coupling[ray] + glass.field[star]
                    side = _side(coupling, glass.coupling[ray], third)
                    _join(rest, link_to, kept, place[glass.neighbour[ray]], side)
        rest.field[kept] = field
        _drop_cancelled(rest, kept)


@kernel
def restore_stars(glass: Glass, place: Ints, kept_spins: Spins, spins: Spins) -> None:
    """Give each removed node its best spin."""
    for node in range(len(place)):
        if place[node] != REMOVED:
            spins[node] = kept_spins[place[node]]
            continue
        pull = glass.field[node]
        for link in range(glass.link_start[node], glass.link_start[node + 1]):
            pull += glass.coupling[link] * kept_spins[place[glass.neighbour[link]]]
        spins[node] = -1 if pull < 0 else 1
