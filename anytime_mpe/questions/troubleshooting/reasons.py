"""Advice in sentences: why this step, and what is assumed or left out."""

from collections.abc import Iterator

from anytime_mpe.model.result import Status
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.questions.troubleshooting.advice import Advice, Move
from anytime_mpe.questions.troubleshooting.history import REPAIR, TEST, Repair
from anytime_mpe.report.chances import chance
from anytime_mpe.report.wording import some

_STOPS = {
    "mended": ("done: it is mended", "The goal is met."),
    "nothing_left": ("stop: nothing left can help", "No repair that is still open can mend it."),
    "give_up": ("give up", "Going on is expected to cost at least as much as giving up."),
    "impossible": ("check the history", "The model gives this history probability zero."),
}


def amount(cost: float) -> str:
    return f"{cost:,.0f}" if cost >= 999.5 else f"{cost:.3g}"


def step_words(step: Move) -> str:
    return _STOPS[step.stop][0] if step.stop else f"{step.action} {step.label}"


def why(advice: Advice) -> str:
    step = advice.next_step
    if advice.conflict:
        return f"The findings of {some(list(advice.conflict))} differ, and no repair explains it."
    if step.stop:
        return _STOPS[step.stop][1]
    if step.action == TEST and not step.cost and not advice.runners_up:
        return "See whether the problem is still there."
    if advice.status is Status.UNKNOWN:
        return "Nothing that explains the whole history was found in time, so this is a guess."
    if step.expected_cost is None:
        return "The open repairs are unlikely to mend it, but this one might."
    return " ".join(_purpose(advice))


def _purpose(advice: Advice) -> Iterator[str]:
    step = advice.next_step
    if step.action == REPAIR:
        mends = next((own.mends for own in advice.repairs if own.variable == step.variable), 0.0)
        likely = chance(mends, advice.chances_are_exact)
        yield f"It costs {amount(step.cost)}, and has a chance of {likely} to mend the problem."
        yield from ["It prepares the steps after it."] * (not mends)
    else:
        after = [node for node in reversed(advice.next_steps) if node.depth == 1]
        yield f"It costs {amount(step.cost)}."
        if len({step_words(node.step) for node in after}) > 1:
            yield from (f"If {node.seen_label}, {step_words(node.step)}." for node in after[:3])
        else:
            yield "Its result decides later steps."
    for other in advice.runners_up[:1]:
        more = (other.expected_cost or 0.0) - (step.expected_cost or 0.0)
        about = "about " * (advice.status is not Status.OPTIMAL)
        costs = f"{about}{amount(more)} more" if more > 1e-6 else f"{about}the same"
        yield f"The next best start, to {step_words(other)}, costs {costs} in all."


def notes(advice: Advice, roles: Roles, may_give_up: bool) -> Iterator[str]:
    model, step = advice.model, advice.next_step
    if advice.mendable is not None and advice.mendable < 0.9995 and not step.stop:
        likely = chance(1 - advice.mendable, advice.chances_are_exact)
        yield (
            f"There is a chance of {likely} that all the open repairs together won't mend it."
            + " The costs and the next steps assume that they will." * (not may_give_up)
        )
    if step.stop == "nothing_left":
        done = dict.fromkeys(own.variable for own in advice.history if isinstance(own, Repair))
        unsure = [name for name in done if roles.repairs[model.index(name)].success < 1]
        if unsure:
            yield f"These repairs may have failed, and could be tried again: {some(unsure)}."
    free = [at for at in roles.ranked.tolist() if at not in roles.costs and at not in roles.goal]
    if free and not step.stop:
        yield f"These tests have no cost, and are left out: {some(list(map(model.name_at, free)))}."
