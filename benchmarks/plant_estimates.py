"""How near the example plant's estimated posteriors come to those of a long run."""

import argparse
from pathlib import Path

import anytime_mpe as mpe

EXAMPLES = Path(__file__).parents[1] / "examples"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deadline", type=float, default=1.0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--long-run", type=float, default=12.0, help="seconds")
    args = parser.parse_args()
    model = mpe.load(EXAMPLES / "plant.bif.gz")
    with mpe.Engine(workers=2) as engine:
        for number, case in enumerate(mpe.load_cases(EXAMPLES / "plant.cases.csv", model)[:3]):
            *runs, long = (
                engine.posteriors(model, case, seconds, "*_fault", seed=seed).values
                for seed, seconds in enumerate([args.deadline] * args.seeds + [args.long_run])
            )
            print(
                f"Case {number}, largest errors:", *(f"{abs(own - long).max():.3f}" for own in runs)
            )


if __name__ == "__main__":
    main()
