"""Models from pgmpy and pyAgrum. Neither library is imported: their objects are only read."""

import math
from typing import Any

import numpy as np

from anytime_mpe.formats.models.builder import unsupported
from anytime_mpe.formats.models.pyagrum_nodes import noisy_tables
from anytime_mpe.formats.unrolling import pairs_of, unroll_pairs
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_ENTRIES
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_in_code import NoisyOr
from anytime_mpe.model.noisy_max import NoisyTable, stay_compact
from anytime_mpe.model.tables import States, checked_states, distinct_names, table_shape

_REFUSED = {
    "LinearGaussianBayesianNetwork": "a continuous network",
    "FunctionalBayesianNetwork": "a continuous network",
    "CLG": "a continuous network",
    "InfluenceDiagram": "an influence diagram",
}


def from_pgmpy(network: Any) -> Model:
    """Copy a pgmpy discrete Bayesian network, Markov network or factor graph.

    Names and states become strings. A table that lists a variable's states in another order than
    its own table does is put in that order. A ``DynamicBayesianNetwork`` gives its two slices, for
    `Engine.filter` and `unroll`.
    """
    _refuse_other_kinds(network)
    if hasattr(network, "get_inter_edges"):
        return _pgmpy_slices(network)
    directed = hasattr(network, "get_cpds")
    if not directed and not hasattr(network, "get_factors"):
        raise InputError(f"Expected a pgmpy network, not a {type(network).__name__}.")
    factors = network.get_cpds() if directed else network.get_factors()
    states: dict[Any, tuple[str, ...]] = {}
    for factor in factors:
        for variable in factor.variables[:1] if directed else factor.variables:
            states.setdefault(variable, checked_states(str(variable), factor.state_names[variable]))
    # A factor graph has factors among its nodes, and a junction tree has only cliques.
    mixed = hasattr(network, "get_variable_nodes") or hasattr(network, "clique_beliefs")
    nodes = list(states if mixed else network.nodes())
    for node in nodes:
        if node not in states:
            raise InputError(f"{str(node)!r} has no table.")
    names = distinct_names(nodes, "The variables")
    named = {name: states[node] for name, node in zip(names, nodes, strict=True)}
    tables = [(list(map(str, f.variables)), _aligned_values(f, states)) for f in factors]
    if not directed:
        return Model.markov(named, tables)
    for cpd in factors:
        if set(cpd.variables[1:]) != set(network.predecessors(cpd.variable)):
            raise InputError(f"The table of {str(cpd.variable)!r} is not over its parents.")
    families: dict[str, Any] = {}
    for cpd, ((child, *parents), values) in zip(factors, tables, strict=True):
        table = np.moveaxis(values, 0, -1)
        families[child] = (parents, _pgmpy_noisy_or(cpd, table, named) or table)
    return Model.bayesian(named, families)


def from_pyagrum(network: Any) -> Model:
    """Copy a pyAgrum ``BayesNet`` or ``MarkovRandomField``.

    Noisy and aggregator nodes that are a noisy-MAX by definition are kept as one; the others, and
    logit nodes, are read whole. Ticks become intervals. A ``KTBN`` of order 2 gives its two slices,
    for `Engine.filter` and `unroll`, which also take a ``BayesNet`` with ``Rain0`` and ``Raint``.
    """
    _refuse_other_kinds(network)
    if hasattr(network, "temporalVarNames"):
        if network.k() != 2:
            raise InputError(f"This KTBN has k = {network.k()}. Only one with k = 2 is read.")
        template = from_pyagrum(network.toBN())
        stems = sorted(network.temporalVarNames(), key=lambda stem: template.index(f"{stem}[0]"))
        return unroll_pairs(template, {stem: (f"{stem}[0]", f"{stem}[1]") for stem in stems}, None)
    if not hasattr(network, "cpt") and not hasattr(network, "factors"):
        raise InputError(f"Expected a pyAgrum network, not a {type(network).__name__}.")
    nodes = sorted(network.nodes())
    variables = [network.variable(node) for node in nodes]
    states = {variable.name(): _labels(variable) for variable in variables}
    intervals = {v.name(): found for v in variables if (found := _intervals(v))}
    if not hasattr(network, "cpt"):
        factors = [_scope_and_values(network.factor(scope)) for scope in network.factors()]
        return Model.markov(states, factors, intervals=intervals)
    tensors = [network.cpt(node) for node in nodes]
    noisy = noisy_tables(network, tensors)
    # A logit or aggregator node is small in pyAgrum, however many parents it has.
    dense = [tensor for tensor in tensors if tensor.names[0] not in noisy]
    shapes = [table_shape(t.names, states, f"The table of {t.names[0]!r}") for t in dense]
    if sum(map(math.prod, shapes)) > MAX_ENTRIES:
        raise InputError(f"The tables have more entries than the limit of {MAX_ENTRIES:,}.")
    is_compact = stay_compact([t.shape for t in tensors if t.names[0] in noisy])
    tables: dict[str, Any] = {}
    for tensor in tensors:
        table: Any = noisy.get(tensor.names[0])
        if table is None:
            table = _scope_and_values(tensor)[1]
        elif not is_compact:
            table = table._replace(original=_scope_and_values(tensor)[1])
        tables[tensor.names[0]] = (tensor.names[:0:-1], table)
    return Model.bayesian(states, tables, intervals=intervals)


def _pgmpy_slices(network: Any) -> Model:
    """As in pgmpy, a variable without temporal parents needs a table in only one slice."""
    cpds = {(cpd.variable[0], cpd.variable[1]): cpd for cpd in network.cpds}
    if late := [node for node in network.nodes() if node[1] > 1]:
        raise InputError(f"{str(late[0])!r} is in a third slice. Only two are read.")
    given = {
        c.variable: checked_states(str(c.variable), c.state_names[c.variable])
        for c in cpds.values()
    }
    states, tables = {}, {}
    for at in (0, 1):
        for stem in dict.fromkeys(node[0] for node in network.nodes()):
            cpd = cpds.get((stem, at)) or cpds.get((stem, 1 - at))
            if cpd is None:
                raise InputError(f"{str(stem)!r} has no table.")
            parents = [(own[0], own[1] + at - cpd.variable[1]) for own in cpd.variables[1:]]
            arcs = network.predecessors((stem, at)) if (stem, at) in network else parents
            if set(parents) != {(own[0], own[1]) for own in arcs} or any(t < 0 for _, t in parents):
                raise InputError(f"{str(stem)!r} has no table over its parents in slice {at}.")
            known = {v: given.get(v) or given.get((v[0], 1 - v[1]), ()) for v in cpd.variables}
            table = np.moveaxis(_aligned_values(cpd, known), 0, -1)
            states[f"{stem}_{at}"] = given[cpd.variable]
            tables[f"{stem}_{at}"] = [f"{parent}_{t}" for parent, t in parents], table
    if not tables:
        raise InputError("This dynamic network has no variables.")
    model = Model.bayesian(states, tables)
    return unroll_pairs(model, pairs_of(model), None)


def _refuse_other_kinds(network: Any) -> None:
    for ancestor in type(network).__mro__:
        if kind := _REFUSED.get(ancestor.__name__):
            raise unsupported(kind, f"it is a {ancestor.__name__}", None)


def _aligned_values(factor: Any, states: dict[Any, tuple[str, ...]]) -> np.ndarray:
    values = np.asarray(factor.values)
    for axis, variable in enumerate(factor.variables):
        own = list(map(str, factor.state_names[variable]))
        if sorted(own) != sorted(states.get(variable, ())):
            raise InputError(f"The tables disagree on the states of {str(variable)!r}.")
        values = values.take([own.index(state) for state in states[variable]], axis)
    return values


def _pgmpy_noisy_or(cpd: Any, table: np.ndarray, states: States) -> NoisyTable | None:
    """The parameters, unless the table was changed since it was made from them."""
    child, *parents = map(str, cpd.variables)
    strengths = getattr(cpd, "prob_values", ())
    is_boolean = all(sorted(states[name]) == ["False", "True"] for name in (child, *parents))
    if not parents or len(strengths) != len(parents) or not is_boolean:
        return None
    causes = dict(zip(parents, map(float, strengths), strict=True))
    noisy = NoisyOr(causes, present="True").checked(child, states)[1]
    if not np.allclose(noisy.expanded(table.shape[:-1]), table, rtol=0, atol=1e-14):
        return None
    return noisy._replace(original=table.astype(np.float64))


def _scope_and_values(tensor: Any) -> tuple[list[str], np.ndarray]:
    """A tensor's first variable is its fastest, and so the last axis of its array."""
    # Noisy, logit and aggregator tensors compute each cell when asked, and their own `toarray`
    # returns uninitialised memory. `fillWith` asks for every cell.
    full = type(tensor)()
    for variable in tensor.variablesSequence():
        full.add(variable)
    return list(reversed(tensor.names)), full.fillWith(tensor).toarray()


def _labels(variable: Any) -> list[str]:
    """pyAgrum rounds a numerical variable's labels, so that two may be the same."""
    labels = list(variable.labels())
    return labels if len(set(labels)) == len(labels) else list(map(repr, _values(variable)))


def _values(variable: Any) -> list[float]:
    return list(map(variable.numerical, range(variable.domainSize())))


def _intervals(variable: Any) -> list[Any]:
    """Its edges; or an interval of one value for each state, where the labels are rounded."""
    if variable.stype() == "NumericalDiscrete":
        values = _values(variable)
        is_rounded = list(map(float, _labels(variable))) != values
        return [(value, value) for value in values] if is_rounded else []
    if variable.stype() != "Discretized":
        return []
    ticks = list(variable.ticks())
    # An empirical variable's outer states also hold the values beyond its ticks.
    return [-math.inf, *ticks[1:-1], math.inf] if variable.isEmpirical() else ticks
