import os

import pytest

from anytime_mpe.actors import cores, job_processes
from anytime_mpe.actors.job_runner import JobRunner


def test_a_job_that_kills_its_process_costs_only_itself(monkeypatch):
    def job(number):
        print("Not a reply.", flush=True)
        return os.getpid() if 1 / number > 0 else os._exit(7)

    monkeypatch.setattr(job_processes, "ATTEMPTS", 1)
    with JobRunner(1, cores=1) as runner:
        outcomes = dict(runner.run(job, [1, 2, -1, 3], lambda _, error: str(error)))
        with pytest.raises(ZeroDivisionError):
            list(runner.run(job, [0]))

    assert outcomes[0] == outcomes[1] not in (os.getpid(), outcomes[3])
    assert "exit code 7" in outcomes[2]
    with pytest.raises(ProcessLookupError):
        os.kill(outcomes[3], 0)


def test_an_item_is_made_only_when_a_worker_is_free():
    made = []

    with JobRunner(2) as runner:
        items = (made.append(number) for number in range(20))
        for finished, _ in enumerate(runner.run(str, items)):
            assert len(made) <= finished + 2


@pytest.mark.parametrize(("quota", "count"), [("max 100000", 8), ("250000 100000", 2), ("1 2", 1)])
def test_hyperthreads_and_a_containers_quota_limit_the_cores(tmp_path, monkeypatch, quota, count):
    monkeypatch.setattr(cores, "usable_cpus", lambda: 16)
    monkeypatch.setattr(cores.psutil, "cpu_count", lambda logical: 8)
    (tmp_path / "cpu.max").write_text(quota)

    assert cores.whole_cores(tmp_path / "cpu.max") == count
