"""A comparison arranged for a reader."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from anytime_mpe.comparison import charts
from anytime_mpe.comparison.charts import ShareChart
from anytime_mpe.comparison.entrants import VIRTUAL_BEST
from anytime_mpe.comparison.losses import JudgedRun
from anytime_mpe.comparison.results import ComparedRuns
from anytime_mpe.comparison.settings import EVIDENCE, MARGINAL_MAP, MPE, POSTERIORS, RunLimit
from anytime_mpe.comparison.standings import Standings, quality
from anytime_mpe.jit import Floats
from anytime_mpe.jobs.run_records import RunRecord
from anytime_mpe.report.page import render
from anytime_mpe.report.view import Line, Table
from anytime_mpe.report.wording import counted, duration, log10, round_time

SIGNIFICANT = 0.05
MOST_LISTED, MOST_DRAWN = 300, 24  # instances
SEEDS_FOR_DISTRIBUTION = 5
# A run this long, with less than this share of one core, was slowed by other load.
TIMED_SECONDS, FAIR_SHARE = 0.03, 0.75
_QUESTIONS = {MPE: "MPE", MARGINAL_MAP: "Marginal MAP", POSTERIORS: "Posteriors", EVIDENCE: "P(e)"}
_LOSSES = {
    POSTERIORS: "the largest error of any of its posteriors",
    EVIDENCE: "the error of its log10 P(e)",
}


class Shaded(NamedTuple):
    """A cell: good from 0 to 1, or bad from 0 to -1."""

    text: str
    shade: float
    is_strong: bool = False
    hint: str = ""


def comparison_page(compared: ComparedRuns) -> str:
    view = ComparisonView(compared)
    return render(
        "comparison.html", title=compared.title, view=view, charts=charts, most_drawn=MOST_DRAWN
    )


@dataclass(frozen=True, slots=True)
class ComparisonView:
    compared: ComparedRuns

    @property
    def question(self) -> str:
        settings = self.compared.settings
        return _QUESTIONS[settings.question] + f", top {settings.top_k}" * (settings.top_k > 1)

    @property
    def design(self) -> str:
        own = self.compared
        return (
            f"{self.question}: {counted(len(own.entrants), 'entrant')} on "
            f"{counted(len(own.instances), 'instance')}, with {counted(len(own.seeds), 'seed')}, "
            f"at {', '.join(map(_limit_words, own.limits))}. Each run has "
            f"{counted(own.settings.workers, 'worker')} and "
            f"{own.settings.memory_limit / 2**20:,g} MB."
        )

    @property
    def effort(self) -> str:
        return "work" if self.compared.limits[0].work else "time"

    @property
    def loss(self) -> str:
        settings = self.compared.settings
        score = "the total probability of its answers" if settings.top_k > 1 else "its answer"
        return _LOSSES.get(settings.question, f"how far {score} is below any run's best, in log10")

    @property
    def sections(self) -> list["LimitView"]:
        """The longest deadline first."""
        return [LimitView(self.compared, own) for own in self.compared.standings[::-1] if own.runs]

    def warnings(self) -> Iterator[str]:
        own, runs = self.compared, self.compared.runs
        if len(runs) < own.planned:
            yield (
                f"Only {len(runs):,} of {own.planned:,} runs have finished. "
                "Instances that lack a run are not ranked."
            )
        if refuted := [run.record for run in runs if run.is_refuted]:
            against = "the reference" if own.settings.is_sum else "another run's answer"
            yield (
                f"The proof or bound of {counted(len(refuted), 'run')} disagrees with {against}, "
                f"such as that of {refuted[0].entrant} on {refuted[0].instance}."
            )
        if failed := [run.record.instance for run in runs if run.record.error]:
            instances = counted(len(set(failed)), "instance")
            yield f"{counted(len(failed), 'run')} on {instances} failed."
        ran = [run for run in runs if not run.record.error]
        if unjudged := {run.record.instance for run in ran if math.isnan(run.loss)}:
            instances = counted(len(unjudged), "instance")
            yield f"Not ranked, for want of an exact run or a reference file: {instances}."
        if own.limits[0].work:
            if cut := sum(run.record.is_cut_short for run in ran):
                causes = "the deadline, a fault or lack of memory changed the course"
                yield f"{counted(cut, 'run')} can't be repeated: {causes}."
        elif slowed := sum(map(_was_slowed, ran)):
            yield (
                f"{counted(slowed, 'run')} got less than {FAIR_SHARE:.0%} of a core. "
                "The machine had other load, so times are too long and answers may be worse."
            )
        bounded = sum(run.record.score is not None and not run.record.score_is_exact for run in ran)
        if bounded and not own.settings.is_sum:
            yield f"{counted(bounded, 'run')} had only a lower bound on the score to be ranked by."

    def by_limit(self) -> Table:
        sections = self.sections[::-1]
        summaries = [{row["entrant"]: row for row in own.standings.summary()} for own in sections]
        rows = [
            Line((name, *(_rank_and_quality(own[name]) for own in summaries)))
            for name in (summaries[-1] if len(sections) > 1 else ())
        ]
        heads = ("Entrant", *(own.limit for own in sections))
        caption = "Mean rank, and in brackets mean quality. Each column has runs of its own."
        return Table(
            "By work" if self.effort == "work" else "By deadline",
            heads,
            rows,
            tuple(range(1, len(heads))),
            caption,
        )

    def failures(self) -> Table:
        counts = Counter(
            (record.instance, record.entrant if record.model_digest else "all", text)
            for record, *_ in self.compared.runs
            for text in filter(None, (record.error, *record.faults))
        )
        rows = [Line((*key, f"{count:,}")) for key, count in list(counts.items())[:MOST_LISTED]]
        caption = "A run that failed counts as having no answer. runs.csv has them all."
        return Table(
            "Errors and faults", ("Instance", "Entrant", "Cause", "Runs"), rows, (3,), caption
        )

    def hosts(self) -> str:
        counts = Counter(run.record.host for run in self.compared.runs if run.record.host)
        return ", ".join(f"{host} ({count:,})" for host, count in counts.most_common())


@dataclass(frozen=True, slots=True)
class LimitView:
    compared: ComparedRuns
    standings: Standings

    @property
    def limit(self) -> str:
        return _limit_words(self.standings.limit)

    @property
    def drawn(self) -> list[tuple[int, str]]:
        """The entrants in the order of rank, each with its place in the arrays."""
        names, order = self.standings.entrants, self.standings.order
        return [(at, names[at]) for at in order] + [(len(names), VIRTUAL_BEST)] * (len(names) > 1)

    @property
    def headline(self) -> str:
        standings = self.standings
        (first, *others), names = standings.order, standings.entrants
        at, leader = f"At {self.limit},", names[first]
        if not others:
            (row,) = standings.summary()
            return f"{at} {leader} proves {row['proved']:,} of {counted(row['runs'], 'run')}."
        second = others[0]
        if standings.ranks[:, first].sum() == standings.ranks[:, second].sum():
            return f"{at} {leader} and {names[second]} share the best mean rank."
        (wins, losses), chance = standings.wins(first, second), standings.sign_test(first, second)
        p = "< 0.001" if chance < 0.001 else f"= {chance:.2g}"
        return (
            f"{at} {leader} ranks first. It beats {names[second]} on {wins:,} of "
            f"{counted(len(standings.runs), 'instance')} and loses on {losses:,}"
            + (f" (p {p})." if chance < SIGNIFICANT else ", which may be chance.")
        )

    def ranks(self) -> Table:
        rows = [
            Line(
                (
                    row["entrant"],
                    "" if row["mean_rank"] is None else f"{row['mean_rank']:.2f}",
                    "" if row["sole_wins"] is None else f"{row['sole_wins']:,}",
                    *(f"{row[name]:,}" for name in ("answered", "best", "proved")),
                    f"{row['quality']:.3f}",
                )
            )
            for row in self.standings.summary()
        ]
        heads = ("Entrant", "Mean rank", "Sole wins", "Answered", "No loss", "Proved", "Quality")
        caption = (
            f"Ranks and sole wins are over {counted(len(self.standings.runs), 'instance')}; "
            f"the rest over each entrant's {counted(self.standings.losses[:, 0].size, 'run')}."
        )
        return Table(f"At {self.limit}", heads, rows, (1, 2, 3, 4, 5, 6), caption)

    def duel(self, entrant: int, other: int) -> Shaded:
        (wins, losses), count = self.standings.wins(entrant, other), len(self.standings.runs)
        chance = self.standings.sign_test(entrant, other)
        hint = f"{count - wins - losses:,} tied; p = {chance:.2g}"
        return Shaded(f"{wins:,} : {losses:,}", (wins - losses) / count, chance < SIGNIFICANT, hint)

    def charts(self) -> list[ShareChart]:
        standings, names = self.standings, list(self.standings.runs)
        moments = self._moments(names)
        return [
            self._quality_chart("Mean quality", names, moments),
            self._distribution("Runs with no loss", standings.efforts_to_best, moments),
            self._distribution("Runs with a proof", standings.efforts_to_proof, moments),
        ]

    def instance_charts(self) -> Iterator[ShareChart]:
        names = list(self.standings.runs)
        for at in self._by_disagreement()[:MOST_DRAWN]:
            name, moments = names[at], self._moments([names[at]])
            yield self._quality_chart(f"{name}: quality", [name], moments)
            if len(self.compared.seeds) >= SEEDS_FOR_DISTRIBUTION:
                efforts = self.standings.efforts_to_best[at : at + 1]
                yield self._distribution(f"{name}: runs with no loss", efforts, moments)

    def instances(self) -> Iterator[tuple[str, str, list[Shaded]]]:
        """Each one's name, best score, and a cell for each entrant."""
        standings, named = self.standings, list(self.standings.runs.items())
        by_loss = sorted(self.compared.runs, key=lambda run: -np.nan_to_num(run.loss, nan=np.inf))
        best = {run.record.instance: run.record for run in by_loss}
        for at in self._by_disagreement()[:MOST_LISTED]:
            name, runs = named[at]
            yield (
                name,
                _score_words(best[name], self.compared.settings.is_sum),
                [_instance_cell(runs[entrant]) for entrant in standings.order],
            )

    def _by_disagreement(self) -> list[int]:
        spread = np.ptp(quality(self.standings.losses[:, :-1]).mean(axis=2), axis=1)
        return np.argsort(-spread, kind="stable").tolist()

    def _moments(self, names: Sequence[str]) -> Floats:
        runs = [
            run
            for standings in self._sources()
            for name in names
            for own in standings.runs.get(name, ())
            for run in own
        ]
        return charts.moments_until(self.standings.limit.amount, runs)

    def _sources(self) -> list[Standings]:
        """A run without a trace has only its last answer. The shorter runs supply the others."""
        settings, own = self.compared.settings, self.standings
        if not settings.is_sum and settings.top_k == 1:
            return [own]
        return [
            other for other in self.compared.standings if other.limit.amount <= own.limit.amount
        ]

    def _distribution(self, title: str, efforts: Floats, moments: Floats) -> ShareChart:
        shares = charts.distribution(efforts, moments)
        return ShareChart(title, moments, shares, bool(self.standings.limit.work))

    def _quality_chart(self, title: str, names: Sequence[str], moments: Floats) -> ShareChart:
        def curve(name: str, entrant: int, seed: int) -> list[tuple[float, float]]:
            runs = (own.runs[name][entrant][seed] for own in sources if name in own.runs)
            return sorted(point for run in runs for point in run.curve)

        sources, (_, entrants, seeds) = self._sources(), self.standings.losses.shape
        curves = [
            [[curve(name, at, seed) for seed in range(seeds)] for at in range(entrants - 1)]
            for name in names
        ]
        shares = charts.mean_quality(curves, moments)
        return ShareChart(title, moments, shares, bool(self.standings.limit.work), False)


def _instance_cell(runs: Sequence[JudgedRun]) -> Shaded:
    losses = [run.loss for run in runs if run.loss < math.inf]
    if not losses:
        return Shaded("no answer", -1)
    proofs = sorted(effort for run in runs if (effort := run.effort_to_proof) is not None)
    hint = f"from {_loss_words(min(losses))} to {_loss_words(max(losses))}; {len(proofs)} proved"
    if len(proofs) > len(runs) // 2 and not max(losses):
        words = charts.operations if runs[0].record.work_limit else duration
        return Shaded(f"✓ {words(proofs[len(runs) // 2])}", 0.5, hint=hint)
    text = _loss_words(median(losses)) + f" ({len(losses)} of {len(runs)})" * (
        len(losses) < len(runs)
    )
    return Shaded(text, quality(np.array([run.loss for run in runs])).mean() - 1, hint=hint)


def _score_words(record: RunRecord, is_sum: bool) -> str:
    if record.score is None:
        return record.status
    return ("" if record.score_is_exact else "about " if is_sum else "≥ ") + log10(record.score)


def _limit_words(limit: RunLimit) -> str:
    work = limit.work
    return f"{charts.operations(work)} operations" if work else round_time(limit.deadline)


def _loss_words(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 100 else f"{loss:.3g}"


def _rank_and_quality(row: dict[str, float]) -> str:
    rank = "" if row["mean_rank"] is None else f"{row['mean_rank']:.2f} "
    return f"{rank}({row['quality']:.3f})"


def _was_slowed(run: JudgedRun) -> bool:
    elapsed = run.record.elapsed or 0.0
    return elapsed > TIMED_SECONDS and (run.record.cpu_seconds or 0.0) < FAIR_SHARE * elapsed
