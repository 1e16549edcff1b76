"""Which of a cluster's nodes run the same code as we do, and whether they have room for us."""

import logging
import math
import os
import random
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, NodeDiedError, RayError, TaskUnschedulableError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from anytime_mpe.actors.cores import MOST_WORKERS
from anytime_mpe.actors.hosts.on_ray.fingerprint import Build, difference, fingerprinter
from anytime_mpe.model.errors import InputError

FREE_CPU_SECONDS = 3.0  # CPUs that were just given back take a moment to show as free
WAIT_VARIABLE = "ANYTIME_MPE_CPU_WAIT"
WAIT_SECONDS = 120.0
COMPILE_SECONDS = 300.0
SURVEY_SECONDS = 1.0

_log = logging.getLogger("anytime_mpe")


class _Check(NamedTuple):
    call: Any
    until: float


class Nodes:
    """Checks each node that could get work, and has it load its kernels, also if it joins later.

    Parameters
    ----------
    workers, cores
        How many workers or jobs are wanted, and the CPUs of each. By default, all that are free.

    Attributes
    ----------
    ready
        The CPUs of each live node that has passed.
    refused
        Why each of the other live nodes has not.
    """

    def __init__(self, workers: int | None, cores: int = 1) -> None:
        self.ready: dict[str, int] = {}
        self.refused: dict[str, str] = {}
        self._checks: dict[str, _Check] = {}
        self._ours = fingerprinter()()
        self._task = ray.remote(num_cpus=0, max_retries=1)(_preparer(self._ours))
        self._is_fixed = workers is not None
        self._least = claim_cpus(workers, cores)
        self._survey()
        while self._checks and not self.refused:
            time.sleep(0.1)
            self._survey()
        if self.refused:
            raise InputError(next(iter(self.refused.values())))
        if workers is None:  # nodes may have come or gone during the checks
            self._least = claim_cpus(None)
        self._others_cpus = sum(self.ready.values()) - self._least
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="anytime-mpe-nodes", daemon=True)
        self._watcher.start()

    @property
    def cpus(self) -> int:
        """As many as were asked for; or else the CPUs that were free, and those added since."""
        if self._is_fixed:
            return self._least
        return min(max(self._least, sum(self.ready.values()) - self._others_cpus), MOST_WORKERS)

    def close(self) -> None:
        self._closed.set()
        self._watcher.join(5 * SURVEY_SECONDS)  # it may be waiting for a head that is lost

    def _watch(self) -> None:
        while not self._closed.wait(SURVEY_SECONDS) and ray.is_initialized():
            known = self.refused
            try:
                self._survey()
            except Exception:
                _log.debug("The nodes could not be listed.", exc_info=True)
            for node in self.refused.keys() - known.keys():
                _log.warning("%s It gets no work.", self.refused[node])

    def _survey(self) -> None:
        ready, refused, checks = {}, {}, {}
        for node in _usable_nodes():
            name = node["NodeID"]
            reason = "" if name in self.ready else self.refused.get(name)
            if reason is None:
                check = self._checks.get(name) or self._start_check(name)
                reason = self._verdict(check, node["NodeManagerAddress"])
            if reason is None:
                checks[name] = check
            elif reason:
                refused[name] = reason
            else:
                ready[name] = int(node["Resources"]["CPU"])
        self.ready, self.refused, self._checks = ready, refused, checks  # other threads read them

    def _start_check(self, node: str) -> _Check:
        call = self._task.options(scheduling_strategy=on(node)).remote()
        return _Check(call, time.monotonic() + COMPILE_SECONDS)

    def _verdict(self, check: _Check, address: str) -> str | None:
        """Why the node can't be used; nothing if it can; None while that is open."""
        try:
            return difference(address, ray.get(check.call, timeout=0), self._ours)
        except (GetTimeoutError, NodeDiedError, TaskUnschedulableError):  # a lost node drops out
            if time.monotonic() < check.until:
                return None
            return f"The Ray node {address} did not get ready within {COMPILE_SECONDS:.0f} s."
        except RayError as error:
            return f"The Ray node {address} can't run anytime-mpe: {error}"


def _preparer(ours: Build | None) -> Callable[[], Build | None]:
    fingerprint = fingerprinter()

    def prepare() -> Build | None:
        theirs = fingerprint()
        if theirs and ours and theirs[1] == ours[1]:
            from anytime_mpe.actors.warm_up import warm_up_solvers

            warm_up_solvers()
        return theirs

    return prepare


def claim_cpus(workers: int | None, cores: int = 1) -> int:
    """The CPUs for ``workers``, once so many are free; by default, all that are free."""
    sizes = [cores] * workers if workers else [1]
    needed, patience = sum(sizes), _wait_seconds()
    free = _free_cpus(needed)
    if free < needed and patience:
        _log.warning("%s Asking for them, and waiting up to %g s.", _lack(free, needed), patience)
        with asking_for(sizes) as group:
            until = time.monotonic() + patience
            while not group.wait(1) and time.monotonic() < until:
                pass
        free = _free_cpus(needed)
    if free < needed:
        raise InputError(
            f"{_lack(free, needed)} Add nodes, ask for fewer workers, or set {WAIT_VARIABLE} to "
            "the seconds that new nodes take."
        )
    return needed if workers else min(free, MOST_WORKERS)


@contextmanager
def asking_for(cpus: list[int]) -> Iterator[Any]:
    """An autoscaler adds nodes for a placement group that waits.

    Unlike a request to the autoscaler, it replaces nobody else's, and ends with this program.
    """
    group = ray.util.placement_group([{"CPU": count} for count in cpus])
    try:
        yield group
    finally:
        ray.util.remove_placement_group(group)


def _free_cpus(needed: int) -> int:
    until = time.monotonic() + FREE_CPU_SECONDS
    while True:
        free = int(ray.available_resources().get("CPU", 0))
        if free >= needed or time.monotonic() > until:
            return free
        time.sleep(0.1)


def _lack(free: int, needed: int) -> str:
    return f"The Ray cluster has {free} free CPUs, and {needed} are needed: one for each worker."


def _wait_seconds() -> float:
    text = os.environ.get(WAIT_VARIABLE) or WAIT_SECONDS
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not seconds >= 0:
        raise InputError(f"{WAIT_VARIABLE} must be a number of seconds, not {text!r}.")
    return seconds


def _usable_nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]


def on(node: str, soft: bool = False) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=soft)


def among(nodes: Collection[str], negated: bool = False) -> dict[str, str]:
    """A label selector for these nodes, or for all the others."""
    return {"ray.io/node-id": f"{'!' * negated}in({','.join(nodes)})"} if nodes else {}


def away_from(suspect: str, nodes: Collection[str]) -> NodeAffinitySchedulingStrategy | None:
    """Another of ``nodes``, if it has room. Ray is slow to stop choosing a node that is lost."""
    if not (others := [node for node in nodes if node != suspect]):
        return None
    return NodeAffinitySchedulingStrategy(random.choice(others), True, _spill_on_unavailable=True)
