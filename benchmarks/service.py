"""Queries a second and concurrent streams, against `anytime-mpe serve` in its own process.

python benchmarks/service.py alarm.bif.gz --cases alarm.cases.csv
"""

import argparse
import csv
import itertools
import json
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from statistics import quantiles
from typing import Any

import msgspec
import psutil
from service_client import AUTHORIZATION, Client, cpu_seconds, request, serving

Evidence = dict[str, str]


def post(connection: HTTPConnection, path: str, **question: Any) -> dict[str, Any]:
    connection.request(
        "POST", path, json.dumps({"model": "model", **question}).encode(), AUTHORIZATION
    )
    return json.load(connection.getresponse())


def measure_solves(
    address: str, server: psutil.Process, cases: list[Evidence], clients: int, seconds: float
) -> None:
    """One thread keeps a request under way on each connection."""
    requests = itertools.cycle([request("/solve", evidence=evidence) for evidence in cases])
    waiting: deque[tuple[Client, float]] = deque()
    latencies, statuses = [], []

    def send(client: Client) -> None:
        waiting.append((client, time.perf_counter()))
        client.send(next(requests))

    start, cpu = time.perf_counter(), cpu_seconds(server)
    for _ in range(clients):
        send(Client(address))
    while waiting:
        client, sent = waiting.popleft()
        statuses.append(msgspec.json.decode(client.receive()).get("status", "refused"))
        latencies.append(time.perf_counter() - sent)
        if sent < start + seconds:
            send(client)
        else:
            client.close()
    rate = len(latencies) / (time.perf_counter() - start)
    cpu = (cpu_seconds(server) - cpu) / len(latencies)
    percentiles = quantiles(latencies, n=100, method="inclusive")
    print(
        f"/solve, {clients} at once: {rate:,.0f} queries/s, {1e6 * cpu:.0f} µs of the service's "
        f"CPU each, median {1e3 * percentiles[49]:.2f} ms, "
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
            connection.request("GET", f"/queries/{query.get('id')}/events", headers=AUTHORIZATION)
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
    with serving(arguments.model) as (address, server):
        for clients in (1, 8):
            measure_solves(address, server, cases, clients, arguments.seconds)
        measure_streams(address, cases, arguments.streams, arguments.seconds)


if __name__ == "__main__":
    main()
