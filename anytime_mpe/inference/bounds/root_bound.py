"""The first, brisk sweeps of cost shifting, which the solvers of a query make together.

``dual``, ``branch-and-bound``, ``soft-arc`` and ``lns`` all begin with cost shifting, and those of
one process do it together. It goes on while each sweep closes 1.5% of the gap, by a lower bound or
by a better decoded answer. While one thread is at shared work, a solver that needs it passes its
turn to the others of its worker.
"""

from collections.abc import Generator

from anytime_mpe.inference.bounds.cost_shifting import CostShifter, shift_costs, start_cost_shifter
from anytime_mpe.inference.simplify.lifting import is_settled
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.work import count


def root_bound(
    task: Task, reduction: Reduction
) -> Generator[Progress | None, None, CostShifter | None]:
    """The task's simplified ``reduction`` after those sweeps. None if they settle the query.

    Threads share the result, so a solver may sweep only a fork of it.
    """
    root = yield from task.workspace.once(
        "root bound", _shift_at_root(Task(task.workspace), reduction)
    )
    count(0)  # or a solver that finds it done would count a whole slice
    yield Progress(log10_upper_bound=root.bound)
    return None if is_settled(task, root.bound) else root


def _shift_at_root(
    task: Task, reduction: Reduction
) -> Generator[Progress | None, None, CostShifter]:
    shifter = yield from start_cost_shifter(reduction, task.memory)
    yield from shift_costs(task, shifter, work=0)
    return shifter
