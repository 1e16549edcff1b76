"""What the cases of a table have cost, and what other processes would save."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from math import inf
from statistics import median
from time import monotonic, thread_time
from typing import NamedTuple

from anytime_mpe.formats.cases import CaseBlock

MEASURED_BLOCKS = 8


class CaseCosts(NamedTuple):
    """Seconds of CPU for a case. Only ``finding`` runs side by side on threads."""

    reading: float = 0.0  # and writing, which both stay with the caller
    finding: float = 0.0
    formatting: float = 0.0
    elapsed: float = 0.0  # by the clock, for finding and formatting

    @property
    def most_threads(self) -> float:
        """For whose blocks the caller has time to format."""
        return 1 + self.finding // self.formatting if self.formatting else inf

    def gain(self, threads: int, processes: float) -> float:
        """The seconds that a case saves if so many processes do the work of ``threads``."""
        total = self.reading + self.finding + self.formatting
        on_threads = max(self.reading + self.formatting, total / threads)
        return on_threads - max(self.reading, total / processes)


class CostMeter:
    """Times the latest blocks. Only `finding` is for other threads than the caller's."""

    def __init__(self) -> None:
        self._reading: deque[tuple[float, float]] = deque([(0.0, 0.0)], MEASURED_BLOCKS)
        self._finding, self._formatting = self._reading.copy(), self._reading.copy()
        self._counted_to = thread_time()

    def note_read(self, block: CaseBlock) -> None:
        self._reading.append(((thread_time() - self._counted_to) / _rows(block), 0.0))
        self._counted_to = thread_time()

    def finding(self, block: CaseBlock) -> AbstractContextManager[None]:
        return _timed(self._finding, _rows(block))

    @contextmanager
    def formatting(self, block: CaseBlock) -> Iterator[None]:
        with _timed(self._formatting, _rows(block)):
            yield
        self._counted_to += self._formatting[-1][0] * _rows(block)

    def costs(self) -> CaseCosts:
        steps = self._reading, self._finding.copy(), self._formatting
        reading, finding, formatting = (median(cpu for cpu, _ in step) for step in steps)
        elapsed = sum(median(seconds for _, seconds in step) for step in steps)
        return CaseCosts(reading, finding, formatting, elapsed)


@contextmanager
def _timed(times: deque[tuple[float, float]], rows: int) -> Iterator[None]:
    cpu, clock = thread_time(), monotonic()
    yield
    times.append(((thread_time() - cpu) / rows, (monotonic() - clock) / rows))


def _rows(block: CaseBlock) -> int:
    return max(1, len(block.lines) + len(block.others))
