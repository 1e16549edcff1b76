"""What messages cost on a cluster, as JSON for `split_proof.py --costs`.

Three nodes start in network namespaces, as in network_faults.py. The actors are the real ones. Each
sends many messages, and the CPU time of the Python thread at each end is read before and after.
What Ray's other threads do is in the latency.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from network_faults import spin_glass, wait_until

import anytime_mpe as mpe
from anytime_mpe.actors.messages import Report
from anytime_mpe.inference.subproblems import Allotment

sys.path.append(str(Path(__file__).parents[1]))
from tests.actors.namespaces import Network, why_unavailable

CALLS, BATCH, PAUSE_SECONDS = 300, 16, 0.002


class Sleep:
    def search(self, task):
        while True:
            time.sleep(0.2)
            yield None


def inside(actor, function):
    return actor.__ray_call__.remote(function).future().result()


def costs_of(sender, receiver, send, clock=time.thread_time):
    """For one message: the CPU seconds at each end, and the median seconds that ``send`` takes."""

    def repeat(actor, repeats):
        seconds = []
        for _ in range(repeats):
            start = time.perf_counter()
            send(actor)
            seconds.append(time.perf_counter() - start)
            time.sleep(PAUSE_SECONDS)
        return sorted(seconds)[repeats // 2]

    def cpu():
        return [inside(actor, lambda _: clock()) for actor in (sender, receiver)]

    inside(sender, lambda actor: repeat(actor, 10))
    first, _, before = cpu(), inside(sender, lambda _: pause(CALLS)), cpu()
    wall, after = inside(sender, lambda actor: repeat(actor, CALLS)), cpu()
    ends = zip(first, before, after, strict=True)
    return *[((end - start) - (start - idle)) / CALLS for idle, start, end in ends], wall


def pause(repeats):
    for _ in range(repeats):
        time.sleep(PAUSE_SECONDS)


def measure():
    """The program on the head."""
    mpe.register_solver("sleep", Sleep())
    with mpe.Engine(ray="auto") as engine:
        import ray

        from anytime_mpe.actors.hosts.on_ray.nodes import on
        from anytime_mpe.actors.hosts.on_ray.relay import LocalSocket, RemoteRelay

        host, query = (
            engine.dispatcher.host,
            engine.submit(spin_glass(), {}, 600, solvers=["sleep"]),
        )
        meta, number = host._meta, query.request.query
        slot = next(s for s in host._workers._slots.values() if s.ready.node != host._node)
        relay = RemoteRelay.options(num_cpus=0, scheduling_strategy=on(slot.ready.node)).remote()
        address = ray.get(relay.ready.remote())
        wait_until(lambda: query.best().activity)

        def reports(count):
            return [Report(number, worker, "sleep", (0.0, 0.0, 0.0)) for worker in range(count)]

        def mail(count):
            allotment = [("allot", number, Allotment(0, (bytes(40),) * 4))]
            return {(worker, "elsewhere"): [*allotment] for worker in range(count)}

        def report_by_call(count):
            return lambda _: ray.get(meta.take_reports.remote(reports(count)))

        def join_relay(worker):
            worker.socket = LocalSocket.to_relay(address, "0")

        caller, callee, round_trip = costs_of(relay, meta, report_by_call(1))
        batch = costs_of(relay, meta, report_by_call(1 + BATCH))[1]
        push, pushed, _ = costs_of(meta, relay, lambda _: relay.deliver.remote(mail(1)))
        inside(slot.actor, join_relay)
        local = costs_of(
            slot.actor, relay, lambda worker: worker.socket.send(reports(1)), time.process_time
        )
        costs = {
            "sending": max(caller, push),
            "receiving": max(callee, pushed),
            "latency": round_trip / 2,
            "report": (batch - callee) / BATCH,
            "local": max(local[:2]),
        }
        print(json.dumps({name: round(seconds, 6) for name, seconds in costs.items()}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    if parser.parse_args().measure:
        return measure()
    if reason := why_unavailable():
        sys.exit(f"Not run: {reason}.")
    with tempfile.TemporaryDirectory() as folder, Network(Path(folder)) as network:
        head, *others = network.hosts
        head.start_node("--address", head.address).wait_for("ready")
        for node in [host.start_node() for host in others]:
            node.wait_for("ready")
        program = head.start(sys.executable, __file__, "--measure")
        failed = program.finish()
        print(program.output if failed else program.output.splitlines()[-1])
    sys.exit(failed)


if __name__ == "__main__":
    main()
