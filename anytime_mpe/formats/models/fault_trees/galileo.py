"""The static fault trees of Galileo's text format."""

import math
import re

from anytime_mpe.formats.models.fault_trees.tree import FaultTree, GateFormula, MissionTime, number
from anytime_mpe.formats.text.cursor import Cursor, pattern, token
from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.model import Model

_STRINGS_AND_COMMENTS = pattern(r'"[^"\n]*+"|//[^\n]*+|/\*.*?(?:\*/|\Z)')
_NAME = token(r'("[^"\n]*+"|[^\s";=]++)')
_ATTRIBUTE = token(r'(\w++)\s*+=\s*+"?([^\s";]*+)"?')
_VOTE = re.compile(r"(\d{1,9})of(\d{1,9})|vot(\d{1,9})")
_KINDS = frozenset(("and", "or"))
_DYNAMIC = re.compile(r"(pand|por|seq|[wch]sp|spare|[fpr]dep|mutex)(?![a-z])")
# What an attribute must be to change nothing. Without spares, nothing is ever dormant.
_NEUTRAL = {"cov": 1.0, "res": 0.0, "repl": 1.0, "repair": 0.0, "phases": 1.0}


def read_galileo(text: str, mission_time: MissionTime) -> Model:
    cursor, tree = Cursor(text, _STRINGS_AND_COMMENTS), FaultTree()
    gates: dict[str, GateFormula] = {}
    uses: dict[str, int] = {}
    while not cursor.at_end:
        line, is_quoted = cursor.line, cursor.text.startswith('"', cursor.position)
        name = _name(cursor)
        if not is_quoted and name.lower() == "toplevel":
            uses.setdefault(_name(cursor), line)
        elif not is_quoted and name.lower() == "param":
            raise InputError("A parameter without a value is not read.", line=line)
        elif attributes := _attributes(cursor):
            tree.declare(name, line)
            tree.add_basic_event(name, _probability(name, attributes, mission_time, line))
        else:
            tree.declare(name, line)
            gates[name] = _gate(cursor, name, line)
            for event in gates[name].events():
                uses.setdefault(event, line)
        cursor.expect_symbol(";")
    for name, line in uses.items():
        if name not in tree.lines:
            reason = f"The file does not define the event {name!r}.{suggestion(name, tree.lines)}"
            raise InputError(reason, line=line)
    for name, formula in gates.items():
        tree.add_gate(name, formula)
    return tree.build()


def _name(cursor: Cursor) -> str:
    return cursor.expect(_NAME, "a name")[1].strip('"')


def _attributes(cursor: Cursor) -> dict[str, str]:
    attributes = {}
    while found := cursor.take(_ATTRIBUTE):
        if (key := found[1].lower()) in attributes:
            raise cursor.error(f"{key} is given twice.")
        attributes[key] = found[2]
    return attributes


def _probability(name: str, attributes: dict[str, str], time: MissionTime, line: int) -> float:
    for key, text in attributes.items():
        if key not in ("prob", "lambda", "dorm") and (
            key not in _NEUTRAL or number(text, line) != _NEUTRAL[key]
        ):
            reason = f"{name!r} has {key}={text[:40]}, which is not read. Only prob and lambda are."
            raise InputError(reason, line=line)
    if ("prob" in attributes) == ("lambda" in attributes):
        raise InputError(f"{name!r} needs either prob or lambda, and not both.", line=line)
    if "prob" in attributes:
        return number(attributes["prob"], line)
    if (rate := number(attributes["lambda"], line)) < 0:
        raise InputError(f"The rate of {name!r} is negative.", line=line)
    return -math.expm1(-rate * time.needed_on(line))


def _gate(cursor: Cursor, name: str, line: int) -> GateFormula:
    kind = cursor.expect(_NAME, "a gate's kind, prob= or lambda=")[1].lower()
    if not (vote := _VOTE.fullmatch(kind)) and kind not in _KINDS:
        what = "a dynamic gate" if _DYNAMIC.match(kind) else "an unknown kind of gate"
        reason = f"{name!r} is {what}, {kind[:40]!r}. Only and, or and votes such as 2of3 are read."
        raise InputError(reason, line=line)
    words = [found[1] for found in cursor.take_all(_NAME)]
    if cursor.text.startswith("=", cursor.position) or not _KINDS.isdisjoint(words):
        raise InputError(f"Expected ';' after the inputs of {name!r}.", line=line)
    inputs = [word.strip('"') for word in words]
    count = len(inputs)
    least = int(vote[1] or vote[3]) if vote else count if kind == "and" else 1
    if not 1 <= least <= count or (vote and vote[2] and int(vote[2]) != count):
        raise InputError(f"{name!r} is {kind}, but has {count} inputs.", line=line)
    return GateFormula.between(least, count, inputs)
