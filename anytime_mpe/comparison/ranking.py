"""A comparison's runs, judged against each other and grouped into standings."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby

from anytime_mpe.comparison.losses import JudgedRun, judged
from anytime_mpe.comparison.settings import RunLimit, RunSettings
from anytime_mpe.comparison.standings import Standings
from anytime_mpe.jit import Floats
from anytime_mpe.jobs.run_records import RunRecord


class RankedRuns:
    """The runs of a comparison, in the order of instance, deadline, seed and entrant."""

    def __init__(
        self,
        title: str,
        settings: RunSettings,
        entrants: Sequence[str],
        limits: Sequence[RunLimit],
        seeds: Sequence[int],
        references: Mapping[str, Floats | None],
        records: Sequence[RunRecord],
    ) -> None:
        self.title, self.settings, self.entrants = title, settings, entrants
        self.limits, self.seeds, self.instances = limits, seeds, list(references)
        self.planned = len(references) * len(limits) * len(seeds) * len(entrants)
        self.runs = [
            run
            for name, own in groupby(records, lambda record: record.instance)
            for run in judged(list(own), settings, references[name])
        ]

    @cached_property
    def standings(self) -> list[Standings]:
        """One for each deadline, or amount of work."""
        groups: dict[RunLimit, dict[str, list[JudgedRun]]] = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            groups[RunLimit(run.record.deadline, run.record.work_limit)][
                run.record.instance
            ].append(run)
        count, seeds, standings = len(self.entrants), len(self.seeds), []
        for limit in self.limits:
            ranked = {
                name: [runs[entrant::count] for entrant in range(count)]
                for name, runs in groups[limit].items()
                if len(runs) == count * seeds
                and not math.isnan(runs[0].loss)
                and not all(run.record.error for run in runs)
            }
            standings.append(Standings(limit, self.entrants, seeds, ranked))
        return standings
