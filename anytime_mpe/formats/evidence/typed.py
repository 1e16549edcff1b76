"""Findings as people type them: ``VAR=STATE``, ``VAR=a,b`` and ``VAR=a:0.8,b:0.2``."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import (
    Evidence,
    Finding,
    add_finding,
    checked_finding,
    find_state,
    find_variable,
)
from anytime_mpe.model.measured import read_measured
from anytime_mpe.model.model import Model
from anytime_mpe.model.names import as_number
from anytime_mpe.model.weight_lists import Numeral, could_be_weights, weights_error

_MOST_EQUALS_IN_A_NAME = 20


def parse_findings(texts: Iterable[str], model: Model) -> Evidence:
    """Evidence from findings such as ``BP=LOW``, ``BP=LOW,NORMAL`` and ``Test=pos:0.9,neg:0.1``.

    Names may hold any of these marks: the model decides where to split. A ``|`` may take the place
    of the commas, for states that hold one.
    """
    evidence: Evidence = {}
    for text in texts:
        add_finding(evidence, model, *split_finding(text, model))
    return evidence


def split_finding(text: str, model: Model) -> tuple[str, Finding | None]:
    """The variable and the value of the one reading of ``text`` that fits the model."""
    cuts = list(islice((at for at, mark in enumerate(text) if mark == "="), _MOST_EQUALS_IN_A_NAME))
    if not cuts:
        raise InputError(f"Expected a finding as VARIABLE=STATE, but found {text[:80]!r}.")
    readings, faults = [], []
    for cut in cuts:
        if (variable := find_variable(model, text[:cut])) is not None:
            try:
                readings.append((variable, _given_value(model, variable, text[cut + 1 :])))
            except InputError as fault:
                faults.append(fault)
    if len(readings) > 1:
        choices = " or ".join(repr(variable) for variable, _ in readings)
        raise InputError(f"{text!r} could be about {choices}. Give it in a JSON or YAML file.")
    if readings:
        return readings[0]
    if faults:
        raise faults[-1]
    return text[: cuts[0]], None  # the caller's check names the unknown variable


def parse_value(model: Model, variable: str, text: str, separator: str) -> Finding | None:
    """A state, or a list of states or of ``state:likelihood`` pairs. A whole name comes first."""
    parts = text.split(separator)
    if separator == "," and _is_list_of_numbers(model, variable, parts):
        return checked_finding(model, variable, parts)
    if (state := find_state(model, variable, text)) is not None:
        return state
    value: Any = parts if len(parts) > 1 else text
    if all(":" in part and find_state(model, variable, part) is None for part in parts):
        pairs = [part.rpartition(":")[::2] for part in parts]
        if find_state(model, variable, pairs[0][0]) is not None:
            value = likelihoods_from(variable, pairs)
    return checked_finding(model, variable, value)


def _is_list_of_numbers(model: Model, variable: str, parts: list[str]) -> bool:
    """Whether ``1,5`` names two states. It is refused if it could also be 1.5, or two weights."""
    states, text = model.lookup.states(model.index(variable)), ",".join(parts)
    if len(parts) < 2 or None in map(as_number, parts) or states.names.locate(text) is not None:
        return False
    measured = None
    with suppress(InputError):
        measured = states.locate(text)
    listed = list(map(states.names.locate, parts))
    is_list = None not in listed
    if is_list and states.intervals is None and measured in listed:
        measured = None  # "2,0" among whole numbers
    if is_list and measured is not None:
        raise InputError(
            f"For {variable!r}, {text!r} could be one number or a list of states. "
            f"Write the number with no comma, or the list as {'|'.join(parts)}."
        )
    numerals = [Numeral(part.strip()) for part in parts]
    is_number = states.intervals is not None and read_measured(text) is not None
    if measured is None and (is_list or not is_number) and could_be_weights(states.names, numerals):
        raise weights_error(variable, states.names, numerals, is_typed=True)
    return is_list


def likelihoods_from(variable: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    weights = dict(pairs)
    if len(weights) < len(pairs):
        raise InputError(f"The likelihoods of {variable!r} give a state twice.")
    return weights


def _given_value(model: Model, variable: str, text: str) -> Finding:
    finding = parse_value(model, variable, text, "|" if "|" in text else ",")
    if finding is None:  # as from an unset shell variable
        raise InputError(f"The finding on {variable!r} names no state.")
    return finding
