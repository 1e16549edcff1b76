"""The actors' small parts, each alone."""

import math
import threading

import numpy as np
import pytest

from anytime_mpe.actors.hosts.on_ray.outbox import MergedReports, Outbox
from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.actors.mailbox import Mailbox
from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget, cgroup_room
from anytime_mpe.actors.messages import Report
from anytime_mpe.actors.meta.best_known import LONGEST_TRACE, BestKnown
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.objectives import Incumbent, Mpe


def answer(log10_prob):
    return Incumbent(np.array([round(log10_prob)]), log10_prob)


def test_a_bound_is_withdrawn_when_a_later_answer_refutes_it():
    known = BestKnown(Mpe(1), 0.0)
    known.take("honest", 1, [answer(-9.0)], -1.0)
    known.take("liar", 2, [], -5.0)
    known.take("honest", 3, [answer(-3.0)])
    known.take("liar", 4, [], -2.5)

    assert (known.status, known.log10_upper_bound) == ("feasible", -1.0)
    assert min(entry.log10_upper_bound for entry in known.trace) == -1.0


def test_a_bound_within_rounding_of_the_answer_is_a_proof():
    known = BestKnown(Mpe(1), 0.0)
    known.take("exact", 1, [answer(-3.0)], -3.0 + 1e-11)

    assert (known.status, known.log10_upper_bound, known.faults) == ("optimal", -3.0, [])


@pytest.mark.parametrize("ranking", [[], [-1.0], [-1.0, -3.0]])
def test_a_ranking_that_misses_a_known_answer_proves_nothing(ranking):
    known = BestKnown(Mpe(2), 0.0)
    known.take("honest", 1, [answer(-2.0)])
    known.take_ranking("liar", 2, [answer(value) for value in ranking])

    assert known.status == "feasible" and known.faults and not known.ranking_proved


def test_the_trace_stays_bounded_and_ends_at_the_present():
    known = BestKnown(Mpe(1), 0.0)
    for step in range(1, 20_000):
        known.work = step
        known.take("dual", step, [], -step / 1e4)
    assert len(known.trace) < 300
    assert known.trace[-1].log10_upper_bound == known.log10_upper_bound

    for step in range(3 * LONGEST_TRACE):
        known.take("climber", 20_000 + step, [answer(-1e4 + step)])
    assert len(known.trace) <= LONGEST_TRACE
    assert known.trace[-1].log10_prob == known.best.log10_prob


def test_a_flood_of_reports_becomes_one_for_each_solver():
    outbox = Outbox()
    for step in range(1000):
        name, found = "ab"[step % 2], (answer(float(step)),)
        outbox.add(Report(7, 0, name, (0, step, step), 2, found, -step if step < 9 else math.inf))
    outbox.add(Report(7, 0, "a", (0, 1000, 1000), 2, last=True))

    b, a = outbox.take()

    assert [candidate.log10_prob for candidate in a.candidates] == [998, 996]
    assert (a.log10_upper_bound, b.log10_upper_bound, a.last) == (-8, -7, True)


def test_an_urgent_report_does_not_wait_with_those_of_a_large_cluster():
    reports = MergedReports(workers=1000)
    reports.take(now=0.0)
    reports.add(Report(7, 0, "dual", (0, 1, 1), log10_upper_bound=-1.0))
    assert reports.due == 2.0

    reports.add(Report(7, 1, "split-proof", (0, 1, 1), is_urgent=True))

    assert reports.due == 0.002
    assert [report.solver for report in reports.take(now=0.002)] == ["split-proof"]
    assert [report.solver for report in reports.take(now=reports.due)] == ["dual"]


@pytest.mark.parametrize(("top_k", "sent"), [(1, [[], [-1], []]), (2, [[-3], [-1], [-2]])])
def test_a_node_sends_only_the_answers_that_may_count(top_k, sent):
    reports = MergedReports()
    for worker, score in enumerate((-3.0, -1.0, -2.0)):
        reports.add(Report(7, worker, "gls", (0, 1, 1), top_k, (answer(score),)))

    assert [[own.log10_prob for own in report.candidates] for report in reports.take(0)] == sent


def test_mail_keeps_its_order_and_the_latest_of_the_news():
    mailbox, sent = Mailbox(), [("share", 1, "old"), ("add_round", 1, 0), ("add_round", 1, 1)]
    for message in (*sent, ("share", 2, "other"), ("share", 1, "new")):
        mailbox.add(message)

    assert mailbox.messages() == [*sent[1:], ("share", 2, "other"), ("share", 1, "new")]


def test_a_large_query_leaves_room_in_the_pool_for_a_small_one():
    pool = MemoryPool(6400)
    large, other = PooledBudget(6400, pool, 1.0), PooledBudget(6400, pool, 1.0)

    with large.reserve(large.available), other.reserve(100):
        assert pool.used <= pool.capacity
        with pytest.raises(OverBudgetError), other.reserve(1):
            pass
    assert pool.used == 0


@pytest.mark.parametrize(
    ("membership", "mount", "limit", "usage", "cache"),
    [
        ("0::/pod/job", "", "memory.max", "memory.current", "inactive_file"),
        (
            "3:cpu:/x\n4:memory:/pod/job",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_a_parent_control_groups_limit_counts(tmp_path, membership, mount, limit, usage, cache):
    pod = tmp_path / mount / "pod"
    (pod / "job").mkdir(parents=True)
    (pod / "job" / limit).write_text("max\n")
    for name, text in {limit: "1000\n", usage: "700\n", "memory.stat": f"{cache} 200\n"}.items():
        (pod / name).write_text(text)
    (tmp_path / "membership").write_text(membership)

    assert cgroup_room(tmp_path, tmp_path / "membership") == [500]


def test_jobs_come_back_as_they_finish():
    second_seen = threading.Event()

    def job(item):
        assert item == "quick" or second_seen.wait(60)
        return item.upper()

    with JobRunner(2) as runner:
        outcomes = runner.run(job, ["slow", "quick"])
        assert next(outcomes) == (1, "QUICK")
        second_seen.set()
        assert list(outcomes) == [(0, "SLOW")]
