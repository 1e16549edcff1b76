"""`compare`: every entrant on every instance, with each seed and deadline."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby, product
from os import PathLike
from pathlib import Path

from anytime_mpe.actors.cores import MOST_WORKERS
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.comparison import settings as checks
from anytime_mpe.comparison.entrants import DEFAULT_PLAN, Entrant, checked_entrants
from anytime_mpe.comparison.instances import FolderInstance, InstanceReader, chosen_models
from anytime_mpe.comparison.output import output_folder, set_aside, write_files
from anytime_mpe.comparison.results import ComparedRuns
from anytime_mpe.comparison.runs import RunOrder, run_once
from anytime_mpe.comparison.settings import MOST_RUNS, RunLimit, RunSettings
from anytime_mpe.formats.folder_cases import FolderCases
from anytime_mpe.formats.folders import file_beside
from anytime_mpe.formats.loading import load
from anytime_mpe.jobs.journal import JournalFile, key_of
from anytime_mpe.jobs.protocol import Progress, WithCommon
from anytime_mpe.jobs.run_records import (
    RUN_JOURNAL,
    RUN_RECORD_VERSION,
    RunRecord,
    as_unicode,
)
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_count
from anytime_mpe.queries import options

_Given = str | PathLike[str]
_PlannedRun = tuple[FolderInstance, RunRecord]
_log = logging.getLogger("anytime_mpe")


def compare(
    folder: _Given,
    entrants: _Given | Iterable[_Given] | Mapping[str, _Given] = DEFAULT_PLAN,
    deadlines: float | Iterable[float] | None = None,
    seeds: int | Iterable[int] = 1,
    *,
    output: _Given | None = None,
    work: float | Iterable[float] | None = None,
    question: str | None = None,
    over: Iterable[str] | None = None,
    of: Iterable[str] | None = None,
    top_k: int = 1,
    only: str | Iterable[str] = (),
    workers: int = 1,
    memory_limit: int | str = "1GB",
    parallel: int | None = None,
    ray: str | None = None,
    carry: Sequence[str] = (),
    encoding: str | None = None,
    load: Callable[[Path], Model] = load,
    progress: Progress | None = None,
) -> ComparedRuns:
    """Run each entrant on each instance of ``folder``, with each deadline and seed.

    A comparison may have 64 entrants and a million runs. A run in ``output`` is reused only for the
    same model, evidence, entrant, settings and code of this package. For a solver of your own, that
    means its attributes, its file and the modules of yours that it imports. A class that has no
    file, as in a notebook, is run again each time. Other runs stay in the journal, and the tables
    and report that show them move to a folder ``earlier-N``.

    Parameters
    ----------
    entrants
        ``"default"``, solvers' names, and files of portfolios or selectors. A mapping names them.
    deadlines, work
        One or several, as for `Engine.submit`. With ``work`` there is at most one deadline.
    seeds
        How many, or which.
    output
        A folder for the journal, the tables and the report. Its finished runs are not run again,
        and a Ctrl-C leaves the tables and the report of those so far.
    question
        ``"mpe"``, ``"marginal-map"``, ``"posteriors"``, or ``"evidence"`` for P(e).
    over, of
        For every model, as for `Engine`. Without ``over``, marginal MAP reads ``.query`` files.
    only
        Patterns such as ``"pedigree*"``, for the models to take.
    workers, memory_limit
        Of each run.
    parallel
        How many runs at once. By default as many as the machine or the cluster has room for.
    carry, encoding
        Of the case tables, as for `load_cases`.
    load
        Reads a model's file.
    progress
        Called with a stage's name, its steps done, and all its steps.
    """
    settings = checks.checked_settings(question, over, of, top_k, workers, memory_limit)
    chosen = checked_entrants(entrants, settings)
    grid = checks.checked_limits(deadlines, work), checks.checked_seeds(seeds)
    if parallel is not None:
        parallel = check_count("parallel", parallel, 1, MOST_WORKERS)
    if ray in (None, "local"):
        parallel = checks.runs_at_once(parallel, settings)
    home, tell = Path(options.path("folder", folder)), progress or (lambda *_: None)
    models, tables = (
        chosen_models(home, checks.names(only)),
        FolderCases(checks.names(carry), encoding),
    )

    def run(stack: ExitStack, missing: list[_PlannedRun]) -> Iterator[tuple[int, RunRecord]]:
        runner = stack.enter_context(JobRunner(parallel, ray, cores=settings.workers))
        return runner.run(
            partial(run_once, {entrant.name: entrant for entrant in chosen}, settings),
            _with_models(missing, load),
            lambda item, error: item.own.record.failed(str(error)),
        )

    with ExitStack() as outer:
        target = output_folder(output or outer.enter_context(tempfile.TemporaryDirectory()))
        journal = outer.enter_context(
            JournalFile(target / RUN_JOURNAL, RunRecord, RUN_RECORD_VERSION)
        )
        instances = InstanceReader(settings, load, tables).read(models, tell)
        tables.check_carried(home)
        _warn_of(instances, settings, question)
        planned = _planned_runs(instances, chosen, *grid, settings)
        journal.records = {key: own for key, own in journal.records.items() if not own.error}
        set_aside(target, journal.records.keys() - planned.keys())
        journal.records = {key: run for key, run in journal.records.items() if not run.is_cut_short}
        runnable = {key: own for key, own in planned.items() if not own[0].error}

        def save_finished() -> ComparedRuns:
            records = [
                record.failed(instance.error) if instance.error else journal.records[key]
                for key, (instance, record) in planned.items()
                if instance.error or key in journal.records
            ]
            references = {as_unicode(own.name): own.reference for own in instances}
            names, title = [own.name for own in chosen], as_unicode(home.resolve().name)
            compared = ComparedRuns(title, settings, names, *grid, references, records)
            if output:
                write_files(compared, target)
            return compared

        try:
            with ExitStack() as stack:
                journal.complete(runnable, partial(run, stack), partial(tell, "Runs"))
        except KeyboardInterrupt:
            if journal.records.keys() & runnable:
                save_finished()
            raise
        return save_finished()


def _warn_of(instances: list[FolderInstance], settings: RunSettings, question: str | None) -> None:
    for instance in instances:
        if instance.error:
            _log.warning("Left out: %s", instance.error)
    is_mpe_by_default = question is None and settings.question == checks.MPE
    paths = {own.path for own in instances}
    if is_mpe_by_default and any(file_beside(path, ".query") for path in paths):
        _log.warning("Note: the question is the MPE. The .query files are for marginal-map.")


def _planned_runs(
    instances: list[FolderInstance],
    entrants: list[Entrant],
    limits: list[RunLimit],
    seeds: tuple[int, ...],
    settings: RunSettings,
) -> dict[str, _PlannedRun]:
    """By key. Entrants take turns, so that a change in the machine's load falls on all alike."""
    if (count := len(instances) * len(limits) * len(seeds) * len(entrants)) > MOST_RUNS:
        raise InputError(f"That is {count:,} runs, and a comparison may have {MOST_RUNS:,}.")
    planned = {}
    for instance in instances:
        variables = key_of(instance.variables)
        for limit, seed, entrant in product(limits, seeds, entrants):
            record = RunRecord(
                instance=as_unicode(instance.name),
                entrant=entrant.name,
                deadline=limit.deadline,
                work_limit=limit.work,
                seed=seed,
                question=settings.question,
                top_k=settings.top_k,
                workers=settings.workers,
                memory_limit=settings.memory_limit,
                model_digest=instance.model_digest,
                instance_digest=instance.digest,
                entrant_digest=entrant.digest,
                only_solver=entrant.solver,
            )
            key = key_of(record, variables)
            planned[key] = instance, record.with_fields(key=key)
    return planned


def _with_models(
    missing: list[_PlannedRun], load: Callable[[Path], Model]
) -> Iterator[WithCommon[Model | str, RunOrder]]:
    """A run gets the model itself, so the nodes of a cluster need no files."""
    for path, runs in groupby(missing, lambda run: run[0].path):
        model: Model | str
        try:
            model = load(path)
        except InputError as error:
            model = str(error)
        for instance, record in runs:
            if isinstance(model, Model) and model.digest != instance.model_digest:
                model = f"{path}: The file changed during the comparison."
            yield WithCommon(model, RunOrder(record, instance.evidence, instance.variables))
