"""GeNIe's display names and diagnostic marks, as on the "Diagnostic roles" page of SMILE's manual.

A damaged mark is refused, since a diagnosis without it would be another one.
"""

import math
from collections.abc import Iterator

from anytime_mpe.formats.allowance import split_words
from anytime_mpe.formats.models.builder import NetworkBuilder
from anytime_mpe.formats.text.xmltree import Element
from anytime_mpe.model.errors import InputError

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def read_marks(root: Element, builder: NetworkBuilder) -> None:
    """The builder must have the variables already."""
    shown = {
        node.attributes.get("id"): name.text
        for extensions in root.all("extensions")
        for genie in extensions.all("genie")
        for node in _drawn_nodes(genie)
        for name in node.all("name")
    }
    for node in root.one("nodes").children:
        name = node.attributes["id"]
        state_labels = [state.attributes.get("label", "") for state in node.all("state")]
        builder.add_labels(name, shown.get(name, ""), state_labels)
        _read_role(name, node, builder)
    for costs in root.all("observationcost"):
        for node in costs.all("node"):
            _read_cost(node, builder)


def _drawn_nodes(model: Element) -> Iterator[Element]:
    yield from model.all("node")
    for submodel in model.all("submodel"):
        yield from _drawn_nodes(submodel)


def _read_role(name: str, node: Element, builder: NetworkBuilder) -> None:
    """As in SMILE, a flag counts only on a node that has the role to which it belongs."""

    def states_with(flag: str) -> list[str]:
        states = zip(builder.states[name], node.all("state"), strict=True)
        return [state for state, element in states if _is_set(flag, element, name)]

    role = node.attributes.get("diagtype", "").strip().lower()
    if role == "target":
        builder.faults[name] = states_with("fault")
    elif role == "observation":
        builder.observable.append(name)
        if _is_set("mandatory", node, name):
            builder.mandatory.append(name)
        if not _is_set("ranked", node, name):
            builder.unranked.append(name)
        if defaults := states_with("default"):
            if len(defaults) > 1:
                reason = f"{name!r} has two default states, {defaults[0]!r} and {defaults[1]!r}."
                raise InputError(reason, line=node.line)
            builder.defaults[name] = defaults[0]
    elif role not in ("", "auxiliary"):
        reason = f"The diagtype of {name!r} must be target, observation or auxiliary, not {role!r}."
        raise InputError(reason, line=node.line)


def _is_set(flag: str, element: Element, name: str) -> bool:
    value = element.attributes.get(flag, "false")
    if (is_set := _FLAGS.get(value.strip().lower())) is None:
        reason = f"The mark {flag} of {name!r} must be true or false, not {value!r}."
        raise InputError(reason, line=element.line)
    return is_set


def _read_cost(node: Element, builder: NetworkBuilder) -> None:
    name, cost = node.attributes.get("id", ""), node.one("cost")
    if name not in builder.states:
        raise InputError(f"There is a cost for {name!r}, which is no node.", line=node.line)
    if name in builder.costs:
        raise InputError(f"{name!r} has a second cost.", line=node.line)
    try:
        amounts = list(map(float, split_words(cost.text)))
    except ValueError:
        amounts = []
    if not (amounts and all(map(math.isfinite, amounts))):
        reason = f"The cost of {name!r} must be a number, not {cost.text.strip()[:40]!r}."
        raise InputError(reason, line=cost.line)
    # In SMILE, a negative cost marks a test so cheap that it should always be made.
    builder.costs[name] = max(0.0, *amounts)
    if builder.costs[name] > max(0.0, min(amounts)):
        builder.conditional_costs.append(name)
