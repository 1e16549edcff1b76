"""``anytime-mpe inspect``: a model, its features, and the plan that a query would get."""

from typing import Any

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.report.wording import counted, duration, figure

VARIABLES_LISTED = 12


def inspect(
    model_file: options.ModelFile,
    *,
    case: groups.CaseOptions,
    deadline: options.Deadline = 1.0,
    over: options.Over = None,
    query_file: options.QueryFile = None,
    of: options.Of = None,
    top_k: options.TopK = 1,
    show: options.Show = None,
    as_json: options.Json = False,
    selectors: options.Selectors = None,
    workers: options.Workers = None,
    memory_limit: options.MemoryLimit = None,
    reading: groups.Reading,
) -> None:
    """Describe a model, and what the selectors would run on it and why."""
    from anytime_mpe.actors.cores import worker_count
    from anytime_mpe.actors.memory_pool import default_memory_limit
    from anytime_mpe.actors.messages import Clock
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.planning import expected_plan
    from anytime_mpe.model.evidence import resolve_evidence
    from anytime_mpe.model.result import RESULT_VERSION, strict_json
    from anytime_mpe.model.selection import select_variables
    from anytime_mpe.policies.features.costs import Budget
    from anytime_mpe.queries.options import byte_count
    from anytime_mpe.questions.question import Question
    from anytime_mpe.report.plans import plan_rows

    model, evidence = inputs.read_case(model_file, case, reading)
    asked = {"over": inputs.read_over(model, over, query_file), "of": of or None, "top_k": top_k}
    question: Question[Any] = inputs.read_question(model, None, **asked)
    shown = select_variables(model, show) if show else range(len(model.sizes))
    memory = default_memory_limit() if memory_limit is None else byte_count(memory_limit)
    budget = Budget(deadline, worker_count(workers), memory)
    request = question.request(Clock(deadline), resolve_evidence(model, evidence))
    assert request is not None
    plan = expected_plan(model, request, budget, selectors)

    summary: dict[str, str | float] = {
        "kind": "Bayesian network" if model.directed else "Markov network",
        "variables": len(model.sizes),
        "tables": model.table_count,
        "entries": len(model.probabilities),
        "findings": len(evidence),
    }
    if noisy := model.noisy:
        summary["noisy nodes"] = len(noisy.child)
        if model.is_compact:  # the leaks are as many as the ones that hold the nodes' places
            summary["entries"] = len(model.probabilities) + len(noisy.effects)
    listed = shown if show or as_json else shown[:VARIABLES_LISTED]
    states = {model.name_at(variable): model.states_at(variable) for variable in listed}
    if as_json:
        fields = {"model": summary, "notes": model.notes, "states": states, "budget": budget}
        terminal.write_json(strict_json({"version": RESULT_VERSION, **fields, "plan": plan}))
        return
    unlisted = len(shown) - len(listed)
    terminal.write(
        str(model_file),
        *terminal.columns((label, figure(value)) for label, value in summary.items()),
        "",
        "Variables and their states",
        *terminal.columns((name, ", ".join(labels)) for name, labels in states.items()),
        *[f"  ... and {unlisted:,} more; --show '*' lists all"] * (unlisted > 0),
    )
    terminal.write(
        *["", "Features"] * bool(plan.features),
        *terminal.columns((name, figure(value)) for name, value in plan.features.items()),
        "",
        f"Plan for {question.title}, with {duration(deadline)}, "
        f"{counted(budget.workers, 'worker')} and {memory / 2**20:,.0f} MB",
        *terminal.columns(plan_rows(plan)),
        *["", "Why"] * bool(plan.reasons),
        *(f"  {reason}" for reason in plan.reasons),
    )
