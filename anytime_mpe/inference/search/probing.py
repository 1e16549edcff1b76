"""An AND/OR search that predicts its own size from how its probes have grown."""

import math
from collections.abc import Generator

from anytime_mpe.inference.questions import tolerance
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.search.thresholds import Thresholds
from anytime_mpe.inference.simplify.lifting import is_settled, lifted_progress
from anytime_mpe.inference.simplify.reduction import Reduction
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.kernels.network import score

SLOPE_SPAN = 6  # the growth of the work is measured since it was so many times less

_Proving = Generator[Progress | None, None, bool]  # whether the problem is solved


class ProbedSearch:
    """The work to reach a threshold grows about exponentially as the threshold falls."""

    def __init__(self, task: Task, reduction: Reduction, search: AndOrSearch) -> None:
        self._task, self.reduction, self.search = task, reduction, search
        self.is_split = False
        self._thresholds = Thresholds()
        self._reached = [(search.bound, float(len(reduction.net.sizes) + 1))]  # by so much work

    def work_to(self, threshold: float) -> float:
        """The work of all the probes that it takes to bring the bound down to ``threshold``."""
        reached = self._reached
        bound, work = next((own for own in reached if own[0] <= threshold), reached[-1])
        earlier = [own for own in reached if own[1] <= work / SLOPE_SPAN] or reached[:1]
        higher, less = earlier[-1]
        if higher <= bound:
            return work if bound <= threshold else math.inf
        growth = math.log(work / less) * (bound - threshold) / (higher - bound)
        return work * math.exp(growth) if growth < 100 else math.inf

    def is_quicker_than(self, other: "ProbedSearch") -> bool:
        """Whether it takes less work to reach the lowest bound that either has."""
        lowest = min(self.search.bound, other.search.bound)
        return self.work_to(lowest) <= other.work_to(lowest)

    def probe(self, work: float) -> _Proving:
        """Search against thresholds that fall from the bound toward the best answer."""
        search, end = self.search, self.search.work + work
        while search.work < end:
            began, threshold = search.work, self._thresholds.below(search.bound)
            if (yield from self._probe_once(threshold, end)):
                return True
            if search.finished:
                self._thresholds.took(search.work - began)
                self._reached.append((search.bound, self._reached[-1][1] + search.work - began))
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
