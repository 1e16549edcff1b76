"""A Bayesian network in which some variables are set from outside (Pearl's do-operator)."""

import numpy as np

from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyNodes


def intervened(model: Model, states: dict[int, int]) -> Model:
    """Each of these variables loses its parents, and is certain to have the given state."""
    tables = {model.table_of(variable): variable for variable in states}
    scopes, entries, done = [], [], 0
    for table in [*sorted(tables), model.table_count]:
        scopes.append(model.scope_variables[model.scope_start[done] : model.scope_start[table]])
        entries.append(model.probabilities[model.table_start[done] : model.table_start[table]])
        if (variable := tables.get(table)) is not None:
            scopes.append(np.array([variable]))
            entries.append(np.arange(model.sizes[variable]) == states[variable])
        done = table + 1
    widths = np.diff(model.scope_start)
    widths[list(tables)] = 1
    named = model.named_findings(list(states), list(states.values()))
    listed = ", ".join(f"{name} = {state}" for name, state in named.items())
    return Model(
        model.sizes,
        np.append(0, widths.cumsum()),
        np.concatenate(scopes),
        np.concatenate(entries, dtype=float),
        names=model.variables,
        state_names=list(map(model.states_at, range(len(model.sizes)))),
        directed=True,
        notes=(*model.notes, f"Set by an intervention, whatever their causes: {listed}."),
        intervals=model.intervals,
        noisy=model.noisy and _without(model, model.noisy, list(tables)),
        marks=model.marks,
    )


def _without(model: Model, noisy: NoisyNodes, tables: list[int]) -> NoisyNodes | None:
    kept = np.isin(noisy.table, tables, invert=True).nonzero()[0].tolist()
    if len(kept) == len(noisy.table):
        return noisy
    nodes = [(int(noisy.table[at]), noisy.scope(at).tolist(), noisy.parameters(at)) for at in kept]
    return NoisyNodes.of(model.sizes, nodes) if nodes else None
