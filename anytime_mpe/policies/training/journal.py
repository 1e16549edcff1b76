"""Training's jobs in a journal."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from anytime_mpe.policies.features.query import FEATURES
from anytime_mpe.policies.jobs import Jobs, Progress
from anytime_mpe.policies.journal import JournalFile, key_of
from anytime_mpe.policies.training.runs import Job, JobRecord, run_job

JOURNAL_VERSION = 1


class Journal:
    def __init__(self, path: Path, runner: Jobs, progress: Progress) -> None:
        self._path, self._runner, self._progress = path, runner, progress

    def records(self, stage: str, jobs: Sequence[Job]) -> list[JobRecord]:
        """The outcome of each job, running those that the file lacks."""
        keys = [key_of(JOURNAL_VERSION, FEATURES, job.source.key, *job[1:]) for job in jobs]
        run, progress = partial(self._runner.run, run_job), partial(self._progress, stage)
        with JournalFile(self._path, JobRecord, JOURNAL_VERSION) as file:
            file.complete(dict(zip(keys, jobs, strict=True)), run, progress)
        return [file.records[key] for key in keys]
