"""A filter's speed and accuracy: exact, estimating, and on a real network.

    python benchmarks/streams.py FOLDER [PART ...]

FOLDER has ``make_streams.py``, with a production line and two plain filters to judge by, and
``formats/genie-ship-intentions.xdsl``. Times are of the processor, unless they are of a deadline.
"""

import logging
import sys
import warnings
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path
from time import perf_counter, process_time, thread_time

import numpy as np
import psutil
from dynamic_families import FAMILIES

import anytime_mpe as mpe
from anytime_mpe.formats.unrolling import pairs_of

CONVEYOR = Path(__file__).parents[1] / "examples" / "conveyor.xdsl"
SEEDS = range(4)


def timed(items):
    """The items of an iterator, and the microseconds that each took."""
    began = process_time()
    items = list(items)
    return items, (process_time() - began) / len(items) * 1e6


def sampled(model, steps, seed):
    """The state of every variable of a dynamic network, at each step."""
    rng, states, plate = np.random.default_rng(seed), {}, pairs_of(model)
    order = TopologicalSorter({name: model.parents(name) for name in model.variables})
    tables = {n: (model.parents(n), model.table(n)[1].cumsum(-1)) for n in order.static_order()}
    later = {f"{stem}_1": f"{stem}_0" for stem in plate}
    for step in range(steps):
        for name, (parents, table) in tables.items():
            if (name in later) == (step > 0):
                row = table[tuple(states[parent] for parent in parents)]
                states[name] = int((row < rng.random() * row[-1]).sum())
        states |= {first: states[second] for second, first in later.items() if step}
        yield {stem: model.states(f"{stem}_0")[states[f"{stem}_0"]] for stem in plate}


def errors(beliefs, truth):
    values, ends = np.array([b.values for b in beliefs]), np.array([b.ends for b in beliefs])
    outside, error = np.maximum(ends[..., 0] - truth, truth - ends[..., 1]), abs(values - truth)
    return (
        f"error {error.mean():.5f} (most {error.max():.3f}), intervals hold "
        f"{(outside <= 1e-12).mean():.1%}, miss by over 0.1 {(outside > 0.1).mean():.3%}, "
        f"are {np.ptp(ends, axis=-1).mean():.4f} wide"
    )


def exact(engine, lines):
    line = lines.Line(9, 3, 0)
    findings, _ = line.stream(100_000)
    stream = engine.filter(line.model(), "F*")
    # In turns, so that a change in the machine's speed meets both.
    plain, worst, ours, theirs = line.exact(findings), 0.0, [], []
    for start in range(0, len(findings), 1000):
        steps = map(stream.step, findings[start : start + 1000])
        found, time = timed([states["bad"] for states in b.probabilities.values()] for b in steps)
        expected, their_time = timed(next(plain) for _ in found)
        worst = max(worst, abs(np.array(found) - expected).max())
        ours.append(time), theirs.append(their_time)
    ours, theirs = np.mean(ours), np.mean(theirs)
    print(f"Line(9, 3), 100,000 steps: within {worst:.1e} of `exact`")
    print(f"  {ours:.0f} us a step against {theirs:.0f}: {theirs / ours:.1f} times faster")


def small(engine, _):
    model = mpe.load(CONVEYOR)
    sensors = "Load", "Noise", "Current"
    findings = [{name: one[name] for name in sensors} for one in sampled(model, 1000, 0)]
    stream = engine.filter(model, ["Belt", "Bearing"])
    for block in range(1, 1001):
        _, time = timed(stream.step(one).probabilities for one in findings)
        if block in (10, 100, 1000):
            memory = psutil.Process().memory_info().rss / 2**20
            print(f"Conveyor, at step {stream.steps:,}: {time:.1f} us a step, {memory:.1f} MB")


def peers(engine, _):
    """Neither carries a belief forward, so each is given the whole of a short stream at once."""
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.inference import DBNInference
    from pgmpy.models import DynamicBayesianNetwork
    from pyagrum import ktbn

    logging.disable()
    warnings.simplefilter("ignore")
    start, move, seen = [0.9, 0.1], [[0.95, 0.05], [0.02, 0.98]], [[0.9, 0.1], [0.2, 0.8]]
    readings = np.random.default_rng(0).integers(2, size=100).tolist()
    template = ktbn.KTBN(2)
    for name in "FS":
        template.addTemporal(f"{name}[2]")
    for tail, head, table in (
        ("F[0]", "F[1]", move),
        ("F[0]", "S[0]", seen),
        ("F[1]", "S[1]", seen),
    ):
        template.addArc(tail, head)
        template.cpt(head)[:] = table
    template.cpt("F[0]")[:] = start
    network = DynamicBayesianNetwork([(("F", 0), ("S", 0)), (("F", 0), ("F", 1))])
    network.add_cpds(
        TabularCPD(("F", 0), 2, np.transpose([start])),
        TabularCPD(("F", 1), 2, np.transpose(move), [("F", 0)], [2]),
        TabularCPD(("S", 0), 2, np.transpose(seen), [("F", 0)], [2]),
    )
    network.initialize_initial_state()
    stream, agrum = engine.filter(mpe.from_pyagrum(template), "F"), ktbn.KTBNInference(template)
    pgmpy = DBNInference(network)

    def with_ours():
        return [stream.step({"S": str(one)}).probabilities for one in readings][-1]["F"]["1"]

    def with_pyagrum():
        for step, one in enumerate(readings):
            agrum.addObservation("S", step, one)
        agrum.addTarget("F")
        agrum.makeInference(len(readings))
        return agrum.posterior("F", len(readings) - 1)[1]

    def with_pgmpy():
        last, evidence = ("F", len(readings) - 1), {("S", t): one for t, one in enumerate(readings)}
        return pgmpy.forward_inference([last], evidence)[last].values[1]

    for name, run in (("anytime-mpe", with_ours), ("pyAgrum", with_pyagrum), ("pgmpy", with_pgmpy)):
        (chance,), time = timed(run() for _ in range(1))
        print(
            f"One fault, 100 steps, {name}: {time / len(readings):.1f} us a step, P = {chance:.6f}"
        )


def wide(engine, lines):
    for seed in SEEDS[:3]:
        line = lines.Line(200, 20, seed)
        findings, truth = line.stream(1000)
        with engine.filter(line.model(), "F*") as stream:
            beliefs, on_time = follow(stream, findings, 0.005)
        found = np.array([belief.values[1::2] for belief in beliefs])
        ours, plain = (lines.log_loss(p, truth) for p in (found, list(line.factored(findings))))
        print(f"Line(200, 20, {seed}): log loss {ours:.4f} against {plain:.4f}; {on_time}")


def follow(stream, findings, deadline):
    beliefs, seconds, began = [], [], process_time()
    for one in findings:
        start = perf_counter(), thread_time()
        beliefs.append(stream.step(one, deadline))
        assert beliefs[-1].probabilities
        seconds.append((perf_counter() - start[0], thread_time() - start[1]))
    by_clock, by_processor = np.mean(np.array(seconds) <= deadline, axis=0)
    return beliefs, (
        f"{by_clock:.1%} on time ({by_processor:.1%} by the thread's own time), "
        f"{(process_time() - began) / len(findings) * 1e3:.2f} ms a step"
    )


def estimated(engine, lines):
    """The gap in log loss is noisy, so its expectation under the exact posteriors is given too."""
    losses, sizes = np.zeros((2, 4)), (64, 256)
    pooled = {size: [] for size in (None, *sizes)}
    for seed in SEEDS:
        line = lines.Line(9, 3, seed)
        findings, truth = line.stream(6000)
        streams = [engine.filter(line.model(), "F*", cluster_size=size) for size in (None, *sizes)]
        best, *others = ([stream.step(one) for one in findings] for stream in streams)
        for size, beliefs in zip(pooled, (best, *others), strict=True):
            pooled[size] += beliefs
        found = [np.array([b.values[1::2] for b in beliefs]) for beliefs in (best, *others)]
        for place, chances in enumerate([*found, np.array(list(line.factored(findings)))]):
            expected = -np.mean(found[0] * np.log(chances) + (1 - found[0]) * np.log1p(-chances))
            losses[:, place] += lines.log_loss(chances, truth), expected
    closed = (losses[:, -1:] - losses[:, 1:-1]) / (losses[:, -1:] - losses[:, :1])
    for size, (actual, expected) in zip(sizes, closed.T, strict=True):
        print(
            f"Clusters of {size} close {actual:.0%} of the gap, and {expected:.0%} in expectation"
        )
        print(" ", errors(pooled[size], [belief.values for belief in pooled[None]]))


def families(engine, _):
    """The widths of the intervals were fitted on these families, with other seeds."""
    for name, make in FAMILIES.items():
        beliefs = {size: [] for size in (None, 32, 256)}
        for model in map(make, range(10, 14)):
            findings = [
                {n: s for n, s in one.items() if n[0] == "S"} for one in sampled(model, 250, 0)
            ]
            for size, found in beliefs.items():
                with engine.filter(model, "F*", history=0, cluster_size=size) as stream:
                    found += map(stream.step, findings)
        truth = [belief.values for belief in beliefs.pop(None)]
        for size, found in beliefs.items():
            print(f"{name}, clusters of {size}:", errors(found, truth))


def ship(engine, lines):
    """What has no parents is measured, and it is seen whether the behaviour fits the intentions."""
    model = mpe.load(Path(lines.__file__).parent / "formats" / "genie-ship-intentions.xdsl")
    plate = model.marks.plate
    read = [stem for stem in plate if not model.parents(f"{stem}_1")] + ["observation_applicable"]
    lasting = [name for name in model.variables if name[:-2] not in plate]
    for seed in SEEDS:
        findings = [{name: one[name] for name in read} for one in sampled(model, 1000, seed)]
        with engine.filter(model, lasting) as stream:
            beliefs, on_time = follow(stream, findings, 0.01)
        compared, truth = [], []
        for steps in (1, 3, 6, 20, 100, 1000):
            evidence = {f"{n}_{t}": s for t in range(steps) for n, s in findings[t].items()}
            found = engine.posteriors(mpe.unroll(model, steps), evidence, 1.0, lasting)
            if not found.exact:
                break
            compared.append(steps), truth.append(found.values)
        print(f"Ship, seed {seed}: {on_time}. After {compared} steps, which are exact unrolled:")
        print(" ", errors([beliefs[steps - 1] for steps in compared], truth))


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    parts = {part.__name__: part for part in (exact, small, peers, wide, estimated, families, ship)}
    with mpe.Engine() as engine:
        for name in sys.argv[2:] or parts:
            parts[name](engine, import_module("make_streams"))
