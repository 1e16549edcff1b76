"""With stand-ins for workers. `tests/actors/test_cluster.py` has real ones."""

import math
from types import SimpleNamespace

import pytest

from anytime_mpe.batch import blocks, schedule
from anytime_mpe.batch.costs import CaseCosts, CostMeter
from anytime_mpe.formats.cases import CaseTable
from tests.batch.spreading import spread_at_once
from tests.batch.test_blocks import sample, written


class Worker:
    is_ready, is_near = True, False

    def __init__(self, kind, shared):
        self.kind, self.function, self.blocks = kind, shared.function, 0

    def start(self, block, done):
        self.blocks += 1
        if self.kind != "silent":
            done(self.function(block) if self.kind == "sound" else None)


def with_workers(engine, monkeypatch, *kinds):
    made = SimpleNamespace(workers=[], shared=None, is_closed=False)

    def spread(shared):
        made.workers, made.shared = [Worker(kind, shared) for kind in kinds], shared
        return SimpleNamespace(
            callers=lambda: made.workers, close=lambda: setattr(made, "is_closed", True)
        )

    monkeypatch.setattr(engine.dispatcher.host, "spread", spread)
    return made


@pytest.mark.parametrize("kinds", ["sound sound", "failing", "silent", "silent failing sound"])
def test_no_worker_loses_a_row_or_changes_their_order(pump, engine, tmp_path, monkeypatch, kinds):
    cases = sample(pump, tmp_path / "cases.csv", 150)
    expected = written(pump, cases, engine=engine)
    spread_at_once(monkeypatch, late_seconds=0.01)
    made = with_workers(engine, monkeypatch, *kinds.split())

    assert written(pump, cases, engine=engine) == expected
    assert all(worker.blocks for worker in made.workers) and made.is_closed
    assert all(worker.blocks <= 2 for worker in made.workers if worker.kind == "silent")


def test_a_silent_worker_does_not_let_blocks_pile_up(pump, engine, tmp_path, monkeypatch):
    cases, reads, ahead = sample(pump, tmp_path / "cases.csv", 600, odd=0), [], []
    spread_at_once(monkeypatch, late_seconds=0.1)
    with_workers(engine, monkeypatch, "silent", "sound")
    read = CaseTable.read_block
    monkeypatch.setattr(CaseTable, "read_block", lambda *given: reads.append(1) or read(*given))

    written(pump, cases, engine=engine, on_written=lambda _: ahead.append(len(reads)))

    assert ahead[0] <= (schedule.LATE_BLOCKS + 1) * 4 < len(reads) / 2


@pytest.mark.parametrize(
    ("milliseconds", "is_for_near"),
    [((2, 1, 2), None), ((60, 40, 0), None), ((1, 40, 1), False), ((2, 2, 20), True)],
    ids=["cheap", "reading", "finding", "formatting"],
)
def test_only_workers_that_would_save_time_get_blocks(
    pump, engine, tmp_path, monkeypatch, milliseconds, is_for_near
):
    costs = CaseCosts(*(part / 1000 / blocks.MOST_ROWS for part in milliseconds))
    monkeypatch.setattr(CostMeter, "costs", lambda _: costs)
    monkeypatch.setattr(schedule, "START_SECONDS", 0)
    monkeypatch.setattr(schedule, "SECONDS_PER_BYTE", 0)
    made = with_workers(engine, monkeypatch)
    if is_for_near and schedule.usable_cpus() < 2:
        pytest.skip("one core gains nothing from processes")

    written(pump, sample(pump, tmp_path / "cases.csv", 5, odd=0), engine=engine)

    assert (made.shared and made.shared.is_for_near) is is_for_near


def test_blocks_for_workers_grow_to_their_measured_time(pump, engine, tmp_path, monkeypatch):
    cases, parts = sample(pump, tmp_path / "cases.csv", 200, odd=0), []
    expected = written(pump, cases, "jsonl", engine=engine)[0]
    spread_at_once(monkeypatch)
    with_workers(engine, monkeypatch, "sound")
    monkeypatch.setattr(blocks, "MOST_ROWS", 512)
    monkeypatch.setattr(blocks.CircuitKey, "seconds", lambda *_: 1.0)
    monkeypatch.setattr(CostMeter, "costs", lambda _: CaseCosts(finding=0.001))

    assert written(pump, cases, "jsonl", engine=engine, on_written=parts.append)[0] == expected
    solved = [part.solved.block for part in parts if isinstance(part, blocks.SolvedRows)]
    assert max(len(block.lines) + len(block.others) for block in solved) == 48


def test_a_short_table_stays_with_the_caller(pump, engine, tmp_path, monkeypatch):
    spread_at_once(monkeypatch)
    monkeypatch.setattr(schedule, "START_SECONDS", math.inf)
    made = with_workers(engine, monkeypatch, "sound")

    assert written(pump, sample(pump, tmp_path / "cases.csv", 50), engine=engine)[1]
    assert made.shared is None
