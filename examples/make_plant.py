"""Writes the example: plant.bif.gz, its evidence plant.evid, and the table plant.cases.csv.

The plant is invented. Parallel lines of machines pass a product from stage to stage, with a
cross-tie at each. Machines all over the site share power feeders, cooling loops and pipe racks,
so one symptom has many possible causes, and the network many loops.
"""

import argparse
import csv
import itertools
from pathlib import Path

import numpy as np

import anytime_mpe as mpe
from anytime_mpe.formats.writing import save

LINES = "ABCDEFGHIJKL"
STAGES = [
    *("intake", "crusher", "mill", "mixer", "preheater", "reactor", "cooler"),
    *("separator", "filter", "washer", "centrifuge", "dryer", "screen", "packer"),
]
FEEDERS = COOLING_LOOPS = 16
CASES = 12


class Plant:
    def __init__(self, rng):
        self.rng = rng
        self.states = {}
        self.tables = {}
        self.sensors = []

    def cause(self, name, states, *fault_rates):
        rates = np.round(np.array(fault_rates) * self.rng.uniform(0.6, 1.4, len(fault_rates)), 3)
        self.states[name] = states
        self.tables[name] = ([], [round(1 - rates.sum(), 3), *rates])

    def effect(self, name, states, leak, causes):
        """A noisy-OR. ``causes`` has, for each parent, the chance that each fault state acts."""
        causes = {parent: [0, *chances] for parent, chances in causes.items()}
        table = np.empty([*map(len, causes.values()), 2])
        for row in itertools.product(*map(range, table.shape[:-1])):
            calm = np.prod([1 - acts[at] for acts, at in zip(causes.values(), row, strict=True)])
            calm = max(round((1 - leak) * calm, 3), 0.001)
            table[row] = calm, round(1 - calm, 3)
        self.states[name] = states
        self.tables[name] = (list(causes), table)

    def sensor(self, name, states, leak, causes):
        self.effect(name, states, leak, causes)
        self.sensors.append(name)

    def sample(self):
        """A day in the plant: what the sensors read."""
        drawn = {}
        for name, (parents, table) in self.tables.items():
            row = np.asarray(table)[tuple(drawn[parent] for parent in parents)]
            drawn[name] = self.rng.choice(len(row), p=row)
        return {name: self.states[name][drawn[name]] for name in self.sensors}


def build(rng):
    plant = Plant(rng)
    for number in range(1, FEEDERS + 1):
        plant.cause(f"feeder_{number}_fault", ["none", "undervoltage"], 0.08)
    for number in range(1, COOLING_LOOPS + 1):
        plant.cause(f"cooling_{number}_fault", ["none", "fouled"], 0.1)
    machines = [f"{stage}_{line}" for stage in STAGES for line in LINES]
    for machine in machines:
        plant.cause(f"{machine}_fault", ["none", "worn", "jammed"], 0.2, 0.02)
    for at, machine in enumerate(machines):
        stage, line = divmod(at, len(LINES))
        fault = f"{machine}_fault"
        slows = {fault: [0.6, 0.95], f"feeder_{rng.integers(FEEDERS) + 1}_fault": [0.6]}
        heats = {fault: [0.6, 0.7], f"cooling_{rng.integers(COOLING_LOOPS) + 1}_fault": [0.65]}
        if stage:
            upstream = machines[at - len(LINES)]
            tied = machines[at - len(LINES) - line + (line + rng.integers(1, 6)) % len(LINES)]
            slows |= {f"{upstream}_flow": [0.7], f"{tied}_flow": [0.5]}
            heats |= {f"{upstream}_heat": [0.7]}
        plant.effect(f"{machine}_flow", ["normal", "low"], 0.01, slows)
        plant.effect(f"{machine}_heat", ["normal", "hot"], 0.01, heats)
        plant.sensor(f"{machine}_flow_alarm", ["off", "on"], 0.08, {f"{machine}_flow": [0.8]})
        plant.sensor(f"{machine}_heat_alarm", ["off", "on"], 0.08, {f"{machine}_heat": [0.8]})
        on_rack = rng.choice([other for other in machines if other != machine], 4, replace=False)
        shakes = {f"{other}_fault": [0.9, 0.4] for other in on_rack} | {fault: [0.95, 0.5]}
        plant.sensor(f"{machine}_vibration", ["normal", "high"], 0.01, shakes)
    return plant


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(__file__).parent)
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    plant = build(rng)

    def readings():
        return {name: state for name, state in plant.sample().items() if rng.random() < 0.85}

    model = mpe.Model.bayesian(plant.states, plant.tables)
    save(model, arguments.folder / "plant.bif.gz", overwrite=True)
    findings = "".join(f"{name}={state}\n" for name, state in readings().items())
    (arguments.folder / "plant.evid").write_text(findings)
    with (arguments.folder / "plant.cases.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, ["id", *plant.sensors], lineterminator="\n")
        table.writeheader()
        table.writerows({"id": f"day-{day}"} | readings() for day in range(1, CASES + 1))


if __name__ == "__main__":
    main()
