import math

import pytest

from anytime_mpe.actors.job_runner import JobRunner
from anytime_mpe.jobs import digests
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.generators.building import Instance
from anytime_mpe.policies.teams import MARGINAL_CHOICES, POSTERIOR_CHOICES
from anytime_mpe.policies.training.datasets import exact_dataset
from anytime_mpe.policies.training.journal import Journal
from anytime_mpe.policies.training.race import SolverRace
from anytime_mpe.policies.training.runs import Job, run_job
from anytime_mpe.policies.training.sources import generated
from anytime_mpe.policies.training.traces import Trace, TracedRun
from tests.reference import brute_force, model_of, random_problem


class CountingRunner(JobRunner):
    def __init__(self, interrupt_after=math.inf):
        super().__init__(1)
        self.finished, self.interrupt_after = 0, interrupt_after

    def run(self, function, items):
        for outcome in super().run(function, items):
            if self.finished == self.interrupt_after:
                raise KeyboardInterrupt
            self.finished += 1
            yield outcome


def job(number, deadlines=(60.0,)):
    return Job(generated("polytree", 0, number, 0.01), ("clique-tree",), deadlines, 2**28)


@pytest.mark.parametrize("seed", range(10))
def test_a_run_ends_at_a_proof_of_the_true_optimum(seed):
    problem = random_problem(seed)
    run = TracedRun(Instance(model_of(problem), problem.findings), "clique-tree", 2**28)
    run.advance(60)
    trace = run.trace

    assert trace.proved_by(60)
    assert trace.answer(60)[0] == pytest.approx(brute_force(problem))


def test_one_trace_labels_every_deadline_and_memory_limit():
    own = job(0, (0.1, 1.0, 10.0))
    record = run_job(own)
    record.traces["clique-tree"] = trace = Trace([0.05, 0.5], [-9.0, -7.0], 0.5, 1000)
    labels = exact_dataset([(own, record)], [2000, 2000, 500]).losses.argmin(axis=1)

    assert [trace.answer(deadline)[0] for deadline in (0.01, 0.1, 1)] == [-math.inf, -9, -7]
    assert labels.tolist() == [0, 1, 0] * 2  # by the rough features and by the measured


def test_a_job_runs_only_the_solvers_that_an_earlier_one_lacks(tmp_path):
    first = job(0, (0.05,))._replace(solvers=("gls", "tabu"))
    with CountingRunner() as runner:
        journal = Journal(tmp_path / "runs.jsonl", runner, lambda *_: None)
        (before,) = journal.records("stage", [first])
        (after,) = journal.records("stage", [first._replace(solvers=("gls+lns", "tabu"))])

    assert list(after.traces) == ["gls+lns", "tabu"]
    assert after.traces["tabu"] == before.traces["tabu"] and after.traces["gls+lns"].values


def test_runs_are_reused_only_by_the_code_that_made_them(tmp_path, monkeypatch, caplog):
    def runs_made_by(code):
        monkeypatch.setattr(digests, "package_digest", lambda: code)
        with CountingRunner() as runner:
            journal = Journal(tmp_path / "runs.jsonl", runner, lambda *_: None)
            (record,) = journal.records("stage", [job(0)])
        assert record.code == code
        return runner.finished

    assert list(map(runs_made_by, ["old", "old", "new", "new", "old"])) == [1, 0, 1, 0, 0]
    assert caplog.text.count("other code made the runs") == 1


def test_another_programs_file_is_not_written_to(tmp_path):
    (path := tmp_path / "runs.jsonl").write_text('{"day": 1}\n')

    with CountingRunner() as runner, pytest.raises(InputError, match="no journal of runs"):
        Journal(path, runner, lambda *_: None).records("stage", [job(0)])

    assert path.read_text() == '{"day": 1}\n'


def test_a_job_for_posteriors_traces_each_solvers_error():
    source = generated("ising", 0, 0, 0.02).as_posteriors()

    traces = run_job(Job(source, POSTERIOR_CHOICES, (60.0,), 2**28)).traces

    assert traces["sum-tree"].proved_by(60) and not traces["sum-product"].proved_by(60)
    assert traces["sum-tree"].values == [pytest.approx(0, abs=1e-9)]
    assert -100 < traces["sum-product"].values[-1] < -1e-6
    assert all(own.values == sorted(own.values) for own in traces.values())


def test_a_marginal_map_job_proves_a_sum_above_the_mpe():
    source = generated("grid", 0, 0, 0.01).as_marginal()

    record = run_job(Job(source, MARGINAL_CHOICES, (60.0,), 2**28))

    proved = {own.answer(60)[0] for own in record.traces.values() if own.proved_by(60)}
    most_probable = (
        run_job(job(0)._replace(source=generated("grid", 0, 0, 0.01)))
        .traces["clique-tree"]
        .answer(60)[0]
    )
    assert min(proved) == pytest.approx(max(proved)) and min(proved) > most_probable + 0.01
    assert 0 < record.features[0]["query_share"] < 1


class ScriptedRun:
    """Its answer and its bound are functions of the time."""

    def __init__(self, answer, bound=lambda now: 0.0):
        self.trace, self.script = Trace(), (answer, bound)
        self.best, self.bound, self.seconds, self.is_over = -math.inf, math.inf, 0.0, False

    def advance(self, seconds, optimum):
        if seconds > self.seconds and not self.is_over:
            self.seconds, (best, self.bound) = seconds, (own(seconds) for own in self.script)
            if best > self.best:
                self.best = best
                self.trace.times.append(seconds)
                self.trace.values.append(best)

    def close(self):
        self.is_over = True


def test_a_race_stops_the_beaten_and_the_stalled_but_not_a_prover_that_closes_in():
    runs = {
        "gls": ScriptedRun(lambda now: -19 + now / 100),
        "tabu": ScriptedRun(lambda now: -50 + now),
        "lns": ScriptedRun(lambda now: -19),
        "soft-arc": ScriptedRun(lambda now: -99, lambda now: -15 - math.log2(now)),
        "clause-learning": ScriptedRun(lambda now: -99, lambda now: 100 - now),
    }

    SolverRace(runs, [], seconds=8, patience=0.5).finish()

    assert [run.seconds for run in runs.values()] == [8, 0.5, 0.5, 8, 0.5]


def test_a_race_ends_soon_after_a_proof():
    runs = {"gls": ScriptedRun(lambda now: -20 + now)}

    SolverRace(runs, [Trace([0.1], [-5.0], 0.1)], seconds=8, patience=8).finish()

    assert runs["gls"].seconds == pytest.approx(0.3)


def test_an_interrupted_stage_resumes_even_after_half_a_line(tmp_path):
    path, jobs = tmp_path / "runs.jsonl", [job(number) for number in range(5)]

    def finish(runner):
        with runner:
            return Journal(path, runner, lambda *_: None).records("stage", jobs)

    with pytest.raises(KeyboardInterrupt):
        finish(CountingRunner(interrupt_after=3))
    path.write_bytes(path.read_bytes()[:-20])
    second, third = CountingRunner(), CountingRunner()

    assert finish(second) == finish(third)
    assert (second.finished, third.finished) == (3, 0)
