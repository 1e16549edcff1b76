"""Turns shares of a query's time into a lineup for each worker.

Each solver goes to the worker with the most room: the provers first, to keep them apart, and the
largest first. A solver with more than a worker's time gets copies, but for those whose copy would
repeat their work: ``clique-tree``, ``soft-arc``, ``clause-learning``, ``branch-and-cut``, ``dual``
and ``belief-propagation``. A *team*, such as ``gls+lns``, shares one worker equally. Workers past
the second stay idle if each would get under 16 MB plus 48 bytes a table entry.

These rules remain, for what single solvers' traces can't show. Their shares are of one worker.

- ``greedy`` runs first, once. An answer should come before any preprocessing.
- ``branch-and-bound`` has at least 15%, and so has ``marginal-search`` in marginal MAP. They
  measure the tree and give the bound.
- A solver with under 5% is left out, and a prover or a probe with under 1.5%. It would still take
  its memory. Those two can gain time later.
- A worker without ``lns`` gets it, at 8%. It crosses the workers' answers, and takes over if the
  others retire.
- With ``top_k`` above 1, ``lns`` has at least 25%, and ``clique-tree`` that or its chance of
  finishing. In marginal MAP, ``marginal-lns`` and ``marginal-search`` have 25%. The second of each
  pair proves the runners-up, and the first finds good ones.
- If the exact or the proof selector gives 80%, the first worker starts alone, for 2% of the
  deadline and at most 12 ms. Threads that make many short kernel calls slow each other down.

The shares are where a query starts. `TimeShares` moves the time from there. The solver that gained
most in a model's last unproved query has at least 40%, since hosts ask about one model again.
"""

import math
from collections.abc import Mapping, Sequence
from heapq import heapify, heapreplace

from anytime_mpe.policies.teams import members, traits_of_choice

Lineup = dict[str, float]

# The solvers that fill the roles of a default plan.
EXACT, PROVER, FIRST_ANSWER, CROSSOVER = "clique-tree", "branch-and-bound", "greedy", "lns"
FIRST_ANSWER_SHARE = 20.0  # it ends after one answer, which should come before any preprocessing
# With less of a worker, a solver is not worth its memory. A prover gains time later.
LEAST_SHARE, LEAST_PROVING_SHARE = 0.05, 0.015
# Every worker has lns, which crosses the workers' answers, and takes over if its others retire.
STANDBY_SHARE = 0.08
FAVOURITE_SHARE = 0.4


def in_turn(solvers: Sequence[str], workers: int) -> tuple[Lineup, ...]:
    """Equal shares on each worker. With more workers than solvers, the solvers repeat."""
    parts = [solvers[worker % len(solvers) :: workers] for worker in range(workers)]
    return tuple(dict.fromkeys(part, 1 / len(part)) for part in parts)


def allocate(
    shares: Mapping[str, float], needed: Mapping[str, float], workers: int, head_start: bool = False
) -> tuple[Lineup, ...]:
    """No solver is split between workers, unless it fills one and has a copy on the next.

    The first worker has `PROVER`, which may have begun there. Each solver goes to the worker with
    the most room, largest first. The provers go before the others, so that they are kept apart.

    Parameters
    ----------
    shares
        Of all the time, for solvers and teams.
    needed
        The least part of one worker for each solver that has to run. It includes `PROVER`.
    head_start
        Whether the first worker begins alone, and so leaves the first answer to the second.
    """
    amounts = _amounts(shares, needed, workers)
    first = min(amounts[PROVER], 1.0)
    amounts[PROVER] -= first
    pieces = [
        (proves, min(amount - copy, 1.0), choice)
        for choice, amount in amounts.items()
        for proves in [traits_of_choice(choice).proves]
        for copy in range(math.floor(amount - (LEAST_PROVING_SHARE if proves else LEAST_SHARE)) + 1)
    ]
    lineups: list[Lineup] = [{PROVER: first}, *({} for _ in range(workers - 1))]
    loads = [(sum(lineup.values()), worker) for worker, lineup in enumerate(lineups)]
    heapify(loads)
    for _, piece, choice in sorted(pieces, reverse=True):
        load, worker = loads[0]
        heapreplace(loads, (load + piece, worker))
        for name in (team := members(choice)):
            lineups[worker][name] = lineups[worker].get(name, 0.0) + piece / len(team)
    for lineup in lineups:
        lineup.setdefault(CROSSOVER, STANDBY_SHARE)
    lineups = [_scaled(lineup, 1.0) for lineup in lineups]
    answering = int(head_start and workers > 1)
    lineups[answering] = {FIRST_ANSWER: FIRST_ANSWER_SHARE} | lineups[answering]
    return tuple(lineups)


def with_probes(
    lineups: Sequence[Mapping[str, float]], least: Mapping[str, float]
) -> tuple[Lineup, ...]:
    """Give solvers at least these shares on each worker, or on one if copies are no use."""
    extended = tuple(map(dict, lineups))
    for name, share in least.items():
        if share < LEAST_PROVING_SHARE:
            continue
        homes = [lineup for lineup in extended if name in lineup] or [extended[-1]]
        for lineup in homes if traits_of_choice(name).one_copy else extended:
            lineup[name] = max(lineup.get(name, 0.0), share)
    return extended


def _amounts(shares: Mapping[str, float], needed: Mapping[str, float], workers: int) -> Lineup:
    """In workers. What a solver can't use, since a copy would repeat it, goes to the others."""
    once = {
        choice: min(workers * share, 1.0)
        for choice, share in shares.items()
        if choice == EXACT or traits_of_choice(choice).one_copy
    }
    others = {choice: share for choice, share in shares.items() if choice not in once}
    amounts = once | _scaled(others, workers - sum(once.values()))
    return amounts | {name: max(own, amounts.get(name, 0.0)) for name, own in needed.items()}


def _scaled(shares: Mapping[str, float], total: float) -> Lineup:
    whole = sum(shares.values()) or 1.0
    return {name: share * total / whole for name, share in shares.items()}
