"""Makes a small table go to the workers, as a long one would."""

import math

from anytime_mpe.batch import blocks, schedule
from anytime_mpe.batch.schedule import BlockSchedule
from tests.actors.fakes import PATIENCE, eventually


def spread_at_once(monkeypatch, late_seconds=PATIENCE, workers=0):
    """Returns a list that gets each worker's outcomes. The table waits for so many ``workers``."""
    attempts, survey, note = [], BlockSchedule._survey, BlockSchedule._note

    def survey_until_ready(self, sample):
        eventually(lambda: survey(self, sample) or len(self._usable_workers()) >= workers)
        self._survey_at = math.inf

    def note_workers(self, attempt):
        attempts.extend([attempt] * bool(attempt.worker))
        note(self, attempt)

    monkeypatch.setattr(BlockSchedule, "_survey", survey_until_ready)
    monkeypatch.setattr(BlockSchedule, "_note", note_workers)
    monkeypatch.setattr(blocks, "MOST_ROWS", 8)
    monkeypatch.setattr(schedule, "START_SECONDS", 0)
    monkeypatch.setattr(schedule, "SECONDS_PER_BYTE", 0)
    monkeypatch.setattr(schedule, "LEAST_GAIN_SECONDS", -math.inf)
    monkeypatch.setattr(schedule, "LATE_SECONDS", late_seconds)
    return attempts
