"""All posteriors of a warm query, beside pyAgrum's ``LazyPropagation`` on the same cases.

The folder is as for diagnosis.py. If it holds ``questions.json``, each case in that is asked too:
P(e), the faults' posteriors and their three best joint states must be proved within the deadline.
"""

import json
import math
from functools import partial
from statistics import geometric_mean, median

import numpy as np
from diagnosis import argument_parser, networks, time_cases

import anytime_mpe as mpe

TOO_LARGE_FOR_PEER = ("link", "munin1")
PEER_CASES = 5
TOLERANCE = 1e-5


def time_peer(model: mpe.Model, cases: list[dict], clock) -> list[float]:
    """One inference object serves all cases, on one thread. Variables go by position."""
    import pyagrum

    network = pyagrum.BayesNet()
    for variable, size in enumerate(model.sizes.tolist()):
        network.add(str(variable), size)
    for scope, table in map(model.table, range(model.table_count)):
        *parents, child = scope.tolist()
        for parent in reversed(parents):
            network.addArc(parent, child)
        network.cpt(child).fillWith(table.ravel().tolist())
    inference, seconds = pyagrum.LazyPropagation(network), []
    inference.setNumberOfThreads(1)
    for case in cases:
        findings = {str(model.index(name)): model.states(name).index(case[name]) for name in case}
        start = clock()
        inference.setEvidence(findings)
        inference.makeInference()
        for variable in range(len(model.sizes)):
            inference.posterior(variable)
        seconds.append(clock() - start)
    return seconds[1:]


def is_right(engine: mpe.Engine, model, case: dict, faults: list, known: dict, deadline) -> bool:
    posteriors = engine.posteriors(model, case, deadline, of=faults)
    best = engine.solve(model, case, deadline, over=faults)
    ranked = engine.solve(model, case, deadline, over=faults, top_k=3)
    if not (posteriors.exact and best.status == "optimal" and ranked.alternatives_proved):
        return False
    scores = [own.log10_prob for own in (best, ranked, *ranked.alternatives)]
    three = known["log10_best_three"]
    ours = [posteriors.log10_evidence, *posteriors.values, *scores]
    theirs = [known["log10_evidence"], *np.concatenate(known["posteriors"]), three[0], *three]
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=TOLERANCE)


def main() -> None:
    args = argument_parser(__doc__).parse_args()
    path = args.folder / "questions.json"
    questions = json.loads(path.read_text()) if path.exists() else {}

    print("| Network | Questions proved and right | Exact | Median, ms | pyAgrum, ms | Ratio |")
    print("|---|---:|---:|---:|---:|---:|")
    ratios = []
    with mpe.Engine(workers=2) as engine:
        ask = partial(engine.posteriors, deadline=args.deadline)
        for name, load, cases in networks(args.folder, args.only):
            model, asked = load(), questions.get(name, {"cases": []})
            right = [
                is_right(engine, model, case, asked["faults"], known, args.deadline)
                for case, known in zip(cases, asked["cases"], strict=False)
                if known
            ]
            seconds, results = time_cases(ask, "probabilities", load(), cases, args.clock)
            peer = math.nan
            if not args.no_peer and name not in TOO_LARGE_FOR_PEER:
                peer = median(time_peer(model, cases[: PEER_CASES + 1], args.clock))
                ratios.append(peer / median(seconds[1 : PEER_CASES + 1]))
            print(
                f"| {name} | {sum(right)}/{len(right)} "
                f"| {sum(result.exact for result in results)}/{len(cases)} "
                f"| {1e3 * median(seconds):.3f} | {1e3 * peer:.1f} "
                f"| {peer if math.isnan(peer) else ratios[-1]:.1f} |",
                flush=True,
            )
    if ratios:
        print(f"\nGeometric mean {geometric_mean(ratios):.1f}, least {min(ratios):.1f}")


if __name__ == "__main__":
    main()
