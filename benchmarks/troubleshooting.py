"""Mends simulated plants by `troubleshoot`, and by repairing in the order of probability over cost.

    python benchmarks/troubleshooting.py [--plants 12] [--deadline 1] [--work N] [--machine NAME]

The complaint is one machine's low flow, and 85% of the sensors have been read. A repair costs 10 to
100, a sensor 1, and a look at a flow 5. The order has only the faults upstream of the complaint.
Only plants that repairs can mend are drawn.
"""

import argparse
import time
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np

import anytime_mpe as mpe

PLANT = Path(__file__).parents[1] / "examples" / "plant.bif.gz"
SENSORS, READ = ("_alarm", "_vibration"), 0.85


def plant_options(model, machine="reactor_A"):
    """The roles, with seeded costs."""
    faults = [name for name in model.variables if name.endswith("_fault")]
    prices = np.random.default_rng(0).integers(10, 101, len(faults)).tolist()
    costs = {name: 1 for name in model.variables if name.endswith(SENSORS)}
    costs |= {name: 5 for name in model.variables if name.endswith("_flow")}
    return {
        "goal": {f"{machine}_flow": "normal"},
        "repairs": dict(zip(faults, prices, strict=True)),
        "normal": {"*_fault": "none"},
        "observable": list(costs),
        "costs": costs,
    }


class Simulation:
    """Each variable keeps one random number, so a repair changes only what depends on it."""

    def __init__(self, model, rng):
        parents = {name: model.parents(name) for name in model.variables}
        self.model, self.rng, self.numbers = model, rng, {}
        self.tables = {
            name: (parents[name], model.table(name)[1].cumsum(-1)[..., :-1])
            for name in TopologicalSorter(parents).static_order()
        }

    def draw(self):
        self.numbers = dict(zip(self.tables, self.rng.random(len(self.tables)), strict=True))

    def states(self, repaired):
        found = {}
        for name, (parents, table) in self.tables.items():
            row = table[tuple(found[parent] for parent in parents)]
            found[name] = 0 if name in repaired else int((row <= self.numbers[name]).sum())
        return {name: self.model.states(name)[state] for name, state in found.items()}

    def above(self, name):
        found = {name}
        for variable in reversed(self.tables):
            found.update(self.tables[variable][0] if variable in found else ())
        return found


def cost_of(simulation, findings, options, policy):
    ((goal, mended),) = options["goal"].items()
    history, repaired, cost = [findings], set(), 0
    while (now := simulation.states(repaired))[goal] != mended:
        if repaired and isinstance(history[-1], mpe.Repair):
            history.append({goal: now[goal]})
        action, name = policy(history)
        if action == "test":
            history.append({name: now[name]})
        else:
            history.append(mpe.Repair(name))
            repaired.add(name)
        cost += options["costs" if action == "test" else "repairs"][name]
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plants", type=int, default=12)
    parser.add_argument("--deadline", type=float, default=1.0)
    parser.add_argument("--work", type=float, help="in place of the deadline")
    parser.add_argument("--machine", default="reactor_A")
    asked = parser.parse_args()
    model, rng = mpe.load(PLANT), np.random.default_rng(0)
    options, simulation = plant_options(model, asked.machine), Simulation(model, rng)
    (goal,), prices = options["goal"], options["repairs"]
    upstream, roles = sorted(simulation.above(goal) & prices.keys()), mpe.roles_of(model, **options)
    limit = {"work": asked.work} if asked.work else {"deadline": asked.deadline}
    rows, stated, waits = [], [], []

    def advised(history):
        began = time.perf_counter()
        with engine.submit_troubleshooting(model, history, roles=roles, **limit) as query:
            next((own for own in query if own.expected_cost is not None), None)
            waits.append(time.perf_counter() - began)
            advice = query.result()
        stated.extend([advice.expected_cost or np.nan] * (len(history) == 1))
        return advice.next_step.action, advice.next_step.variable

    with mpe.Engine() as engine:
        engine.troubleshoot(model, [], 0.1, roles=roles)
        while len(rows) < asked.plants:
            simulation.draw()
            now = simulation.states(())
            if now[goal] == "normal" or simulation.states(prices)[goal] != "normal":
                continue
            read = [name for name in now if name.endswith(SENSORS) and rng.random() < READ]
            findings = {name: now[name] for name in [*read, goal]}
            known = engine.posteriors(model, findings, of=upstream, **limit).probabilities
            order = iter(
                sorted(upstream, key=lambda name: (known[name]["none"] - 1) / prices[name])
            )
            policies = advised, lambda _, order=order: ("repair", next(order))
            rows.append([cost_of(simulation, findings, options, own) for own in policies])
            print(f"troubleshoot {rows[-1][0]} (stated {stated[-1]:.0f}), order {rows[-1][1]}")
    ours, plain = np.array(rows).T
    error = (ours - plain).std() / len(rows) ** 0.5 / plain.mean()
    print(
        f"mean cost {ours.mean():.0f} against {plain.mean():.0f}, stated {np.nanmean(stated):.0f}"
    )
    print(f"ratio {ours.mean() / plain.mean():.2f} ± {error:.2f}, in {len(waits)} steps")
    print(f"first weighed step: median {np.median(waits):.3f} s, longest {max(waits):.3f} s")


if __name__ == "__main__":
    main()
