"""An AND/OR search that predicts its own size from how its probes have grown."""

import math
from collections.abc import Generator

from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.search.thresholds import ProbeGrowth, Thresholds
from anytime_mpe.inference.simplify.lifting import is_settled, lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.kernels.network import score

_Proving = Generator[Progress | None, None, bool]


class ProbedSearch:
    """Each way of searching returns after about ``work``, and says whether it has a proof."""

    def __init__(self, task: Task, reduction: Reduction, search: AndOrSearch) -> None:
        self._task, self.reduction, self.search = task, reduction, search
        self.is_split = False
        self._thresholds = Thresholds()
        self.growth = ProbeGrowth(search.bound, len(reduction.net.sizes))

    def is_quicker_than(self, other: "ProbedSearch") -> bool:
        """Whether it takes less work to reach the lowest bound that either has."""
        lowest = min(self.search.bound, other.search.bound)
        return self.growth.work_to(lowest) <= other.growth.work_to(lowest)

    def probe(self, work: float) -> _Proving:
        """Search against thresholds that fall from the bound toward the best answer."""
        search, end = self.search, self.search.work + work
        while search.work < end:
            began, threshold = search.work, self._thresholds.below(search.bound)
            if (yield from self._probe_once(threshold, end)):
                return True
            if search.finished:
                self._thresholds.took(search.work - began)
                self.growth.note(search.bound, search.work - began)
        return False

    def finish(self, work: float) -> _Proving:
        """Search against the best answer alone."""
        return self._probe_once(-math.inf, self.search.work + work)

    def improve_bottom_up(self, work: float) -> _Proving:
        """Improve the best answer from the leaves up, starting over if another betters it."""
        task, reduction, search = self._task, self.reduction, self.search
        end, heard = search.work + work, -math.inf
        while task.best.states is not None and search.work < end:
            if task.best.log10_prob > heard + tolerance(heard):
                known = reduction.project(task.best.states)
                if (heard := score(reduction.net, known)) == -math.inf:
                    break
                search.start_bottom_up(known)
            if (states := search.step()) is not None:
                heard = score(reduction.net, states)
            yield lifted_progress(task, reduction, states, search.bound)
            if search.finished:
                return True
        return False

    def _probe_once(self, threshold: float, end: float) -> _Proving:
        task, search = self._task, self.search
        search.start_probe(max(threshold, task.best.log10_prob))
        while not search.finished and search.work < end:
            yield lifted_progress(task, self.reduction, search.step(), search.bound)
        return is_settled(task, search.bound)
