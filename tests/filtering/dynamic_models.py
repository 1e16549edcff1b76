"""Seeded dynamic networks, streams sampled from them, and the same on the unrolled network."""

from graphlib import TopologicalSorter

import numpy as np

import anytime_mpe as mpe


def random_table(rng, shape, zeros):
    table = rng.dirichlet(np.full(shape[-1], 0.7), shape[:-1])
    table *= (rng.random(shape) >= zeros) | (table == table.max(-1, keepdims=True))
    return table / table.sum(-1, keepdims=True)


def random_slices(seed, plate=4, zeros=0.25, once=True):
    """With ``once``, also a lasting variable, its child, an anchor and a terminal."""
    rng = np.random.default_rng(seed)
    stems = [f"X{at}" for at in range(plate)]
    sizes = {stem: rng.choice([1, 2, 2, 2, 3]) for stem in stems}
    sizes = {f"{stem}_{t}": size for stem, size in sizes.items() for t in (0, 1)}
    parents = {"Kind": [], "Make": ["Kind"], "Anchor": []} if once else {}

    def some(names, most):
        return list(map(str, rng.permutation(names)[: rng.integers(most + 1)]))

    for at, stem in enumerate(stems):
        within, lasting = some(stems[:at], 2), some(["Kind", "Make"] * once, 1)
        parents[f"{stem}_0"] = [f"{p}_0" for p in within] + lasting + some(["Anchor"] * once, 1)
        before = [f"{p}_0" for p in some(stems, 2)]
        parents[f"{stem}_1"] = [f"{p}_1" for p in within] + lasting + before
    if once:
        parents["End"] = [f"{stems[-1]}_1", *some(["Anchor"], 1)]
    sizes = dict.fromkeys(parents, 2) | sizes
    tables = {
        name: (some_parents, random_table(rng, [sizes[n] for n in (*some_parents, name)], zeros))
        for name, some_parents in parents.items()
    }
    return mpe.Model.bayesian({n: [f"s{i}" for i in range(sizes[n])] for n in parents}, tables)


def production_line(units, seed, repair=0.002):
    """Each unit has a lasting fault, and a sensor that reads it and two others."""
    rng, tables = np.random.default_rng(seed), {}
    for unit in range(units):
        tables[f"F{unit}_0"] = [], [0.98, 0.02]
        tables[f"F{unit}_1"] = [f"F{unit}_0"], [[0.998, 0.002], [repair, 1 - repair]]
        read = [unit, *rng.choice(np.delete(np.arange(units), unit), 2, replace=False)]
        low = 0.9 * np.einsum("a,b,c->abc", *([1, rng.uniform(0.4, 0.8)] for _ in read))
        for t in (0, 1):
            tables[f"S{unit}_{t}"] = [f"F{at}_{t}" for at in read], np.stack([low, 1 - low], -1)
    return mpe.Model.bayesian(dict.fromkeys(tables, ("ok", "bad")), tables)


def sampled_steps(two_slices, steps, seed):
    """The state of every variable at each step, by names without a step number."""
    rng, model, states = np.random.default_rng(seed), two_slices, {}
    order = list(TopologicalSorter({n: model.parents(n) for n in model.variables}).static_order())
    stems = [name[:-2] for name in order if name.endswith("_1")]
    later = [name for name in order if name.endswith("_1")]
    first = [n for n in order if n not in later and not set(model.parents(n)) & set(later)]
    tables = {name: (model.parents(name), model.table(name)[1].cumsum(-1)) for name in order}
    for step in range(steps):
        for name in later if step else first:
            parents, table = tables[name]
            row = table[tuple(states[parent] for parent in parents)]
            states[name] = int((row < rng.random() * row[-1]).sum())
        if step:
            states |= {f"{stem}_0": states[f"{stem}_1"] for stem in stems}
        yield {name.removesuffix("_0"): model.states(name)[states[name]] for name in first}


def readings(two_slices, steps, seed, prefix="S"):
    sampled = sampled_steps(two_slices, steps, seed)
    return [{n: s for n, s in states.items() if n.startswith(prefix)} for states in sampled]


def numbered(model, by_step):
    """The findings of each step, in the names of the unrolled ``model``."""
    return {
        name if name in model.variables else f"{name}_{step}": value
        for step, findings in enumerate(by_step)
        for name, value in findings.items()
    }
