"""Queries a second and concurrent streams, against `anytime-mpe serve` in its own process.

python benchmarks/service.py alarm.bif.gz --cases alarm.cases.csv
"""

import argparse
import csv
import itertools
import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from statistics import quantiles
from typing import Any

Evidence = dict[str, str]


@contextmanager
def serving(model: str) -> Iterator[str]:
    command = [sys.executable, "-m", "anytime_mpe", "serve", f"model={model}", "--port", "0"]
    environment = {key: value for key, value in os.environ.items() if key != "ANYTIME_MPE_TOKEN"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        assert server.stderr is not None
        try:
            for line in server.stderr:
                if line.startswith("Serving on"):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("The service did not start.")
            threading.Thread(target=sys.stderr.writelines, args=[server.stderr]).start()
            yield line.split("//")[1].strip()
        finally:
            server.terminate()
            server.wait()


def post(connection: HTTPConnection, path: str, **question: Any) -> dict[str, Any]:
    connection.request("POST", path, json.dumps({"model": "model", **question}).encode())
    return json.load(connection.getresponse())


def measure_solves(address: str, cases: list[Evidence], clients: int, seconds: float) -> None:
    def client(_: int) -> list[tuple[float, str]]:
        calls = []
        with closing(HTTPConnection(address)) as connection:
            for evidence in itertools.cycle(cases):
                if (sent := time.perf_counter()) > start + seconds:
                    break
                answer = post(connection, "/solve", evidence=evidence)
                calls.append((time.perf_counter() - sent, answer.get("status", "refused")))
        return calls

    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as threads:
        latencies, statuses = zip(
            *itertools.chain(*threads.map(client, range(clients))), strict=True
        )
    rate = len(latencies) / (time.perf_counter() - start)
    percentiles = quantiles(latencies, n=100, method="inclusive")
    print(
        f"/solve, {clients} at once: {rate:,.0f} queries/s, median {1e3 * percentiles[49]:.1f} ms, "
        f"99th percentile {1e3 * percentiles[98]:.1f} ms, {dict(Counter(statuses))}"
    )


def measure_streams(address: str, cases: list[Evidence], clients: int, deadline: float) -> None:
    """Gibbs sampling proves nothing, so every stream stays open until its deadline."""

    def client(evidence: Evidence) -> tuple[float, list[bytes]]:
        with closing(HTTPConnection(address)) as connection:
            sent = time.perf_counter()
            query = post(
                connection, "/queries", evidence=evidence, deadline=deadline, solvers=["gibbs"]
            )
            connection.request("GET", f"/queries/{query.get('id')}/events")
            events = [line[7:-1] for line in connection.getresponse() if line.startswith(b"event")]
            return time.perf_counter() - sent - deadline, events

    with ThreadPoolExecutor(clients) as threads:
        each = itertools.islice(itertools.cycle(cases), clients)
        delays, streams = zip(*threads.map(client, each), strict=True)
    print(
        f"{clients} streams of {deadline:g} s: "
        f"{sum(events[-1:] != [b'result'] for events in streams)} final results lost, "
        f"{sum(events.count(b'estimate') for events in streams)} estimates, "
        f"the latest result {1e3 * max(delays):.0f} ms after its deadline"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--cases", help="A CSV file of evidence; by default there is none.")
    parser.add_argument("--seconds", type=float, default=3.0, help="For each of three parts.")
    parser.add_argument("--streams", type=int, default=50)
    arguments = parser.parse_args()
    cases: list[Evidence] = [{}]
    if arguments.cases:
        with open(arguments.cases, newline="", encoding="utf-8-sig") as file:
            cases = [
                {name: cell for name, cell in row.items() if cell} for row in csv.DictReader(file)
            ]
    with serving(arguments.model) as address:
        for clients in (1, 8):
            measure_solves(address, cases, clients, arguments.seconds)
        measure_streams(address, cases, arguments.streams, arguments.seconds)


if __name__ == "__main__":
    main()
