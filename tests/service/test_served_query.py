"""A served query over a scripted query, so that the order of events is certain."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.result import Improvement, Result, Status
from anytime_mpe.queries.follow_ups import LaterQueries
from anytime_mpe.queries.solver_query import OverloadedError
from anytime_mpe.service.asking import KINDS, Asking
from anytime_mpe.service.limits import Limits
from anytime_mpe.service.models import StoredModel
from anytime_mpe.service.schemas import Question, State
from anytime_mpe.service.served_query import ServedQuery
from tests.service.serving import PATIENCE, RAIN

FINDINGS = resolve_evidence(RAIN, {"Rain": "no", "Lawn": "dry"})


def estimate(score, status=Status.FEASIBLE, **fields):
    trace = (Improvement(0.0, score, 0.0, "test"),)
    later = LaterQueries(None, None, RAIN, FINDINGS, None, PATIENCE)
    fields |= {"states": np.array([0, 0]), "log10_prob": score, "follow_up": later}
    return Result(RAIN, FINDINGS, status, trace=trace, **fields)


class ScriptedQuery:
    def __init__(self, first, deadline=PATIENCE):
        self.deadline = deadline
        self._best, self._done, self._steps = first, False, asyncio.Queue()

    def improve(self, result):
        self._best = result
        self._steps.put_nowait(result)

    def cancel(self):
        self._done = True
        self._steps.put_nowait(None)

    def best(self):
        return self._best

    def done(self):
        return self._done

    async def __aiter__(self):
        while result := await self._steps.get():
            yield result

    def __await__(self):
        yield from self._steps.get().__await__()
        return self._best


def serve(query, threads, posterior=False):
    body, stored = Question(model="rain", posterior=posterior), StoredModel(RAIN, "", "", False)
    return ServedQuery(query, Asking(KINDS[0], body, Limits(), "rain", stored), threads, None)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as threads:
        yield threads


def final_answer(threads, result, posterior=False, engine=None):
    async def scenario():
        served = serve(query := ScriptedQuery(result), threads, posterior)
        query.cancel()
        await served.run(engine)
        return json.loads(await served.result())

    return asyncio.run(scenario())


def test_a_slow_follower_skips_to_the_latest_and_gets_the_result(threads):
    async def scenario():
        served = serve(query := ScriptedQuery(estimate(-10.0)), threads)
        running, stream = asyncio.create_task(served.run(None)), served.events()
        query.improve(estimate(-9.0))
        received = [await anext(stream)]
        for score in (-8.0, -7.0, -6.0):
            query.improve(estimate(score))
            await asyncio.sleep(0)
        received.append(await anext(stream))
        query.improve(estimate(-5.0))
        query.cancel()
        await running
        return received + [event async for event in stream]

    parts = [event.split(b"\ndata: ") for event in asyncio.run(scenario())]
    assert [(kind, json.loads(data)["log10_prob"]) for kind, data in parts] == [
        (b"event: estimate", -9.0),
        (b"event: estimate", -6.0),
        (b"event: result", -5.0),
    ]


def test_the_posterior_is_computed_only_on_request(threads, engine):
    result = estimate(-3.0)
    assert final_answer(threads, result, engine=engine)["log10_posterior"] is None
    answer = final_answer(threads, result, True, engine)
    assert answer["log10_posterior"] == pytest.approx(-3.0 - np.log10(0.8 * 0.9))


def test_an_overloaded_engine_leaves_the_answer_whole(threads, engine, monkeypatch):
    def refuse(*_):
        raise OverloadedError

    monkeypatch.setattr(LaterQueries, "submit_conflict", refuse)

    answer = final_answer(threads, estimate(-np.inf, Status.IMPOSSIBLE), engine=engine)

    assert answer["conflict"] == ["Rain", "Lawn"]


@pytest.mark.parametrize("pause", [0, 0.05])
def test_a_cancel_ends_a_slow_posterior(threads, engine, monkeypatch, pause):
    async def scenario():
        slow, started = ScriptedQuery(None), []
        monkeypatch.setattr(LaterQueries, "submit_evidence", lambda *a: started.append(a) or slow)
        served = serve(query := ScriptedQuery(estimate(-3.0)), threads, posterior=True)
        query.cancel()
        running = asyncio.create_task(served.run(engine))
        await asyncio.sleep(pause)
        served.stop(State.CANCELLED)
        await asyncio.wait_for(running, PATIENCE)
        assert slow.done() and started[0][0].seconds_left == Limits().follow_up_seconds
        return json.loads(await served.result())

    answer = asyncio.run(scenario())
    assert (answer["log10_prob"], answer["log10_posterior"]) == (-3.0, None)


def test_a_fault_is_reported_without_its_text(threads):
    answer = final_answer(threads, estimate(-1.0, faults=("OSError: /srv/private/file",)))
    assert len(answer["faults"]) == 1
    assert "private" not in json.dumps(answer)
