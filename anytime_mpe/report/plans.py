"""What a plan will run, and what did run, in words."""

from collections.abc import Iterator, Mapping, Sequence

from anytime_mpe.inference.objectives import Mpe
from anytime_mpe.inference.traits import Traits, traits_of
from anytime_mpe.model.plan import Plan
from anytime_mpe.model.result import Activity
from anytime_mpe.report.wording import duration
from anytime_mpe.solvers.registry import is_registered, solver_named


def plan_rows(plan: Plan) -> Iterator[tuple[str, str]]:
    if all(Mpe in _traits(name).answers for lineup in plan.lineups for name in lineup):
        yield "clique tree", "expected to finish" if plan.exact else "not expected to finish"
    for worker, lineup in enumerate(plan.lineups):
        waits = ""
        if worker and plan.inline and not plan.head_start:
            waits = "only if worker 0 does not finish at once: "
        elif worker and plan.head_start:
            waits = f"after {duration(plan.head_start)}: "
        yield f"worker {worker}", waits + _lineup(lineup) if lineup else "idle"
    by_policy: dict[str, list[str]] = {}
    for name, restarts in plan.restarts.items():
        flips = f", {restarts.flips:,} flips" if restarts.flips else ""
        by_policy.setdefault(f"{restarts.kind}{flips} ({restarts.source})", []).append(name)
    for policy, names in by_policy.items():
        yield "restarts", f"{policy}: {', '.join(names)}"


def activity_rows(activity: Sequence[Activity]) -> Iterator[tuple[str, str]]:
    """Each worker's solvers, by the time that they had."""
    busiest = sorted(activity, key=lambda run: -run.seconds)
    for worker in sorted({run.worker for run in activity}):
        own = (f"{run.solver} {duration(run.seconds)}" for run in busiest if run.worker == worker)
        yield f"worker {worker}", ", ".join(own)


def _lineup(lineup: Mapping[str, float]) -> str:
    """A solver that answers once has a large share only so as to go first."""
    lasting = {name: share for name, share in lineup.items() if not _traits(name).first_answer}
    total = sum(lasting.values())
    once = ", ".join(f"{name} once" for name in lineup if name not in lasting)
    shares = ", ".join(
        f"{name} {share / total:.0%}" if share >= total / 100 else f"{name} under 1%"
        for name, share in lasting.items()
    )
    return ", then ".join(filter(None, (once, shares)))


def _traits(name: str) -> Traits:
    """A portfolio may give a solver a name of its own."""
    return traits_of(solver_named(name)) if is_registered(name) else Traits()
