"""What `compare` returns."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from anytime_mpe.comparison.losses import JudgedRun, judged
from anytime_mpe.comparison.settings import RunLimit, RunSettings
from anytime_mpe.comparison.standings import Standings
from anytime_mpe.jit import Floats
from anytime_mpe.jobs.run_records import RUN_RECORD_VERSION, RunRecord
from anytime_mpe.model.result import strict_json

NAMING = ("instance", "entrant", "deadline", "work_limit", "seed")
COLUMNS = (
    *NAMING,
    *("status", "proved", "score", "score_is_exact", "lower_bound", "upper_bound", "loss"),
    *("time_to_best", "work_to_best", "elapsed", "work", "cpu_seconds", "timed_out", "repeatable"),
    *("solver", "error", "faults", "question", "top_k", "workers", "memory_limit", "host"),
    *("model_digest", "entrant_digest", "package_version", "key", "version"),
)


class ComparedRuns:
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
    def rows(self) -> list[dict[str, Any]]:
        """Those of ``runs.csv``, as for ``pandas.DataFrame``.

        - ``instance``, ``entrant``, ``deadline``, ``work_limit`` and ``seed`` say which run it is.
          ``traces.csv`` has them too.
        - ``status`` is the result's, or ``error`` with the message in ``error``. ``proved`` is true
          for an optimal, impossible or exact answer. ``faults`` is as in `Outcome`.
        - ``score`` is log10 of the answer's probability, or of P(e). With it go ``score_is_exact``,
          ``lower_bound`` and ``upper_bound``. They are empty for none or an infinity.
        - ``loss`` is how far the score is below the best of any run on that instance, and 0 within
          1e-6. For posteriors it is the largest error of any, and for P(e) the error of its log10.
          Errors are against the ``.MAR`` or ``.PR`` file, or else an exact run. With neither, the
          instance is not ranked.
        - ``time_to_best`` and ``work_to_best`` say when the loss became 0. Runs for posteriors,
          P(e) and ``top_k`` record only their last answer.
        - ``elapsed``, ``cpu_seconds``, ``work``, ``timed_out``, ``repeatable`` and ``solver`` are
          the run's cost, how it ended, and who found its answer.
        - ``question``, ``top_k``, ``workers``, ``memory_limit`` and ``host`` are its settings and
          its machine.
        - ``model_digest``, ``entrant_digest`` and ``package_version`` say what ran. ``key`` finds
          its line in the journal, and ``version`` is that of these formats.
        """
        return list(map(row_of, self.runs))

    @cached_property
    def summary(self) -> list[dict[str, Any]]:
        """For each deadline, a row for each entrant by mean rank, and one for the virtual best.

        On an instance, each run of one entrant meets each of another's, and the entrant with the
        smaller loss more often *wins*. Proofs don't count, but to find a case impossible is to
        answer it. An entrant's *rank* is 1, plus one for each entrant that wins against it, plus a
        half for each tie. *Quality* is 1 / (1 + √loss), and 0 without an answer, so that no one
        instance can dominate its mean. The *virtual best* is the best entrant for each instance,
        seed and moment.
        """
        return [row for standings in self.standings for row in standings.summary()]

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

    def __repr__(self) -> str:
        return f"<{len(self.runs):,} runs of {', '.join(self.entrants)} on {self.title}>"


def row_of(run: JudgedRun) -> dict[str, Any]:
    own = {
        "loss": strict_json(run.loss),
        "time_to_best": run.time_to_best,
        "work_to_best": run.work_to_best,
        "faults": " ".join(run.record.faults) or None,
        "version": RUN_RECORD_VERSION,
    }
    return {name: own[name] if name in own else getattr(run.record, name) for name in COLUMNS}
