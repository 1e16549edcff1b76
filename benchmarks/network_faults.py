"""Queries and a comparison on three nodes, with a slow network, a partition and a node that leaves.

The nodes are started with `anytime-mpe node`, in network namespaces on a bridge with no route out.
It needs Linux, iproute2, strace and /dev/net/tun. The exit code is 1 if a promise was broken.
"""

import argparse
import csv
import json
import math
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
from engine_setup import percentiles

import anytime_mpe as mpe

sys.path.append(str(Path(__file__).parents[1]))
from tests.actors.namespaces import COMMAND, PATIENCE, PORT, Network, why_unavailable

ALLOWED_SECONDS = 0.05
STEADY_SECONDS = 8
MOST_QUERIES = 2000
ROUND_TRIP = """
import socket, sys, time
for _ in range(5):
    start = time.perf_counter()
    socket.create_connection((sys.argv[1], int(sys.argv[2]))).close()
print(f"{1e3 * (time.perf_counter() - start):.0f} ms")
"""


def spin_glass(size=1000):
    """On a random graph, where no proof ends a query before its deadline."""
    rng = np.random.default_rng(0)
    edges = np.array([rng.choice(size, 2, replace=False) for _ in range(4 * size)])
    tables = np.exp(rng.normal(size=(len(edges), 1)) * [1, -1, -1, 1])
    return mpe.Model(np.full(size, 2), np.arange(len(edges) + 1) * 2, edges.ravel(), tables.ravel())


def ask(deadline):
    """The program on the head: one query after another, and a line of JSON for each."""
    model = spin_glass()
    with mpe.Engine(ray="auto") as engine:
        for seed in range(MOST_QUERIES):
            start = time.monotonic()
            query = engine.submit(model, {}, deadline, seed=seed)
            streamed = max((estimate.log10_prob for estimate in query), default=-math.inf)
            result = query.result()
            answered = result.assignment is not None
            facts = {
                "start": start,
                "late": time.monotonic() - start - deadline,
                "kept": result.log10_prob >= streamed,
                "answered": answered,
                "workers": len({own.worker for own in result.activity}),
            }
            print(json.dumps(facts), flush=True)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines() if line[:1] + line[-1:] == "{}"]


def wait_until(condition):
    until = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < until, "the cluster did not recover"
        time.sleep(0.2)


def note_stalls(stalls):
    """A sleeper outside the cluster, which tells a busy machine from a late query."""
    while True:
        start = time.monotonic()
        time.sleep(0.01)
        stalls.append((start, time.monotonic() - start - 0.01))


class Faults:
    """Strikes the last host. Each method yields the name of a phase as it begins."""

    def __init__(self, network, partition_seconds):
        self._network, self._seconds = network, partition_seconds
        head, other, self.host = network.hosts
        started = [head.start_node("--address", head.address)]
        wait_until(network.token_file.exists)
        started += [other.start_node(), self.host.start_node()]
        *_, self._node = [node.wait_for("ready") for node in started]

    def phases(self, is_back, leave_by):
        """``is_back`` tells whether the host has done work that began after a given time."""
        yield "Delay alone"
        time.sleep(STEADY_SECONDS)
        yield "Partition"
        self._network.cut_off(self.host)
        time.sleep(self._seconds)
        yield "Partition healed"
        self._network.connect(self.host)
        self._recover(is_back)
        yield "Node left"
        self._node.stop(leave_by)
        time.sleep(STEADY_SECONDS / 2)
        yield "Node rejoins"
        self._recover(is_back)

    def _recover(self, is_back):
        since = time.monotonic()

        def has_recovered():
            if self._node.process.poll() is not None:  # a long partition ends it too
                self._node = self.host.start_node()
            return is_back(since)

        wait_until(has_recovered)


def run_queries(network, faults, deadline):
    program = network.hosts[0].start(sys.executable, __file__, "--ask", "--deadline", deadline)

    def is_back(since):
        assert program.process.poll() is None, program.output
        return any(q["start"] > since and q["workers"] == 3 for q in json_lines(program.output))

    wait_until(lambda: is_back(0))
    stalls = []
    threading.Thread(target=note_stalls, args=(stalls,), daemon=True).start()
    starts = {phase: time.monotonic() for phase in faults.phases(is_back, signal.SIGTERM)}
    ends = [*list(starts.values())[1:], time.monotonic()]
    program.stop(signal.SIGINT)
    is_good = True
    for (phase, start), end in zip(starts.items(), ends, strict=True):
        own = [query for query in json_lines(program.output) if start <= query["start"] < end]
        if own:
            good = sum(q["late"] <= ALLOWED_SECONDS and q["kept"] and q["answered"] for q in own)
            is_good &= good == len(own)
            print(
                f"{phase}, {end - start:.0f} s: {good} of {len(own)} queries answered on time, "
                f"no worse than streamed; late by {percentiles([q['late'] for q in own])}; "
                f"by workers heard: {dict(Counter(q['workers'] for q in own))}; the machine "
                f"stalled for up to {1e3 * max(s for at, s in stalls if start <= at < end):.0f} ms",
                flush=True,
            )
    return is_good


def run_comparison(network, faults, deadline):
    """It has runs to spare, and a Ctrl-C after the last fault has it write its tables."""
    models, output = network.folder / "models", network.folder / "compared"
    models.mkdir()
    mpe.save(spin_glass(), models / "glass.uai")
    options = ["-t", deadline, "--seeds", MOST_QUERIES, "-o", output, "--ray", "auto", "--quiet"]
    program = network.hosts[0].start(*COMMAND, "compare", models, "default", "tabu", *options)
    seen = {}  # each finished run's score, host, and when we first saw it

    def is_back(since):
        assert program.process.poll() is None, program.output
        journal = output / "journal.jsonl"
        for line in json_lines(journal.read_text() if journal.exists() else ""):
            run = line["record"]
            facts = run.get("score"), run.get("host"), time.monotonic()
            seen.setdefault((run["entrant"], run["seed"]), facts)
        return any(host == faults.host.address and at > since for _, host, at in seen.values())

    wait_until(lambda: is_back(0))
    counts = {}
    for phase in faults.phases(is_back, signal.SIGKILL):
        is_back(0)
        counts[phase] = len(seen), time.monotonic()
    ends = [*list(counts.values())[1:], (len(seen), time.monotonic())]
    program.stop(signal.SIGINT)
    for (phase, (before, start)), (after, end) in zip(counts.items(), ends, strict=True):
        print(f"{phase}, {end - start:.0f} s: {after - before} runs finished")
    rows = list(csv.DictReader((output / "runs.csv").read_text().splitlines()))
    scores = {(row["entrant"], int(row["seed"])): float(row["score"] or "nan") for row in rows}
    kept = sum(math.isclose(scores.get(run, 0), score or 1) for run, (score, *_) in seen.items())
    failed, repeated = sum(bool(row["error"]) for row in rows), len(rows) - len(scores)
    # Only those that were running at the Ctrl-C may be missing before the last that finished.
    gaps = max(2 * seed + (entrant == "tabu") for entrant, seed in scores) + 1 - len(scores)
    print(
        f"{kept} of {len(seen)} finished runs are in the table; {failed} failed, {repeated} are "
        f"there twice, {gaps} were still running; by host: {dict(Counter(r['host'] for r in rows))}"
    )
    return kept == len(seen) and not failed and not repeated and gaps <= len(network.hosts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--delay", type=float, default=0.02, help="seconds, each way")
    parser.add_argument("--partition", type=float, default=12, help="seconds")
    parser.add_argument("--deadline", type=float, default=0.5)
    parser.add_argument("--only", choices=["queries", "compare"])
    parser.add_argument("--ask", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.ask:
        return ask(args.deadline)
    if reason := why_unavailable():
        sys.exit(f"Not run: {reason}.")
    with tempfile.TemporaryDirectory() as folder, Network(Path(folder), 3, args.delay) as network:
        faults, head = Faults(network, args.partition), network.hosts[0].address
        probe = faults.host.start(sys.executable, "-c", ROUND_TRIP, head, PORT)
        probe.finish()
        print(f"A round trip between two nodes takes {probe.output.strip()}.", flush=True)
        parts = {"queries": run_queries, "compare": run_comparison}
        outcomes = [
            run(network, faults, args.deadline)
            for name, run in parts.items()
            if args.only in (None, name)
        ]
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
