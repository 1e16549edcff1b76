"""Training's jobs in a journal."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from anytime_mpe.policies.features.query import FEATURES
from anytime_mpe.policies.jobs import Jobs, Progress
from anytime_mpe.policies.journal import JournalFile, key_of
from anytime_mpe.policies.training.runs import Job, JobRecord, run_job

JOURNAL_VERSION = 1
KEYED_FEATURES = FEATURES[:26]  # version 1 has these in its keys; later ones are added on reading


class Journal:
    def __init__(self, path: Path, runner: Jobs, progress: Progress) -> None:
        self._path, self._runner, self._progress = path, runner, progress

    def records(self, stage: str, jobs: Sequence[Job]) -> list[JobRecord]:
        """The outcome of each job, running the solvers that the file lacks."""
        run, progress = partial(self._runner.run, run_job), partial(self._progress, stage)
        with JournalFile(self._path, JobRecord, JOURNAL_VERSION) as file:
            lineups = sorted({tuple(record.traces) for record in file.records.values()})
            resumed = {job_key(job): _resumed(job, lineups, file.records) for job in jobs}
            file.complete(resumed, run, progress)
        return [file.records[job_key(job)] for job in jobs]


def job_key(job: Job) -> str:
    parts = job.source.key, job.solvers, job.deadlines, job.memory
    return key_of(JOURNAL_VERSION, KEYED_FEATURES, *parts, *filter(None, [job.source.digest]))


def _resumed(job: Job, lineups: Sequence[tuple[str, ...]], records: Mapping[str, JobRecord]) -> Job:
    """With the records of the jobs that differ from it only in their solvers."""
    sources = job.source._replace(digest=""), job.source  # the first release's keys have none
    keys = dict.fromkeys(
        job_key(job._replace(source=source, solvers=solvers))
        for source in sources
        for solvers in lineups
    )
    return job._replace(earlier=tuple(records[key] for key in keys if key in records))
