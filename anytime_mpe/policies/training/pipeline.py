"""From a configuration to selectors: instances, a pilot, traced runs, and learning.

The output folder gets these files:

- ``selectors.json`` has the selectors, each as a sum of decision trees, with the weights of the
  time shares, a version and the configuration. To ship it, copy it to ``anytime_mpe/policies/``.
- ``summary.json`` has each learner's regret and accuracy, the features selected, the blends'
  weights and losses, and the solvers' ranks.
- ``trees.png`` and ``ranks.png`` show small trees and the ranks. They need the ``report`` extra.
- ``runs.jsonl`` has each finished job. A run is reused only by the same code of this package.

A ``selectors.json`` of version 1 opens as a blend of its trees: approximate 40%, partner 15%, proof
22%, exact 11% and hedge 12%. It gives no time to solvers that it never saw.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

from anytime_mpe.jobs.protocol import Jobs
from anytime_mpe.policies.planning.allocation import EXACT, PROVER
from anytime_mpe.policies.selectors import Blend, Selectors
from anytime_mpe.policies.teams import MARGINAL_CHOICES, POSTERIOR_CHOICES, members
from anytime_mpe.policies.training.adaptation import learn_weights, replays
from anytime_mpe.policies.training.compared import ComparedTraces
from anytime_mpe.policies.training.comparison import Comparison, compare
from anytime_mpe.policies.training.configuration import Configuration
from anytime_mpe.policies.training.datasets import (
    Finished,
    exact_dataset,
    proof_dataset,
)
from anytime_mpe.policies.training.journal import Journal, Progress
from anytime_mpe.policies.training.regret import greedy_cover
from anytime_mpe.policies.training.runs import Job
from anytime_mpe.policies.training.shares import Blending, learn_shares
from anytime_mpe.policies.training.simulation import Contests, contests
from anytime_mpe.policies.training.sources import ReadFolder, Source, generated, in_folder

FIRST_ADAPTING = 1000  # the number of the first instance for the time shares


class Training(NamedTuple):
    """The selectors, how each was learned, and the solvers that the pilot ruled out."""

    selectors: Selectors
    comparisons: dict[str, Comparison]
    blendings: dict[str, Blending]
    dropped: tuple[str, ...]


def train(
    configuration: Configuration,
    home: Path,
    journal_file: Path,
    runner: Jobs,
    progress: Progress,
    read_folder: ReadFolder = in_folder,
) -> Training:
    """``home`` is where the configuration's relative folders start."""
    journal = Journal(journal_file, runner, progress)
    deadlines = tuple(sorted(set(configuration.deadlines)))
    longer = tuple(sorted({own for own in configuration.long_deadlines if own > deadlines[-1]}))
    memory, long_share = max(configuration.memory_mb) * 2**20, configuration.long_share

    def run(
        stage: str,
        sources: Sequence[Source],
        solvers: tuple[str, ...],
        share: float,
        longer: tuple[float, ...] = (),
    ) -> Finished:
        jobs = [
            compared.added_to(
                Job(own, solvers, _deadlines_of(own, deadlines, longer, share), memory)
            )
            for own in sources
        ]
        return list(zip(jobs, journal.records(stage, jobs), strict=True))

    piloted, others, exact_only, marginal, posteriors = _sources(configuration, home, read_folder)
    outputs = [home / Path(folder).expanduser() for folder in configuration.comparisons]
    compared = ComparedTraces(outputs, piloted + others, memory)
    candidates = finalists = configuration.candidates
    finished: Finished = []
    if len(candidates) > configuration.finalists:
        everyone = (EXACT, PROVER, *candidates)
        finished = run("Pilot of every solver", piloted, everyone, 0.0)
        finalists = _finalists(contests(finished, everyone), configuration)
    else:
        others = piloted + others
    choices = (EXACT, PROVER, *finalists)
    finished = [*finished, *run("Runs of the finalists", others, choices, long_share, longer)]
    trees = run("Runs of the clique tree", exact_only, (EXACT,), 1.0)
    sums = {
        "marginal": run("Runs of marginal MAP", marginal, MARGINAL_CHOICES, long_share),
        "posteriors": run("Runs of posteriors", posteriors, POSTERIOR_CHOICES, long_share),
    }
    dropped = tuple(name for name in candidates if name not in finalists)
    alone = tuple(dict.fromkeys(name for choice in choices for name in members(choice)))
    adapting = run("Runs for the time shares", _adapting(configuration), alone, 1.0)
    selectors, comparisons, blendings = _learn(
        configuration, choices, finished, trees, sums, progress
    )
    if queries := replays(adapting, selectors):
        weights = learn_weights(queries, configuration.seed, partial(progress, "Replays"))
        selectors = replace(selectors, weights=weights)
    return Training(selectors, comparisons, blendings, dropped)


def _learn(
    configuration: Configuration,
    choices: Sequence[str],
    finished: Finished,
    trees: Finished,
    sums: Mapping[str, Finished],
    progress: Progress,
) -> tuple[Selectors, dict[str, Comparison], dict[str, Blending]]:
    limits = [megabytes * 2**20 for megabytes in configuration.memory_mb]
    played = contests(finished, choices)
    tables = {
        "exact": exact_dataset([*finished, *trees], limits),
        "proof": proof_dataset(finished),
        "approximate": played.singles(),
    }
    comparisons: dict[str, Comparison] = {}
    for name, data in tables.items():
        progress("Learning", len(comparisons), len(tables) + 1)
        comparisons[name] = compare(data, configuration)
    progress("Learning", len(tables), len(tables) + 1)
    blendings = {"shares": learn_shares(played, configuration, comparisons["approximate"])}
    for name, solvers in (("marginal", MARGINAL_CHOICES), ("posteriors", POSTERIOR_CHOICES)):
        if sums[name]:
            blendings[name] = learn_shares(contests(sums[name], solvers), configuration)
    progress("Learning", len(tables) + 1, len(tables) + 1)
    blends = (
        blendings[name].blend if name in blendings else Blend(()) for name in ("shares", *sums)
    )
    shares, marginal, posteriors = blends
    exact, proof = comparisons["exact"].selector, comparisons["proof"].selector
    selectors = Selectors(exact, proof, shares, marginal, posteriors)
    return selectors, comparisons, blendings


def _finalists(pilot: Contests, configuration: Configuration) -> tuple[str, ...]:
    """The favourites, and as many others as make up the number, to do best together."""
    always, choices = (EXACT, PROVER), pilot.choices
    given = [own for own, name in enumerate(choices) if name in always + configuration.favourites]
    cover = greedy_cover(pilot.singles().losses, len(always) + configuration.finalists, given)
    return tuple(choices[column] for column in cover[len(always) :])


def _sources(
    configuration: Configuration, home: Path, read_folder: ReadFolder
) -> list[list[Source]]:
    """Those for the pilot, the finalists, the clique tree alone, marginal MAP and posteriors."""

    def numbered(start: int, stop: int) -> list[Source]:
        return [
            generated(family, configuration.seed, number, configuration.scale)
            for family in dict.fromkeys(configuration.families)
            for number in range(start, stop)
        ]

    count = configuration.instances
    piloted = numbered(0, min(count, configuration.pilot_instances))
    others = numbered(configuration.pilot_instances, count)
    marginal = numbered(0, configuration.marginal_instances)
    posteriors = numbered(0, configuration.posterior_instances)
    for folder in configuration.folders:
        own = list(read_folder(home / Path(folder).expanduser()))
        step = -(-len(own) // configuration.pilot_instances)
        piloted += own[::step]
        others += [source for place, source in enumerate(own) if place % step]
        marginal += own[: configuration.marginal_instances]
        posteriors += own[: configuration.posterior_instances]
    exact_only = numbered(count, count + configuration.exact_instances)
    sums = list(map(Source.as_marginal, marginal)), list(map(Source.as_posteriors, posteriors))
    return [piloted, others, exact_only, *sums]


def _adapting(configuration: Configuration) -> list[Source]:
    """Instances that the selectors have not seen, some of families that they have not seen."""
    return [
        generated(family, configuration.seed, FIRST_ADAPTING + number, configuration.scale)
        for family in dict.fromkeys((*configuration.families, *configuration.unfamiliar_families))
        for number in range(configuration.adaptation_instances)
    ]


def _deadlines_of(
    source: Source, deadlines: tuple[float, ...], longer: tuple[float, ...], long_share: float
) -> tuple[float, ...]:
    """From the last of ``deadlines`` on, each is reached by ``long_share`` of those before it.

    The draw is from the source alone, so that its run is still of use when instances are added.
    """
    draw = Random(source.key).random()
    reached = sum(draw < long_share**step for step in range(1, len(longer) + 2))
    return (*deadlines, *longer)[: max(len(deadlines) - 1 + reached, 1)]
