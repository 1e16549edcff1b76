"""The fault trees of the Open-PSA Model Exchange Format."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from anytime_mpe.formats.models.fault_trees.tree import FaultTree, GateFormula, MissionTime, number
from anytime_mpe.formats.text.xmltree import Element
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.limits import MAX_NESTING
from anytime_mpe.model.model import Model

_REMARKS = ("label", "attributes")
_CONTAINERS = ("define-fault-tree", "define-component")
_EVENTS = {f"define-{kind}": kind for kind in ("gate", "basic-event", "house-event")}
_REFERENCES = ("event", *_EVENTS.values())
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_UNREAD = {
    "define-event-tree": "an event tree",
    "define-initiating-event": "an event tree's initiating event",
    "define-initiating-event-group": "a group of an event tree's initiating events",
    "define-ccf-group": "a common-cause group",
    "define-substitution": "a substitution",
    "define-alignment": "an alignment of phases",
    "include": "a reference to another file",
}
_TIME_UNITS = {"hours": "hours", "hours-1": "hours", "years": "years", "years-1": "years"}


def _repairable(on_demand: float, rate: float, repair_rate: float, time: float) -> float:
    if not (both := rate + repair_rate):
        return on_demand
    return on_demand * math.exp(-both * time) - rate / both * math.expm1(-both * time)


def _weibull(scale: float, shape: float, shift: float, time: float) -> float:
    return -math.expm1(-math.pow(max(time - shift, 0.0) / scale, shape))


# By tag: the number of arguments, which are never negative, and the probability.
_LAWS: dict[str, tuple[int, Callable[..., float]]] = {
    "exponential": (2, lambda rate, time: -math.expm1(-rate * time)),
    "glm": (4, _repairable),
    "weibull": (4, _weibull),
}
_FUNCTIONS: dict[str, tuple[int, Callable[..., float]]] = {
    "pi": (0, lambda: math.pi),
    "neg": (1, operator.neg),
    "abs": (1, abs),
    "exp": (1, math.exp),
    "log": (1, math.log),
    "log10": (1, math.log10),
    "sqrt": (1, math.sqrt),
    "pow": (2, math.pow),
}
_FOLDS: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "min": min,
    "max": max,
}


class _Definition(NamedTuple):
    name: str  # with its path, if it is private
    element: Element
    scope: str  # the path of its container, with a final dot


class _Names:
    """A reference means the definition in its own container, or else a public name or a path."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._by_path: dict[str, _Definition] = {}
        self.by_name: dict[str, _Definition] = {}

    def add(self, element: Element, scope: str, is_private: bool) -> _Definition:
        path = scope + (name := _attribute(element, "name"))
        definition = _Definition(path if is_private else name, element, scope)
        if earlier := self.by_name.get(definition.name) or self._by_path.get(path):
            reason = f"{name!r} was already defined on line {earlier.element.line}."
            raise InputError(reason, line=element.line)
        self._by_path[path] = self.by_name[definition.name] = definition
        return definition

    def find(self, reference: Element, scope: str) -> _Definition:
        name, by_path = _attribute(reference, "name"), self._by_path
        if found := (scope and by_path.get(scope + name)) or self.by_name.get(name):
            return found
        if found := by_path.get(name):
            return found
        reason = f"The file does not define the {self._kind} {name!r}."
        raise InputError(reason + suggestion(name, self.by_name), line=reference.line)


class _Reader:
    def __init__(self, mission_time: MissionTime) -> None:
        self.tree = FaultTree()
        self.events, self._parameters = _Names("event"), _Names("parameter")
        self._mission_time = mission_time
        self._values: dict[str, float | None] = {}  # None while it is being worked out
        self._time_unit: tuple[str, int] | None = None

    def declare(self, container: Element, scope: str, is_private: bool) -> None:
        for element in container.children:
            tag, role = element.tag, element.attributes.get("role")
            if role not in (None, "public", "private"):
                raise InputError(f"A role is public or private, not {role!r}.", line=element.line)
            private = is_private if role is None else role == "private"
            if tag in _EVENTS:
                name = self.events.add(element, scope, private).name
                label = element.optional("label") if len(element.children) > 1 else None
                self.tree.declare(name, element.line, label.text if label else "")
            elif tag == "define-parameter":
                self._parameters.add(element, scope, private)
            elif tag in _CONTAINERS:
                self.declare(element, f"{scope}{_attribute(element, 'name')}.", private)
            elif tag == "model-data":
                self.declare(element, scope, private)
            elif tag not in _REMARKS:
                raise _unread(element, _UNREAD.get(tag, "no part of a fault tree"))

    def define(self, event: _Definition) -> None:
        name, element, scope = event
        if element.tag == "define-basic-event":
            self.tree.add_basic_event(name, self._value(_body(element, "probability"), scope, 0))
        elif element.tag == "define-house-event":
            is_given = any(child.tag not in _REMARKS for child in element.children)
            is_true = is_given and _truth(_body(element, "value"))
            self.tree.add_gate(name, GateFormula((), (is_true,)))
        else:
            formula = self._formula(_body(element, "formula"), scope)
            if isinstance(formula, str):
                formula = GateFormula.between(1, 1, [formula])
            self.tree.add_gate(name, formula)

    def _formula(self, element: Element, scope: str) -> str | GateFormula:
        tag, count = element.tag, len(element.children)
        if tag in _REFERENCES:
            found = self.events.find(element, scope)
            kind = element.attributes.get("type", tag)
            if kind not in ("event", defined := _EVENTS[found.element.tag]):
                reason = f"{found.name!r} is used as a {kind}, but defined as a {defined}."
                raise InputError(reason, line=element.line)
            return found.name
        if tag == "constant":
            return GateFormula((), (_truth(element),))
        ranges = {"and": (count, count), "or": (1, count), "nand": (0, count - 1), "nor": (0, 0)}
        ranges |= {"not": (0, 0), "imply": (1, 2)}
        if tag in ("atleast", "cardinality"):
            least = _count(element, "min", 0)
            ranges[tag] = least, count if tag == "atleast" else _count(element, "max", least)
        elif tag not in ranges and tag not in ("xor", "iff"):
            raise _unread(element, "not a static gate")
        _check_arguments(element, {"not": 1, "imply": 2}.get(tag))
        arguments = [self._formula(child, scope) for child in element.children]
        if tag == "imply":
            arguments[0] = GateFormula.between(0, 0, arguments[:1])
        if tag in ranges:
            return GateFormula.between(*ranges[tag], arguments)
        odd = 1 if tag == "xor" else count % 2  # the format defines both as associative
        return GateFormula(tuple(arguments), tuple(own % 2 == odd for own in range(count + 1)))

    def _value(self, element: Element, scope: str, depth: int) -> float:
        tag, line = element.tag, element.line
        if depth > MAX_NESTING:
            raise InputError(f"The nesting is past the limit of {MAX_NESTING}.", line=line)
        self._check_unit(element)
        if tag in ("float", "int"):
            return number(_attribute(element, "value"), line)
        if tag == "bool":
            return float(_truth(element))
        if tag in ("system-mission-time", "mission-time"):
            return self._mission_time.needed_on(line)
        if tag == "parameter":
            return self._parameter(self._parameters.find(element, scope), depth)
        count, function = _LAWS.get(tag) or _FUNCTIONS.get(tag) or (None, _FOLDS.get(tag))
        if function is None:
            is_random = tag.endswith("-deviate") or tag == "histogram"
            raise _unread(
                element, "a random deviate" if is_random else "an expression of another kind"
            )
        _check_arguments(element, count)
        values = [self._value(child, scope, depth + 1) for child in element.children]
        if tag in _LAWS and min(values) < 0:
            raise InputError(f"<{tag}> has a negative argument, {min(values):g}.", line=line)
        try:
            return reduce(function, values) if count is None else function(*values)
        except (ArithmeticError, ValueError):
            shown = ", ".join(f"{value:g}" for value in values[:4])
            raise InputError(f"<{tag}> has no value for {shown}.", line=line) from None

    def _parameter(self, parameter: _Definition, depth: int) -> float:
        name, element, scope = parameter
        if name not in self._values:
            self._values[name] = None
            self._check_unit(element)
            self._values[name] = self._value(_body(element, "value"), scope, depth + 1)
        if (value := self._values[name]) is None:
            raise InputError(f"The parameter {name!r} depends on itself.", line=element.line)
        return value

    def _check_unit(self, element: Element) -> None:
        """The format does not say that units are converted, and its tools don't convert them."""
        unit = element.attributes.get("unit")
        if unit == "fit":
            reason = "Units are not converted, so a rate in fit is not read. Give it in hours-1."
            raise InputError(reason, line=element.line)
        if unit in _TIME_UNITS:
            first, line = self._time_unit = self._time_unit or (_TIME_UNITS[unit], element.line)
            if first != _TIME_UNITS[unit]:
                reason = f"This is in {unit}, but line {line} counts in {first}. Use one unit."
                raise InputError(reason, line=element.line)


def read_open_psa(root: Element, mission_time: MissionTime) -> Model:
    reader = _Reader(mission_time)
    reader.declare(root, "", False)
    for event in reader.events.by_name.values():
        reader.define(event)
    return reader.tree.build()


def _unread(element: Element, what: str) -> InputError:
    reason = f"<{element.tag}> is {what}, and is not read."
    return InputError(reason, line=element.line)


def _attribute(element: Element, name: str) -> str:
    if not (value := element.attributes.get(name, "").strip()):
        raise InputError(f"<{element.tag}> has no {name}.", line=element.line)
    return value


def _body(definition: Element, what: str) -> Element:
    found = [child for child in definition.children if child.tag not in _REMARKS]
    if len(found) != 1:
        fault = "has more than one" if found else "has no"
        name = definition.attributes["name"]
        raise InputError(f"{name!r} {fault} {what}.", line=definition.line)
    return found[0]


def _truth(element: Element) -> bool:
    text = element.attributes.get("value", "").strip()
    if element.tag not in ("constant", "bool") or text.lower() not in _TRUTH:
        reason = f"Expected the constant true or false, but found <{element.tag}> {text[:40]!r}."
        raise InputError(reason, line=element.line)
    return _TRUTH[text.lower()]


def _count(element: Element, name: str, least: int) -> int:
    text, most = _attribute(element, name), len(element.children)
    if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
        reason = f"The {name} of <{element.tag}> must be from {least} to {most}, not {text[:40]!r}."
        raise InputError(reason, line=element.line)
    return int(text)


def _check_arguments(element: Element, wanted: int | None) -> None:
    """None stands for one or more."""
    if (count := len(element.children)) != wanted and (wanted is not None or not count):
        needed = "at least 1" if wanted is None else wanted
        reason = f"<{element.tag}> has {count} arguments, but needs {needed}."
        raise InputError(reason, line=element.line)
