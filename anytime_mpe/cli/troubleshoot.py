"""``anytime-mpe troubleshoot``: the next test or repair, once or as a dialogue."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from anytime_mpe.cli import groups, options

HOW_TO_LIST_ALL = "--all lists everything, and --policy gives the whole tree."


@dataclass(frozen=True)
class MendingOptions:
    events: Annotated[
        list[str] | None,
        Option(
            "-e",
            "--event",
            metavar="EVENT",
            help="VAR=STATE, 'repair VAR' or 'skip VAR'. Repeats, oldest first.",
        ),
    ] = None
    evidence_file: Annotated[
        Path | None, Option("--evidence", metavar="FILE", help="The findings before all events.")
    ] = None
    history_file: Annotated[
        Path | None, Option("--history", metavar="FILE", help="The events before those of -e.")
    ] = None
    goal: Annotated[
        list[str] | None,
        Option(metavar="VAR=STATE", help="What holds once the problem is mended. Repeats."),
    ] = None
    repairs: Annotated[
        list[str] | None,
        Option("--repair", metavar="VARS=COST", help="What a fault's repair costs. Repeats."),
    ] = None
    give_up: Annotated[
        float | None, Option(min=0, metavar="COST", help="What it costs to stop unsolved.")
    ] = None


def troubleshoot(
    model_file: options.ModelFile,
    *,
    mending: MendingOptions,
    roles: groups.RoleOptions,
    asking: groups.AskingOptions,
    dialogue: Annotated[
        bool, Option("--dialogue", "-i", help="Ask what came of each step, until it is mended.")
    ] = False,
    policy: Annotated[bool, Option("--policy", help="Give the whole policy, as a tree.")] = False,
    save: Annotated[
        Path | None, Option(metavar="FILE.json", help="Write the history, for --history.")
    ] = None,
    lists_all: options.All = False,
    output: groups.Output,
    stream: options.Stream = False,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Say what to test or repair next, at the least expected cost.

    Exit codes: 0 advice, 2 bad input, 3 an impossible history, 4 no weighed step in time.

    --json prints the fields of Python's Advice. After a dialogue, --report has what was done.
    """
    from anytime_mpe.cli import inputs, outputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.dialogue import converse, typed_event
    from anytime_mpe.cli.live import follow
    from anytime_mpe.cli.roles import read_roles
    from anytime_mpe.formats.evidence.loading import load_evidence
    from anytime_mpe.model.errors import InputError
    from anytime_mpe.questions.troubleshooting.advice import Advice
    from anytime_mpe.questions.troubleshooting.history import Event, history_text, load_history
    from anytime_mpe.questions.troubleshooting.question import NO_ROLES, TroubleshootingQuestion

    if dialogue and (stream or output.as_json):
        raise InputError("--dialogue can't go with --json or --stream.")
    if not (roles.roles_file or (mending.goal and mending.repairs)):
        raise InputError(NO_ROLES)
    delivery = Delivery(model_file, output, stream)
    delivery.check(*groups.files_in(mending, roles, workers), also=save)
    model = inputs.read_model(model_file, reading, file := mending.evidence_file)
    history: list[Event] = []
    if file:
        history.append(load_evidence(file, model, encoding=reading.encoding, sheet=reading.sheet))
    history += load_history(mending.history_file, model) if mending.history_file else ()
    history += (typed_event(model, text) for text in mending.events or ())
    given = read_roles(model, roles, mending.goal, mending.repairs)
    more: dict[str, Any] = {"roles": given, "give_up": mending.give_up, "policy": policy}

    def question_after(events: list[Event]) -> TroubleshootingQuestion:
        return inputs.read_question(model, TroubleshootingQuestion, asking, history=events, **more)

    def advise(events: list[Event]) -> Advice:
        asked = question_after(events)
        if save:
            outputs.write_text(save, history_text(events))
        follow(asked, query := engine.ask(asked), stream, output.quiet or dialogue)
        return query.result()

    question = question_after(history)
    with workers.engine() as engine:
        advice = converse(model, history, advise) if dialogue else advise(history)
        hint = None if lists_all or policy else HOW_TO_LIST_ALL
        view, fields = partial(question.view, advice), partial(question.fields, advice, False)
        delivery.deliver(advice, view, fields, hint)
