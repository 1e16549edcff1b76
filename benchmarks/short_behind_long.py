"""Short queries on an engine that is busy with a long one."""

from itertools import cycle, islice

from engine_setup import instances, parser, percentiles, timed_solve

import anytime_mpe as mpe


def main():
    options = parser(__doc__)
    options.add_argument("--queries", type=int, default=1000)
    options.add_argument("--short", type=float, default=0.02)
    options.add_argument("--long", type=float, default=10)
    args = options.parse_args()
    cases, allowed = instances(args.models), args.short + 0.005
    seconds, good = [], 0
    with mpe.Engine(args.workers, ray=args.ray) as engine:
        for model, evidence in cases:
            engine.solve(model, evidence, 0.2)
        longs = [engine.submit(*cases[-1], args.long)]
        for model, evidence in islice(cycle(cases), args.queries):
            if longs[-1].done():
                longs.append(engine.submit(*cases[-1], args.long))
            result, taken = timed_solve(engine, model, evidence, args.short)
            seconds.append(taken)
            good += seconds[-1] <= allowed and result.states is not None
    results = [query.result() for query in longs]
    worked = sum(work.seconds for result in results for work in result.activity)
    share = worked / args.workers / sum(result.elapsed for result in results)
    print(f"{good / len(seconds):.1%} had an answer within {allowed * 1e3:g} ms")
    print(f"{percentiles(seconds)}; the long queries kept {share:.0%} of the workers' time")


if __name__ == "__main__":
    main()
