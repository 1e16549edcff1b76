"""The runs of `compare`, as traces that training then need not make.

It takes the MPE runs that the same code made of single solvers on one worker, with the largest of
the configuration's ``memory_mb``, that have a proof or used three quarters of their deadline in CPU
time. Of several it takes the median. Training runs ``clique-tree`` itself, to measure its memory.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from anytime_mpe.jobs.digests import single_solver_digest
from anytime_mpe.jobs.journal import key_of, read_journal
from anytime_mpe.jobs.run_records import RUN_JOURNAL, RUN_RECORD_VERSION, RunRecord
from anytime_mpe.model.errors import InputError
from anytime_mpe.policies.planning.allocation import EXACT
from anytime_mpe.policies.training.runs import Job
from anytime_mpe.policies.training.sources import Source
from anytime_mpe.policies.training.traces import Trace
from anytime_mpe.solvers.registry import is_registered

LONG_ENOUGH = 0.75  # of a job's last deadline, in CPU time
_log = logging.getLogger("anytime_mpe")


class ComparedTraces:
    """Of single solvers on one worker, for the MPE. The clique tree's lack its peak memory."""

    def __init__(self, outputs: Iterable[Path], sources: Iterable[Source], memory: int) -> None:
        digests = {source.digest for source in sources}
        self._runs: dict[tuple[str, str | None], list[RunRecord]] = defaultdict(list)
        for output in outputs:
            records = read_journal(output / RUN_JOURNAL, RunRecord, RUN_RECORD_VERSION).values()
            usable = [own for own in records if own.instance_digest in digests and _is_usable(own)]
            if not usable:
                raise InputError(
                    "No run here is of a single solver on one worker, for the MPE of an instance "
                    "in `folders`.",
                    output,
                )
            if all(own.memory_limit != memory for own in usable):
                _log.warning(
                    "Note: no run in %s is used, since none had %d MB, the largest of `memory_mb`.",
                    output,
                    memory // 2**20,
                )
            solvers = filter(is_registered, {run.only_solver or "" for run in usable})
            current = set(map(single_solver_digest, solvers))
            if not (usable := [run for run in usable if run.entrant_digest in current]):
                _log.warning("Note: no run in %s is used, since other code made them.", output)
            for run in usable:
                self._runs[run.instance_digest, run.only_solver].append(run)

    def added_to(self, job: Job) -> Job:
        """With each solver's median run. They join its key, so that no older outcome is reused."""
        if job.source.asks != "mpe":
            return job
        chosen: dict[str, RunRecord] = {}
        for solver in job.solvers:
            runs = self._runs.get((job.source.digest, solver), ())
            if fitting := [own for own in runs if _fits(own, job)]:
                fitting.sort(key=lambda own: _merit(_trace(own), job.deadlines[-1]))
                chosen[solver] = fitting[len(fitting) // 2]
        if not chosen:
            return job
        traces = {solver: _trace(own) for solver, own in chosen.items()}
        source = job.source._replace(key=key_of(job.source.key, traces))
        return job._replace(source=source, compared=tuple(traces.items()))


def _is_usable(run: RunRecord) -> bool:
    is_plain = (run.question, run.top_k, run.workers) == ("mpe", 1, 1)
    return is_plain and run.only_solver not in (None, EXACT) and not (run.error or run.faults)


def _fits(run: RunRecord, job: Job) -> bool:
    is_long = (run.cpu_seconds or 0.0) >= LONG_ENOUGH * job.deadlines[-1]
    return run.memory_limit == job.memory and (run.proved or is_long)


def _trace(run: RunRecord) -> Trace:
    """Training is timed by the CPU, so time that went to other load is taken out, evenly."""
    elapsed = run.elapsed or math.inf
    share = min(1.0, (run.cpu_seconds or elapsed) / elapsed)
    trace = Trace(proved_at=share * elapsed if run.proved else None)
    for step in run.trace:
        if step.log10_prob is not None and step.log10_prob > trace.answer(math.inf)[0]:
            trace.times.append(share * step.elapsed)
            trace.values.append(step.log10_prob)
    return trace


def _merit(trace: Trace, seconds: float) -> tuple[float, float, float]:
    value, found_at = trace.answer(seconds)
    return value, -(trace.proved_at or math.inf), -found_at
