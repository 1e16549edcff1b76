"""One run: an entrant's query on an instance, in a new engine, in a process of its own."""

import faulthandler
import math
import os
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.comparison.entrants import Entrant
from anytime_mpe.comparison.settings import RunSettings
from anytime_mpe.engine.engine import Engine
from anytime_mpe.jobs.protocol import NODE_VARIABLE, WithCommon
from anytime_mpe.jobs.run_records import RunRecord, TracedStep
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result, strict_json
from anytime_mpe.queries.query import wait_for
from anytime_mpe.questions.choosing import question_of

STUCK_SECONDS = 60.0  # past the deadline, for a solver that never lets go of the GIL
_MOST_SECONDS = 1e8  # faulthandler's limit is not far above


class RunOrder(NamedTuple):
    """``record`` says what to run, and has no outcome yet."""

    record: RunRecord
    evidence: Evidence
    variables: tuple[int, ...] | None


def run_once(
    entrants: Mapping[str, Entrant], settings: RunSettings, item: WithCommon[Any, RunOrder]
) -> RunRecord:
    """The common part is the model, or why it could not be read again."""
    model, order = item
    if isinstance(model, str):
        return order.record.failed(model)
    _exit_if_a_solver_hangs()
    entrant = entrants[order.record.entrant]
    try:
        with _engine(entrant, settings) as engine:
            return _timed(engine, entrant, settings, model, order)
    except InputError as error:
        return order.record.failed(str(error))
    except Exception as error:
        return order.record.failed(f"{type(error).__name__}: {error}")


def _exit_if_a_solver_hangs() -> None:
    """One from an earlier run would take a core from this run, which then gets a new process."""
    if any(thread.name == "anytime-mpe-worker" for thread in threading.enumerate()):
        os._exit(1)


@contextmanager
def _engine(entrant: Entrant, settings: RunSettings) -> Iterator[Engine]:
    """A new one, so that no run gains from what another has learned of the model."""
    with tempfile.TemporaryDirectory() as folder:
        if selectors := Path(folder, "selectors.json") if entrant.selectors else None:
            selectors.write_bytes(entrant.selectors or b"")
        engine = Engine(settings.workers, memory_limit=settings.memory_limit, selectors=selectors)
    with engine:
        yield engine


def _timed(
    engine: Engine, entrant: Entrant, settings: RunSettings, model: Model, order: RunOrder
) -> RunRecord:
    record, evidence, positions = order
    variables = None if positions is None else list(map(model.name_at, positions))
    given: dict[str, Any] = {"seed": record.seed, "portfolio": entrant.portfolio}
    given |= {"solvers": entrant.solver and [entrant.solver], "work": record.work_limit}
    patience = min(record.deadline + STUCK_SECONDS, _MOST_SECONDS)
    faulthandler.dump_traceback_later(patience, exit=True, file=2)
    began = process_time()
    try:
        question = question_of(model, record.deadline, settings.keywords(variables) | given)
        outcome = wait_for(partial(engine.ask, question, evidence))
        cpu_seconds = process_time() - began
    finally:
        faulthandler.cancel_dump_traceback_later()
    return record.with_fields(
        status=outcome.status.value,
        solver=outcome.solver,
        elapsed=outcome.elapsed,
        cpu_seconds=cpu_seconds,
        work=int(outcome.work),
        repeatable=outcome.repeatable,
        timed_out=outcome.timed_out,
        package_version=outcome.package_version,
        host=os.environ.get(NODE_VARIABLE) or socket.gethostname(),
        faults=outcome.faults,
        proved=outcome.is_complete,
        **(_sums if settings.is_sum else _answer)(outcome),
    )


def _answer(result: Result) -> dict[str, Any]:
    top_k = result.top_k
    scores = [result.log10_prob, *(other.log10_prob for other in result.alternatives)]
    total = np.logaddexp.reduce(np.multiply(scores, math.log(10))) / math.log(10)
    return {
        "score": strict_json(total if top_k > 1 else result.log10_prob),
        "score_is_exact": result.states is not None
        and result.score_is_exact
        and all(other.score_is_exact for other in result.alternatives),
        "upper_bound": strict_json(result.log10_upper_bound) if top_k == 1 else None,
        "trace": [
            TracedStep(*strict_json([getattr(step, name) for name in TracedStep._fields]))
            for step in result.trace
        ],
    }


def _sums(posteriors: Posteriors) -> dict[str, Any]:
    lower, upper = strict_json(posteriors.log10_evidence_bounds)
    values = posteriors.values
    return {
        "score": strict_json(posteriors.log10_evidence),
        "score_is_exact": posteriors.exact or (lower is not None and lower == upper),
        "lower_bound": lower,
        "upper_bound": upper,
        "posteriors": None if values is None else values.astype("<f4").tobytes(),
    }
