"""The memory of an engine and all its processes over many queries on changing models (Linux)."""

import random

import psutil
from engine_setup import ising_grid, parser

import anytime_mpe as mpe

QUERIES_PER_MODEL = 10
SAMPLES = 10


def megabytes():
    """Of this process and of its descendants, with shared pages counted once."""
    own = psutil.Process()
    sizes = [p.memory_full_info().pss / 2**20 for p in [own, *own.children(recursive=True)]]
    return sizes[0], sum(sizes[1:])


def main():
    options = parser(__doc__, models=False)
    options.add_argument("--queries", type=int, default=20_000)
    args = options.parse_args()
    rng, samples = random.Random(0), []
    with mpe.Engine(args.workers, ray=args.ray) as engine:
        for number in range(1, args.queries + 1):
            if number % QUERIES_PER_MODEL == 1:
                model = ising_grid(rng.choice([4, 6, 8, 12, 30]), number)
            evidence = {name: rng.choice("01") for name in rng.sample(model.variables, 4)}
            query = engine.submit(model, evidence, 0.01, top_k=rng.choice([1, 1, 1, 3]))
            if rng.random() < 0.1:
                query.cancel()
            query.result()
            if number % (args.queries // SAMPLES) == 0:
                samples.append(megabytes())
                print(f"{number:7}: caller {samples[-1][0]:.1f} MB, Ray {samples[-1][1]:.1f} MB")
    print(f"growth after the first fifth: {sum(samples[-1]) - sum(samples[1]):+.1f} MB")


if __name__ == "__main__":
    main()
