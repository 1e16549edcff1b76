"""Turns the selectors' chances into a lineup for each worker."""

from collections.abc import Iterable, Mapping, Sequence

Lineup = dict[str, float]

EXACT, PROVER, OPENER = "clique-tree", "branch-and-bound", "greedy"
# A second copy of one of these would repeat the first one's work.
ONE_COPY = frozenset({"dual", "belief-propagation", "soft-arc"})
OPENER_SHARE = 20.0  # it ends after one answer, which should come before any preprocessing
HEDGE_SHARE = 0.06
LEAST_SHARE = 0.06
MOST_FAVOURITES = 3
# Branch and bound gives the bound, so it has this much of a worker however hopeless a proof is,
LEAST_PROVER_SHARE = 0.15
# and this much from this chance of a proof. The rest of that worker hedges.
MOST_PROVER_SHARE, PLAUSIBLE_PROOF = 0.7, 0.5
WORKERS_PER_PROVER = 8


def in_turn(solvers: Sequence[str], workers: int) -> tuple[Lineup, ...]:
    """Equal shares on each worker. With more workers than solvers, the solvers repeat."""
    hands = [solvers[worker % len(solvers) :: workers] for worker in range(workers)]
    return tuple(dict.fromkeys(hand, 1 / len(hand)) for hand in hands)


def hedged(chances: Mapping[str, float], hedge: Iterable[str]) -> Lineup:
    """Time for the favourites, and a little for each solver of the hedge.

    It goes by the square of the chance, since a solver needs most of its time to live up to it.
    """
    favourites = sorted(chances, key=chances.__getitem__, reverse=True)[:MOST_FAVOURITES]
    squares = _scaled({name: chances[name] ** 2 for name in favourites}, 1.0)
    shares = {name: share for name, share in squares.items() if share >= LEAST_SHARE}
    for name in hedge:
        shares[name] = max(shares.get(name, 0.0), HEDGE_SHARE)
    return _scaled(shares, 1.0)


def deal(
    shares: Lineup, exact_share: float, proof_chance: float, workers: int, head_start: bool = False
) -> tuple[Lineup, ...]:
    """The first worker proves; the others search, by ``shares``.

    ``exact_share`` is the clique tree's part of the time for proofs. The opener goes on the first
    worker, so as not to delay the favourite, unless that worker has a ``head_start``.
    """
    plausibility = 1.0 if exact_share >= 0.5 else min(1.0, proof_chance / PLAUSIBLE_PROOF)
    proving = LEAST_PROVER_SHARE + (MOST_PROVER_SHARE - LEAST_PROVER_SHARE) * plausibility**2
    provers = {EXACT: exact_share, PROVER: 1 - exact_share} if exact_share else {PROVER: 1.0}
    if workers == 1:
        proving *= 0.6 + 0.6 * max(exact_share, proof_chance**2)
        return (
            {OPENER: OPENER_SHARE, **_scaled(provers, proving), **_scaled(shares, 1 - proving)},
        )

    spare_provers = (workers - 1) // WORKERS_PER_PROVER if plausibility == 1 else 0
    searchers = workers - 1 - spare_provers
    beside = 0.0 if head_start else 1 - proving
    *lineups, beside_prover = _poured(shares, [*[1.0] * searchers, beside])
    lineups.insert(0, _scaled(provers, 1 - beside) | beside_prover)
    lineups[head_start] = {OPENER: OPENER_SHARE, **lineups[head_start]}
    return (*filter(None, lineups), *[{PROVER: 1.0}] * spare_provers)


def _poured(shares: Lineup, rooms: Sequence[float]) -> list[Lineup]:
    """The solvers laid end to end over the rooms, favourite first, each in as few as it takes."""
    amounts = _scaled(shares, sum(rooms))
    single = {name: min(1.0, amounts[name]) for name in amounts if name in ONE_COPY}
    if repeatable := {name: amounts[name] for name in amounts if name not in ONE_COPY}:
        amounts |= _scaled(repeatable, sum(rooms) - sum(single.values()))
    amounts |= single
    favourite, *others = amounts
    others = [name for name in others if name not in ONE_COPY]
    # A sliver of a second copy is worth less than the same time for the others.
    if others and (excess := amounts[favourite] - (len(rooms) - 1)) > 0:
        amounts[favourite] -= excess
        own = {name: amounts[name] for name in others}
        amounts |= _scaled(own, sum(own.values()) + excess)
    lineups: list[Lineup] = [{} for _ in rooms]
    place, left = 0, rooms[0]
    for name, amount in amounts.items():
        least = min(amount / 2, LEAST_SHARE)
        while amount >= least:
            if left < least and place + 1 < len(rooms) and rooms[place + 1] > 0:
                place += 1
                left = rooms[place]
            taken = amount if name in ONE_COPY or left < least else min(amount, left)
            lineups[place][name] = lineups[place].get(name, 0.0) + taken
            amount, left = amount - taken, left - taken
    return lineups


def _scaled(shares: Mapping[str, float], total: float) -> Lineup:
    factor = total / sum(shares.values())
    return {name: share * factor for name, share in shares.items()} if total else {}
