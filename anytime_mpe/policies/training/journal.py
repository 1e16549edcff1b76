"""Training's jobs in a journal."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from anytime_mpe.jobs import digests
from anytime_mpe.jobs.journal import JournalFile, key_of
from anytime_mpe.jobs.protocol import Jobs, Progress
from anytime_mpe.policies.training.runs import Job, JobRecord, run_job

JOURNAL_VERSION = 1
_log = logging.getLogger("anytime_mpe")


class Journal:
    def __init__(self, path: Path, runner: Jobs, progress: Progress) -> None:
        self._path, self._runner, self._progress = path, runner, progress

    def records(self, stage: str, jobs: Sequence[Job]) -> list[JobRecord]:
        """The outcome of each job, running the solvers that the file lacks."""
        run, progress = partial(self._runner.run, run_job), partial(self._progress, stage)
        with JournalFile(self._path, JobRecord, JOURNAL_VERSION) as file:
            code = digests.package_digest()
            current = [record for record in file.records.values() if record.code == code]
            if jobs and file.records and not current:
                _log.warning(
                    "Note: other code made the runs in %s. They are kept, and new ones are made.",
                    self._path,
                )
            lineups = sorted({tuple(record.traces) for record in current})
            resumed = {job_key(job): _resumed(job, lineups, file.records) for job in jobs}
            file.complete(resumed, run, progress)
        return [file.records[job_key(job)] for job in jobs]


def job_key(job: Job) -> str:
    instance = job.source.key, job.source.digest
    return key_of(digests.package_digest(), instance, job.solvers, job.deadlines, job.memory)


def _resumed(job: Job, lineups: Sequence[tuple[str, ...]], records: Mapping[str, JobRecord]) -> Job:
    """With the records of the jobs that differ from it only in their solvers."""
    keys = (job_key(job._replace(solvers=solvers)) for solvers in lineups)
    return job._replace(earlier=tuple(records[key] for key in keys if key in records))
