"""A split proof on a cluster that exists only as clocks.

The workers' slices are really run, one by one, and timed. So are the frontier, the merging of
reports and the pickling of messages. Only the sending has a fixed cost, from message_costs.py. The
meta-reasoner and each relay have a core; a worker's own messages take from its search.
"""

import heapq
import itertools
import math
import pickle
import time
from collections import defaultdict, deque
from copy import copy
from typing import NamedTuple

from anytime_mpe.actors.hosts.on_ray.node_proofs import NodeProofs
from anytime_mpe.actors.hosts.on_ray.outbox import MergedReports
from anytime_mpe.actors.hosts.on_ray.relays import DIRECT_WORKERS
from anytime_mpe.actors.messages import Report
from anytime_mpe.actors.meta.shared_proof import SharedProof
from anytime_mpe.actors.worker.lineup_run import QUIET_SECONDS
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.shared_work import WAIT_SECONDS
from anytime_mpe.inference.subproblems import WHOLE, Allotment
from anytime_mpe.inference.task import Task, Workspace
from anytime_mpe.solvers.split_proof import SPLIT_PROOF, SplitProof


class MessageCosts(NamedTuple):
    """In seconds."""

    sending: float  # CPU for a Ray call, at each end
    receiving: float
    latency: float  # of its way there, or back, beside that
    report: float  # the meta-reasoner's CPU for each report in it
    local: float  # CPU for a message on a relay's socket, at each end


class Events:
    def __init__(self):
        self.now, self._heap, self._turns = 0.0, [], itertools.count()

    def at(self, when, action, *arguments):
        heapq.heappush(self._heap, (max(when, self.now), next(self._turns), action, arguments))

    def step(self):
        self.now, _, action, arguments = heapq.heappop(self._heap)
        action(*arguments)


def timed(function, *arguments):
    began = time.thread_time()
    return function(*arguments), time.thread_time() - began


def pickling_seconds(message):
    return timed(lambda: pickle.loads(pickle.dumps(message)))[1]


class Process:
    """A core that does one thing at a time, and sends its reports to ``upstream``."""

    def __init__(self, cluster, upstream=None):
        self.events, self.costs, self.upstream = cluster.events, cluster.costs, upstream
        self.free_at, self._reports = (
            0.0,
            MergedReports(cluster.size if isinstance(upstream, Meta) else 0),
        )
        self._is_calling, self._wakes_at = False, math.inf

    def spend(self, seconds):
        self.free_at = max(self.free_at, self.events.now) + seconds
        return self.free_at

    def hold(self, reports):
        for report in reports:
            self._reports.add(report)
        self._send_when_due()

    def answered(self):
        self._is_calling = False
        self._send_when_due()

    def _send_when_due(self):
        if not self._is_calling and self._reports.due < self._wakes_at:
            self._wakes_at = self._reports.due
            self.events.at(self._wakes_at, self._send)

    def _send(self):
        self._wakes_at = math.inf
        if self._is_calling or self._reports.due > self.events.now:
            return self._send_when_due()
        batch, costs, now = self._reports.take(self.events.now), self.costs, self.events.now
        self._is_calling = isinstance(self.upstream, Meta)
        seconds = costs.sending if self._is_calling else costs.local
        self.spend(seconds)  # on a thread of its own, which does not wait for the slice
        self.events.at(
            now + seconds + costs.latency * self._is_calling, self.upstream.take, self, batch
        )
        self._send_when_due()


class Worker(Process):
    def __init__(self, cluster, upstream, number, workspace):
        super().__init__(cluster, upstream)
        self.number, self.task, self.busy = number, Task(workspace), 0.0
        self._slices, self._reported, self._slowed = None, -math.inf, cluster.slowed

    def deliver(self, mail):
        self.spend(self.costs.receiving if isinstance(self.upstream, Meta) else self.costs.local)
        for _, (method, _, news) in mail:
            if method == "allot":
                self.task.workspace.allotment = news
        if self._slices is None:
            self.begin()

    def begin(self):
        self._slices = SplitProof().search(self.task)
        self.events.at(self.free_at, self._run_slice)

    def _run_slice(self):
        task = self.task
        progress, seconds = timed(next, self._slices)
        if progress or not task.is_idle:
            seconds *= self._slowed
            self.busy += seconds
        ended, is_urgent, task.is_urgent = self.spend(seconds), task.is_urgent, False
        if progress or is_urgent or ended >= self._reported + QUIET_SECONDS:
            outcomes = (progress.outcome,) if progress and progress.outcome else ()
            report = Report(0, self.number, SPLIT_PROOF, (0, 0, 0), outcomes=outcomes)
            report.is_urgent, report.is_idle, self._reported = is_urgent, task.is_idle, ended
            self.events.at(ended, self.hold, [report])
        self.events.at(ended + WAIT_SECONDS * task.is_idle, self._run_slice)


class Relay(Process):
    def __init__(self, cluster, upstream):
        super().__init__(cluster, upstream)
        self._workers, self._proofs = cluster.workers, NodeProofs()

    def take(self, _, batch):
        self.spend(self.costs.local + pickling_seconds(batch))
        self._pass_on(self._proofs.take_report, [(report,) for report in batch])
        self.events.at(self.free_at, self.hold, batch)

    def deliver(self, mail):
        self.spend(self.costs.receiving + pickling_seconds(mail))
        self._pass_on(self._proofs.take_mail, mail)

    def _pass_on(self, take, news):
        mail, seconds = timed(lambda: [letter for own in news for letter in take(*own)])
        self.spend(seconds)
        for letter in mail:
            self.events.at(self.spend(self.costs.local), self._workers[letter[0]].deliver, [letter])


class Meta(Process):
    """Its two threads take turns: one takes a batch of reports, and the other sends a call."""

    def __init__(self, cluster, split):
        super().__init__(cluster)
        self._workers, self.busy = cluster.workers, 0.0
        self._batches, self._mail, self._is_at_work = deque(), defaultdict(dict), False
        nodes = {number: f"node {number // cluster.node_size}" for number in range(cluster.size)}
        self.proof = SharedProof(nodes)
        self.proof.takes_up(0, split)

    def take(self, sender, batch):
        self._batches.append((sender, batch))
        self._wake()

    def invite(self):
        everyone = range(len(self._workers))
        for number in everyone:
            self._post(number, "join_split", self.proof.split._replace(prepare=None))
        for number, allotment in self.proof.regroup(everyone, everyone).items():
            self._post(number, "allot", allotment)

    def _consider(self, batch):
        for report in batch:
            for number, allotment in self.proof.take(report).items():
                self._post(number, "allot", allotment)

    def _post(self, number, method, news):
        worker = self._workers[number]
        receiver = worker if worker.upstream is self else worker.upstream
        self._mail[receiver][number, method] = number, (method, 0, news)
        self._wake()

    def _wake(self):
        if not self._is_at_work:
            self._is_at_work = True
            self.events.at(self.free_at, self._take_turns)

    def _take_turns(self):
        costs, events = self.costs, self.events
        if self._batches:
            sender, batch = self._batches.popleft()
            seconds = timed(self._consider, batch)[1]
            seconds += costs.receiving + costs.report * len(batch) + pickling_seconds(batch)
            events.at(self.spend(seconds) + costs.latency, sender.answered)
        if self._mail:
            mail = list(self._mail.pop(receiver := next(iter(self._mail))).values())
            sent = self.spend(costs.sending + pickling_seconds(mail))
            events.at(sent + costs.latency, receiver.deliver, mail)
        self.busy += max(self.free_at - events.now, 0)
        self._is_at_work = False
        if self._batches or self._mail:
            self._wake()


class SimulatedCluster:
    """The first worker has just offered ``split``. Each other makes its own mini-buckets."""

    def __init__(self, problem, best, split, size, node_size, costs, slowed=1.0):
        self.slowed = slowed
        self.events, self.costs, self.size, self.workers = Events(), costs, size, []
        self.node_size = node_size if size > DIRECT_WORKERS else 1
        self.meta = upstream = Meta(self, split)
        sent, memory = split._replace(prepare=copy(split.prepare)), MemoryBudget(2**33)
        for number in range(size):
            if self.node_size > 1 and number % node_size == 0:
                upstream = Relay(self, self.meta)
            workspace = Workspace(problem, memory, best=best, workers=size)
            workspace.split = sent if number else split
            self.workers.append(Worker(self, upstream, number, workspace))

    def prove(self):
        """The seconds until the meta-reasoner has the proof, and the workers' CPU time."""
        first, meta = self.workers[0], self.meta
        first.task.workspace.allotment = Allotment(meta.proof.split.key, (WHOLE,))
        meta.invite()
        first.begin()
        while meta.proof.log10_upper_bound == math.inf:
            self.events.step()
        return meta.free_at, sum(worker.busy for worker in self.workers)
