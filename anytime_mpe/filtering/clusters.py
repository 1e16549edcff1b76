"""Which variables' beliefs a filter keeps together, for a given cost of a step.

A part of the model that fits is one cluster, and is exact. In any other, each variable of the
interface has a cluster of those that bear on it most, and is read from that. The clusters overlap,
as Boyen and Koller's (1998) may, and each takes the variables outside it as independent.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from anytime_mpe.filtering.intervals import NEIGHBOURS, NEVER_FADING, Doubts
from anytime_mpe.filtering.products import TERMS_PER_PRODUCT
from anytime_mpe.filtering.program import ProgramWriter, Region, StepArena
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.filtering.step import Program

MOST_TABLES = 64  # that a cluster uses beside those of its centre
MOST_REACHED, MOST_CANDIDATES = 200, 20  # in the search for a variable's neighbours
_LEAST_STRENGTH, _HOP = 1e-3, 0.1


class Clustering(NamedTuple):
    """The programs of the first step and of each later one."""

    programs: tuple[Program, Program]
    clusters: dict[tuple[int, ...], int]  # where each one's belief is in a state
    doubts: Doubts
    terms: int  # of a later step
    arena_length: int
    state_length: int

    @property
    def nbytes(self) -> int:
        """With the arena, and the states that a step needs."""
        arrays = sum(array.nbytes for program in self.programs for array in program)
        return arrays + 8 * (3 * self.arena_length + 6 * self.state_length)


class _Cluster(NamedTuple):
    regions: tuple[Region, Region]  # of the first step, and of each later one
    centres: list[int]


class ClusterPlanner:
    """``wanted`` has the variables whose posteriors are asked for. They change no cluster."""

    def __init__(self, arena: StepArena, wanted: Sequence[int]) -> None:
        self._arena, slices = arena, arena.slices
        self._interface = set(slices.interface)
        self._forecast = cache(arena.forecast)
        self._near: dict[int, dict[int, float]] = {}
        self._wanted = self._interface.union(wanted)
        self._children: tuple[dict[int, list[int]], ...] = defaultdict(list), defaultdict(list)
        for step, children in enumerate(self._children):
            for variable, (nodes, _) in slices.tables(step).items():
                for node in nodes[:-1]:
                    children[node // 2].append(variable)

    def exact(self, most_terms: float, most_states: float) -> Clustering | None:
        """None if that is past a limit."""
        whole, rest = self._whole_parts(most_terms, most_states)
        return None if rest else self._written(whole, [])

    def within(self, most_terms: float, most_states: float) -> Clustering:
        """The cheapest clusters have one variable each, and may be past the limits."""
        whole, rest = self._whole_parts(most_terms / 2, most_states)
        most_terms -= sum(choice.regions[1].order.terms for choice in whole)
        centres = [at for part in rest for at in part if at in self._interface]
        share = most_terms / max(1, len(centres))
        chosen: dict[tuple[int, ...], _Cluster] = {}
        for centre in centres:
            regions = self._regions(self._members(centre, share, most_states), centre, share)
            chosen.setdefault(regions[0].cluster, _Cluster(regions, [])).centres.append(centre)
        choices = list(chosen.values())
        for part in rest:
            for variable in sorted(self._wanted.intersection(part) - self._interface):
                self._read_somewhere(variable, choices, share)
        return self._written([*whole, *choices], rest, len(whole))

    def _read_somewhere(self, variable: int, choices: list[_Cluster], share: float) -> None:
        """In the region of the nearest centre, or else in one of its own."""
        for near in self._nearest(variable):
            for choice in (one for one in choices if near in one.centres):
                if all(variable in region.owned for region in choice.regions):
                    return choice.centres.append(variable)
        return choices.append(_Cluster(self._regions([], variable, share), [variable]))

    def _whole_parts(
        self, most_terms: float, most_states: float
    ) -> tuple[list[_Cluster], list[list[int]]]:
        """The parts that are exact within the limits, and the others."""
        whole, rest = [], []
        for part in self._parts:
            cluster = tuple(at for at in part if at in self._interface)
            if self._states(cluster) <= min(most_states, most_terms):
                first, later = (self._arena.region(s, cluster, part, most_terms) for s in (0, 1))
                if max(first.order.terms, later.order.terms) <= most_terms:
                    whole.append(_Cluster((first, later), sorted(self._wanted.intersection(part))))
                    most_terms -= later.order.terms
                    continue
            rest.append(part)
        return whole, rest

    @cached_property
    def _parts(self) -> list[list[int]]:
        """The sets of variables that no arc joins, the smallest first."""
        parts, left = [], set(range(len(self._arena.sizes)))
        while left:
            parts.append(sorted(dict(self._reached(left.pop()))))
            left.difference_update(parts[-1])
        return sorted(parts, key=lambda part: (len(part), part))

    @cached_property
    def _distances(self) -> dict[int, dict[int, float]]:
        """An arc is short if its parent moves its child's probabilities much."""
        distances: dict[int, dict[int, float]] = defaultdict(dict)
        for step in (0, 1):
            for child, (nodes, table) in self._arena.slices.tables(step).items():
                for axis, node in enumerate(nodes[:-1]):
                    distance = _HOP - math.log(max(_strength(table, axis), _LEAST_STRENGTH))
                    distances[child][node // 2] = distances[node // 2][child] = distance
        return distances

    def _reached(self, start: int) -> Iterator[tuple[int, float]]:
        """The variables that are joined to ``start``, the nearest first."""
        queue, seen = [(0.0, start)], set()
        while queue:
            distance, variable = heapq.heappop(queue)
            if variable not in seen:
                seen.add(variable)
                yield variable, distance
                for other, length in self._distances[variable].items():
                    heapq.heappush(queue, (distance + length, other))

    def _nearest(self, start: int) -> dict[int, float]:
        """Variables of the interface, each with how strongly it bears on ``start``."""
        if start not in self._near:
            reached = islice(self._reached(start), MOST_REACHED)
            near = (pair for pair in reached if pair[0] in self._interface)
            self._near[start] = {at: math.exp(-far) for at, far in islice(near, MOST_CANDIDATES)}
        return self._near[start]

    def _states(self, variables: Sequence[int]) -> int:
        return math.prod(self._arena.sizes[at] for at in variables)

    def _members(self, centre: int, most_terms: float, most_states: float) -> list[int]:
        """The centre, and then again and again the variable that is bound most to those so far."""
        members, near = [centre], self._nearest(centre) if most_states > 1 else {}
        bonds = {at: bond for at, bond in near.items() if at != centre}
        while bonds:
            del bonds[best := max(bonds, key=lambda at: bonds[at] / self._arena.sizes[at])]
            states = self._states([*members, best])
            if states <= most_states and 3 * states * (len(members) + 1) <= most_terms:
                members.append(best)
                for other in bonds:
                    bonds[other] += near[best] * self._nearest(best).get(other, 0.0)
        return members

    def _regions(self, members: list[int], centre: int, most_terms: float) -> tuple[Region, Region]:
        """As many of ``members`` as fit with their own findings, and then what else fits."""
        while len(members) > 1:
            close = self._around(1, members, False)
            if (region := self._fitting(1, members, centre, close, most_terms)) is not None:
                break
            members = members[:-1]
        else:
            close, region = [], None
        later = self._widest(1, members, centre, close, most_terms, region)
        return self._widest(0, members, centre, [], 4 * most_terms), later

    def _fitting(
        self, step: int, members: list[int], centre: int, around: list[int], most_terms: float
    ) -> Region | None:
        owned = {centre, *self._children[step][centre], *around}
        if 2 * len(owned) * TERMS_PER_PRODUCT > most_terms:  # each has a table, and its findings
            return None
        region = self._arena.region(step, tuple(sorted(members)), owned, most_terms)
        return region if region.order.terms <= most_terms else None

    def _widest(
        self,
        step: int,
        members: list[int],
        centre: int,
        close: list[int],
        most_terms: float,
        fitting: Region | None = None,
    ) -> Region:
        """``fitting`` is the region that has only the ``close`` variables."""
        first = close or self._around(step, members or [centre], False)
        around = list(dict.fromkeys(first + self._around(step, members or [centre], True)))
        count = len(around)
        while count > len(close):
            if region := self._fitting(step, members, centre, around[:count], most_terms):
                return region
            count = len(close) + (count - len(close)) // 3
        needed = [centre, *self._children[step][centre]]
        return fitting or self._arena.region(step, tuple(sorted(members)), needed, splits=True)

    def _around(self, step: int, members: list[int], is_far: bool) -> list[int]:
        """The variables whose findings bear on ``members``.

        Unless it ``is_far``, that is not through an arc from the step before.
        """
        tables, found = self._arena.slices.tables(step), dict.fromkeys(members)
        queue = list(members)
        for variable in queue:
            parents = [node // 2 for node in tables[variable].nodes] if variable in tables else []
            hidden = [at for at in parents if at not in self._interface]
            children = self._children[step][variable]
            if not is_far:
                children = [at for at in children if 2 * variable in tables[at].nodes]
            for other in (*children, *hidden):
                if other not in found and len(found) < MOST_TABLES:
                    found[other] = None
                    queue.append(other)
        return queue

    def _written(
        self, choices: list[_Cluster], rest: list[list[int]], whole: int | None = None
    ) -> Clustering:
        """The first ``whole`` of ``choices`` are exact, and ``rest`` has the parts that are not."""
        arena, estimated = self._arena, {at for part in rest for at in part}
        clusters, length = {}, arena.width
        for cluster in filter(None, (choice.regions[0].cluster for choice in choices)):
            clusters[cluster], length = length + 1, length + 1 + self._states(cluster)
        writers, terms = (ProgramWriter(arena), ProgramWriter(arena)), 0
        for step, writer in enumerate(writers):
            regions = [choice.regions[step] for choice in choices]
            counted, covered = _disjoint(regions, rest)
            order = [*arena.slices.static, *arena.slices.later] if step else arena.slices.first
            forecasts = [self._forecast(step, at) for at in order if at in estimated]
            for region in forecasts:
                writer.add(region, 0, (), region.forecast not in covered)
            for number, (region, choice) in enumerate(zip(regions, choices, strict=True)):
                is_counted = whole is None or number < whole or number in counted
                writer.add(region, clusters.get(region.cluster, 0), choice.centres, is_counted)
            terms = sum(region.order.terms for region in (*forecasts, *regions))
        programs, doubts = (
            (writers[0].program(), writers[1].program()),
            self._doubts(choices, estimated),
        )
        return Clustering(programs, clusters, doubts, terms, max(w.length for w in writers), length)

    def _doubts(self, choices: list[_Cluster], estimated: set[int]) -> Doubts:
        count = len(self._arena.sizes)
        themselves = np.arange(count).repeat(NEIGHBOURS).reshape(count, NEIGHBOURS)
        doubts = Doubts(np.full(count, -1), np.ones(count), themselves)
        for choice in choices:
            members, later = choice.regions[0].cluster, choice.regions[1]
            is_cut = not later.owned.issuperset(
                self._around(1, [*members] or choice.centres, False)
            )
            for at in estimated.intersection(choice.centres):
                near, doubts.members[at] = self._nearest(at), max(1, len(members))
                doubts.neighbours[at] = np.resize([*near] or [at], NEIGHBOURS)
                if members and not is_cut and len(later.owned) < MOST_TABLES:
                    doubts.left_out[at] = sum(near[other] for other in near.keys() - members)
        doubts.left_out[self._arena.slices.static] *= NEVER_FADING
        return doubts


def _strength(table: Floats, axis: int) -> float:
    """The mean distance, in total variation, between the rows for the axis's extreme states."""
    return float(np.ptp(table, axis=axis).sum(axis=-1).mean() / 2)


def _disjoint(regions: list[Region], parts: list[list[int]]) -> tuple[set[int], set[int]]:
    """The largest region of each part, and their variables. Forecasts give the rest of P(e)."""
    part_of = {variable: number for number, part in enumerate(parts) for variable in part}
    by_size = sorted(range(len(regions)), key=lambda number: len(regions[number].owned))
    largest = {part_of.get(min(regions[number].owned)): number for number in by_size}
    largest.pop(None, None)
    return set(largest.values()), {
        at for number in largest.values() for at in regions[number].owned
    }
