"""Bayesian networks in ProbModelXML, the format of OpenMarkov.

The root is ``<ProbModelXML>``; most such files hold other kinds of model. A potential lists the
child first, and its first variable is the fastest. Version 1.0 calls a table ``ProbTable``. In a
noisy (``ICIModel``) potential the child's last state is the most severe, unlike in XDSL, and each
subpotential names its parent, so they come in any order. A threshold that belongs to the "left"
is held by the interval below it.
"""

import math
from itertools import pairwise

import numpy as np

from anytime_mpe.formats.models.builder import (
    NetworkBuilder,
    at_line,
    from_first_parent_fastest,
    read_numbers,
    unsupported,
    unsupported_dynamic,
)
from anytime_mpe.formats.models.tuning_node import tuning
from anytime_mpe.formats.text.xmltree import Element
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.intervals import Interval
from anytime_mpe.model.model import Model
from anytime_mpe.model.noisy_max import NoisyTable
from anytime_mpe.model.tables import check_row_sums

_OTHER_MODELS = {
    "InfluenceDiagram": "an influence diagram",
    "LIMID": "an influence diagram",
    "MID": "an influence diagram",
    "DAN": "a decision analysis network",
}
# Whether the child's states rise or fall with the levels of a noisy-MAX.
_LEVEL_STEP = {"OR / MAX": 1, "GeneralizedMax": 1, "AND / MIN": -1, "GeneralizedMin": -1}


def read_pgmx(root: Element) -> Model:
    network, builder = root.one("probnet"), NetworkBuilder()
    kind = network.attributes.get("type", "")
    if kind in _OTHER_MODELS:
        raise unsupported(_OTHER_MODELS[kind], f"its type is {kind!r}", network.line)
    if kind in ("DBN", "DynamicBayesianNetwork"):
        raise unsupported_dynamic("OpenMarkov", f"its type is {kind!r}", network.line)
    if kind != "BayesianNetwork":
        reason = f"The model's type is {kind!r}. Of ProbModelXML, only 'BayesianNetwork' is read."
        raise InputError(reason, line=network.line)
    for variable in _listed(network, "variables"):
        _read_variable(variable, builder)
    potentials = _listed(network, "potentials")
    scopes = list(map(_scope, potentials))
    shapes = [
        (builder.reserve_noisy if _level_step(potential) else builder.reserve)(
            child, parents, potential.line
        )
        for potential, (child, *parents) in zip(potentials, scopes, strict=True)
    ]
    for potential, (child, *parents), shape in zip(potentials, scopes, shapes, strict=True):
        if step := _level_step(potential):
            rows = np.vstack(_effects(potential, child, parents, builder, min(step, 0)))[:, ::step]
            noisy = NoisyTable(np.arange(shape[-1])[::step], rows[0], rows[1:])
            builder.add_noisy(child, parents, noisy, potential.line)
        else:
            table = _table(potential, child, parents, shape, builder)
            builder.add_table(child, parents, table, potential.line)
    builder.saved_findings += [
        finding.attributes.get("variable", "")
        for case in _listed(root, "evidence")
        for finding in case.children
    ]
    return builder.build()


def _listed(element: Element, tag: str) -> list[Element]:
    found = element.optional(tag)
    return found.children if found else []


def _scope(potential: Element) -> list[str]:
    """The child, then the parents. OpenMarkov may write the list twice, and reads the first."""
    for listed in potential.all("variables")[:1]:
        if scope := [variable.attributes.get("name", "") for variable in listed.children]:
            return scope
    raise InputError("The potential names no variable.", line=potential.line)


def _read_variable(variable: Element, builder: NetworkBuilder) -> None:
    name, line = variable.attributes.get("name", ""), variable.line
    role = variable.attributes.get("role", "chance").lower()
    kind = variable.attributes.get("type", "").lower()
    if role != "chance":
        raise unsupported("an influence diagram", f"{name!r} has the role {role!r}", line)
    if kind == "numeric":
        raise unsupported("a continuous network", f"{name!r} is numeric", line)
    if "timeslice" in variable.attributes:
        raise unsupported_dynamic("OpenMarkov", f"{name!r} has a time slice", line)
    states = [state.attributes.get("name", "") for state in _listed(variable, "states")]
    thresholds = _listed(variable, "thresholds") if kind == "discretized" else []
    if thresholds and len(thresholds) != len(states) + 1:
        reason = f"{name!r} has {len(thresholds)} thresholds, but needs {len(states) + 1}."
        raise InputError(reason, line=line)
    intervals = [
        Interval(low, high, not low_is_left, high_is_left)
        for (low, low_is_left), (high, high_is_left) in pairwise(map(_threshold, thresholds))
    ]
    builder.add_variable(name, states, line, intervals=intervals)
    if (unit := variable.optional("unit")) and unit.text.strip():
        builder.units[name] = " ".join(unit.text.split())


def _threshold(threshold: Element) -> tuple[float, bool]:
    """Its value, and whether the interval below holds it."""
    text = threshold.attributes.get("value", "")
    try:
        return float(text), threshold.attributes.get("belongsto") == "left"
    except ValueError:
        raise InputError(f"The threshold {text!r} is no number.", line=threshold.line) from None


def _table(
    potential: Element,
    child: str,
    parents: list[str],
    shape: tuple[int, ...],
    builder: NetworkBuilder,
) -> Floats:
    kind = potential.attributes.get("type", "")
    if kind in ("Table", "ProbTable"):
        return from_first_parent_fastest(_values(potential, child, parents, builder), shape)
    if kind == "Uniform":
        return np.full(math.prod(shape), 1 / shape[-1])
    if kind == "ICIModel":
        return _tuning_table(potential, child, parents, builder)
    reason = f"{child!r} has a {kind!r} potential, which is not read. Make it a table."
    raise InputError(reason, line=potential.line)


def _values(potential: Element, child: str, parents: list[str], builder: NetworkBuilder) -> Floats:
    written = potential.one("values")
    values = read_numbers(written.text, written.line)
    builder.check_count(child, parents, values, written.line)
    return values


def _level_step(potential: Element) -> int | None:
    is_noisy = potential.attributes.get("type") == "ICIModel"
    return _LEVEL_STEP.get(potential.one("model").text.strip()) if is_noisy else None


def _tuning_table(
    potential: Element, child: str, parents: list[str], builder: NetworkBuilder
) -> Floats:
    model, size = potential.one("model"), len(builder.states[child])
    if model.text.strip() != "Tuning":
        reason = f"{child!r} has the noisy model {model.text.strip()!r}, which is not read."
        raise InputError(f"{reason} Make it a table.", line=model.line)
    if size != 3:
        raise InputError(f"{child!r} is a tuning node, so it needs 3 states.", line=model.line)
    leak, *effects = _effects(potential, child, parents, builder, neutral=1)
    return tuning(leak, effects)


def _effects(
    potential: Element, child: str, parents: list[str], builder: NetworkBuilder, neutral: int
) -> list[Floats]:
    """The leak, and then each parent's effect. The child's state ``neutral`` is no effect."""
    size, known = len(builder.states[child]), {*parents, None}
    effects: dict[str | None, Floats] = {}
    for part in _listed(potential, "subpotentials"):
        given = _scope(part)[1:]
        parent = given[0] if given else None
        if len(given) > 1 or parent in effects or parent not in known:
            reason = f"{child!r} takes one subpotential for each parent, and one for the leak."
            raise InputError(reason, line=part.line)
        effects[parent] = _values(part, child, given, builder).reshape(-1, size)
        with at_line(part.line):
            check_row_sums(child, given, effects[parent], builder.states)
    for parent in parents:
        if parent not in effects:
            raise InputError(f"{child!r} has no subpotential for {parent!r}.", line=potential.line)
    leak = effects[None][0] if None in effects else np.eye(1, size, neutral % size)[0]
    return [leak, *(effects[parent] for parent in parents)]
