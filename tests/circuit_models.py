"""Random circuits whose gates may be faulty, which have many tied diagnoses."""

import numpy as np

from anytime_mpe.model.model import Model

BITS = ("0", "1")


def circuit(seed, gates=5, inputs=3, priors=(0.1,), noisy=0.0):
    """Its gates are ``g0``, ... and their outputs ``z0``, ... A faulty gate inverts its output."""
    rng = np.random.default_rng(seed)
    states = {f"i{at}": BITS for at in range(inputs)}
    tables = {name: ([], [0.5, 0.5]) for name in states}
    wires = list(states)
    for at in range(gates):
        parents = [str(name) for name in rng.choice(wires[-12:], rng.integers(1, 3), replace=False)]
        ones = np.indices([2] * len(parents)).sum(axis=0)
        output = [ones == len(parents), ones == 0, ones % 2 == 1][rng.integers(3)]
        table = np.eye(2)[np.array([output, ~output], int)]
        prior = rng.choice(priors)
        states |= {f"g{at}": ("ok", "faulty"), f"z{at}": BITS}
        tables[f"g{at}"] = ([], [1 - prior, prior])
        tables[f"z{at}"] = (
            [f"g{at}", *parents],
            0.1 + 0.8 * table if rng.random() < noisy else table,
        )
        wires.append(f"z{at}")
    return Model.bayesian(states, tables)


def readings(model, seed, inputs=1.0, outputs=0.3):
    """Random states of so many of the inputs and the gates' outputs."""
    rng, chance = np.random.default_rng([seed, 1]), {"i": inputs, "z": outputs, "g": 0.0}
    return {
        name: BITS[rng.integers(2)] for name in model.variables if rng.random() < chance[name[0]]
    }


def inverter_chains(chains, length):
    """Each chain's output is wrong, so any one gate of each is a best diagnosis. With findings."""
    states, tables, findings = {}, {}, {}
    for chain in range(chains):
        wire = f"i{chain}"
        states[wire], tables[wire], findings[wire] = BITS, ([], [0.5, 0.5]), "0"
        for at in range(length):
            gate, before, wire = f"g{chain}_{at}", wire, f"z{chain}_{at}"
            states |= {gate: ("ok", "faulty"), wire: BITS}
            tables[gate] = ([], [0.99, 0.01])
            tables[wire] = ([gate, before], [[[0, 1], [1, 0]], [[1, 0], [0, 1]]])
        findings[wire] = BITS[1 - length % 2]
    return Model.bayesian(states, tables), findings
