"""Troubleshooting in a terminal: a step is advised, and the user types what came of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from anytime_mpe.cli import terminal
from anytime_mpe.cli.screen import screen_width, view_lines, wrapped
from anytime_mpe.formats.evidence.typed import parse_findings
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import find_state, find_variable
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Status
from anytime_mpe.questions.troubleshooting.advice import Advice, Move
from anytime_mpe.questions.troubleshooting.history import (
    REPAIR,
    Event,
    Repair,
    Skip,
    checked_event,
    is_step,
)
from anytime_mpe.questions.troubleshooting.view import view_of
from anytime_mpe.report.wording import some

HELP = (
    "Type what you see. You can also type skip, undo, more or quit, or anything else that "
    "happened, as VAR=STATE or repair VAR."
)
STATES_SHOWN = 8


def typed_event(model: Model, text: str) -> Event:
    """A variable's name may begin with ``repair``, or hold an equals sign."""
    name = text.strip().partition(" ")[2]
    if is_step(text) and ("=" not in text or find_variable(model, name)):
        return checked_event(model, text)
    return parse_findings([text], model)


def converse(model: Model, history: list[Event], advise: Callable[[list[Event]], Advice]) -> Advice:
    """Returns the last advice, once the problem is mended or the user has left."""
    earlier, advice = list[list[Event]](), advise(history)
    _say(HELP)
    while advice.next_step.stop != "mended":
        _say("", f"{view_of(advice, True).lead} {advice.why}")
        while (reply := _reply(model, advice)) == "undo" and not earlier:
            _say("There is nothing to take back.")
        if reply == "quit":
            break
        if isinstance(reply, str):
            advice = advise(history := earlier.pop())
            continue
        try:
            later = advise([*history, *reply])
            if later.status is Status.IMPOSSIBLE:
                advice = advise(history)
                raise InputError(f"{later.why} That entry was left out.")
        except InputError as error:
            _say(error.reason)
            continue
        earlier.append(history)
        history, advice = [*history, *reply], later
    terminal.write("")
    return advice


def _reply(model: Model, advice: Advice) -> Sequence[Event] | str:
    """The events that the user tells of, or ``undo`` or ``quit``."""
    step = advice.next_step
    while True:
        try:
            text = input(terminal.printable(_prompt(model, step))).strip()
        except (EOFError, KeyboardInterrupt):
            return "quit"
        with suppress(InputError):  # a state may have the name of a command
            if step.shows and text and (state := find_state(model, step.shows, text)):
                return _outcome(step, {step.shows: state})
        if (word := text.lower()) in ("undo", "quit"):
            return word
        try:
            if word == "more":
                terminal.write(*view_lines(view_of(advice, True), HELP))
            elif word == "skip" and step.variable:
                return [Skip(step.variable, step.action)]
            elif is_step(text) or "=" in text:
                event = typed_event(model, text)
                is_asked = isinstance(event, dict) and step.shows in event
                return _outcome(step, event) if is_asked else [event]
            elif step.shows and text:
                return _outcome(step, parse_findings([f"{step.shows}={text}"], model))
            else:
                _say(HELP)
        except InputError as error:
            _say(error.reason)


def _outcome(step: Move, findings: Event) -> list[Event]:
    return (
        [Repair(step.variable), findings] if step.action == REPAIR and step.variable else [findings]
    )


def _prompt(model: Model, step: Move) -> str:
    if not step.shows:
        return "> "
    states = [model.marks.state_label(step.shows, own) for own in model.states(step.shows)]
    after = " after the repair" * (step.action == REPAIR)
    return f"{model.marks.label(step.shows)}{after} ({some(states, STATES_SHOWN)}): "


def _say(*sentences: str) -> None:
    terminal.write(*(line for own in sentences for line in wrapped([own], screen_width()) or [""]))
