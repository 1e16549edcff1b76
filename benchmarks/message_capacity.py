"""How many reports a second the meta-reasoner can take, each with an assignment to rescore."""

import time

import numpy as np
import psutil
from engine_setup import instances, parser

import anytime_mpe as mpe
from anytime_mpe.actors.messages import Report
from anytime_mpe.inference.objectives import Incumbent

IN_FLIGHT = 50


class Sleep:
    def search(self, task):
        while True:
            time.sleep(0.05)
            yield None


def send_on_threads(engine, report, count):
    start = time.thread_time()
    for _ in range(count):
        engine.dispatcher.host._meta.report(report)
    return time.thread_time() - start


def send_on_ray(engine, report, count):
    meta = engine.dispatcher.host._meta
    process = psutil.Process(
        meta.__ray_call__.remote(lambda _: psutil.Process().pid).future().result()
    )
    start = sum(process.cpu_times()[:2])
    for _ in range(count // IN_FLIGHT):
        calls = [meta.exchange.remote(0, [report]) for _ in range(IN_FLIGHT)]
        calls[-1].future().result()
    return sum(process.cpu_times()[:2]) - start


def main():
    options = parser(__doc__)
    options.add_argument("--messages", type=int, default=10_000)
    args = options.parse_args()
    mpe.register_solver("sleep", Sleep())
    send = send_on_ray if args.ray else send_on_threads
    with mpe.Engine(args.workers, ray=args.ray) as engine:
        for model, evidence in instances(args.models):
            query = engine.submit(model, evidence, 3600, solvers=["sleep"])
            while not query.best().activity:
                time.sleep(0.01)
            candidate = Incumbent(np.zeros(len(model.sizes), np.int64), 0.0)
            report = Report(query.request.query, 0, "sleep", (0, 0, 0), candidates=(candidate,))
            start = time.perf_counter()
            cpu = send(engine, report, args.messages)
            wall = time.perf_counter() - start
            query.cancel()
            print(
                f"{len(model.sizes)} variables: {args.messages / wall:,.0f} messages a second, "
                f"{cpu / args.messages * 1e6:.0f} µs of the meta-reasoner's CPU each"
            )


if __name__ == "__main__":
    main()
