"""Advice arranged for a reader, and its policy as a tree of text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Status
from anytime_mpe.questions.troubleshooting.advice import Advice, PolicyNode
from anytime_mpe.questions.troubleshooting.history import Event, Repair, Skip
from anytime_mpe.questions.troubleshooting.reasons import amount, step_words
from anytime_mpe.report.chances import chance
from anytime_mpe.report.page import notebook_html
from anytime_mpe.report.view import Line, Table, View
from anytime_mpe.report.wording import counted, duration

DEEPEST_INDENT = 30
_HEADLINES = {
    Status.OPTIMAL: "optimal: no other way to go on is expected to cost less.",
    Status.FEASIBLE: "estimated: this is the cheapest way found, and not proved the cheapest.",
    Status.IMPOSSIBLE: "impossible: the model gives this history probability zero.",
    Status.UNKNOWN: "unknown: the steps could not be weighed in time.",
}
_ENDINGS = {
    "mended": "mended: the goal is met.",
    "nothing_left": "not mended: no open repair can help.",
}


def view_of(advice: Advice, terse: bool = False, whole: bool = False) -> View:
    """With ``whole``, it has the whole policy in place of the next steps."""
    is_exact, words = advice.status is Status.OPTIMAL, step_words(advice.next_step)
    tree = list(tree_lines(advice.policy if whole else advice.next_steps, is_exact))
    others = [
        Line((step_words(step), amount(step.cost), amount(step.expected_cost or 0.0)))
        for step in advice.runners_up
    ]
    repairs = [
        Line((own.label, amount(own.cost), chance(own.mends, advice.chances_are_exact)), own.mends)
        for own in advice.repairs
    ]
    faults = [
        Line(
            (own.label, own.state_label, chance(own.probability or 0.0, advice.faults_are_exact)),
            own.probability,
        )
        for own in advice.faults
        if own.probability
    ]
    done = [
        Line((f"{number}. {event_words(advice.model, event)}",))
        for number, event in enumerate(advice.history, 1)
    ]
    tables = [
        Table(
            "What was done", (), done, on_screen=12 * bool(advice.next_step.stop), on_page=len(done)
        ),
        Table(
            "The whole policy" if whole else "The next steps",
            (),
            [Line((line,)) for line in tree] if len(tree) > 1 else [],
            on_screen=None if whole else 12,
            on_page=len(tree),
            estimated=not is_exact,
            is_drawing=True,
        ),
        Table("Other first steps", ("step", "cost", "in all"), others, (1, 2), "", not is_exact, 3),
        Table(
            *("Repairs", ("fault", "cost", "mends it"), repairs, (1, 2)),
            estimated=not advice.chances_are_exact,
            on_screen=4,
        ),
        Table(
            *("Faults now", ("fault", "state", "probability"), faults, (2,)),
            estimated=not advice.faults_are_exact,
            on_screen=4,
        ),
    ]
    is_mended = advice.next_step.stop == "mended"
    return View(
        "Troubleshooting",
        f"Troubleshooting: {counted(len(advice.history), 'event')} so far",
        advice.status,
        _ENDINGS.get(advice.next_step.stop or "", _HEADLINES[advice.status]),
        advice.search,
        tables,
        lead="" if is_mended else f"{words[0].upper()}{words[1:]}.",
        notes=[] if is_mended else [advice.why],
        figures=list(_figures(advice)),
        caveats=advice.notes,
        errors=advice.errors,
    )


def notebook(advice: Advice) -> str:
    return notebook_html(view_of(advice))


def event_words(model: Model, event: Event) -> str:
    marks = model.marks
    if isinstance(event, Repair):
        return f"repaired {marks.label(event.variable)}"
    if isinstance(event, Skip):
        return f"could not {event.action or 'test or repair'} {marks.label(event.variable)}"
    assert isinstance(event, dict)
    found = []
    for name, given in event.items():
        states = [
            marks.state_label(name, own) for own in ([given] if isinstance(given, str) else given)
        ]
        if isinstance(given, dict):
            states = [
                f"{own} ({weight:g})" for own, weight in zip(states, given.values(), strict=True)
            ]
        found.append(f"{marks.label(name)} = {' or '.join(states)}")
    return f"saw {', '.join(found) or 'nothing'}"


def tree_lines(nodes: Sequence[PolicyNode], is_exact: bool) -> Iterator[str]:
    """Far to the right, a step's last outcome goes on at the same indent, so that all fits."""
    left = Counter(node.parent for node in nodes)
    indents: list[str] = []
    for node in nodes:
        if node.parent is None:
            indents.append("")
            yield step_words(node.step)
            continue
        left[node.parent] -= 1
        indent, has_more = indents[node.parent], left[node.parent] > 0
        outcome = f"{node.seen_label} ({chance(node.probability, is_exact)})"
        if has_more or len(indent) < DEEPEST_INDENT or not left[len(indents)]:
            indents.append(indent + ("│  " if has_more else "   "))
            yield f"{indent}{'├' if has_more else '└'}─ {outcome}: {step_words(node.step)}"
        else:
            indents.append(indent)
            yield f"{indent}└─ {outcome}:"
            yield indent + step_words(node.step)


def _figures(advice: Advice) -> Iterator[tuple[str, str, str]]:
    cost, about = advice.expected_cost, "about " * (advice.status is not Status.OPTIMAL)
    if cost is not None and advice.cost_if_known is not None:
        error = f"± {advice.standard_error:.2g}, " * bool(advice.standard_error)
        remark = f"{error}or {about}{amount(advice.cost_if_known)} if the faults were known"
        yield "expected cost", about + amount(cost), remark
    yield "time", duration(advice.elapsed), f"by {advice.solver}" if advice.solver else ""
