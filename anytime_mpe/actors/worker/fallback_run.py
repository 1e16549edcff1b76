"""Brings the solvers of a `Fallback` into a lineup when they are due."""

from anytime_mpe.actors.messages import Report
from anytime_mpe.inference.objectives import Incumbent, Marginals, Objective
from anytime_mpe.policies.planning.fallback import Fallback
from anytime_mpe.policies.planning.time_shares import TimeShares
from anytime_mpe.policies.teams import FIRST_ESTIMATE, SAMPLER

SHARE_AFTER_ANSWER = 0.2


class FallbackRun:
    def __init__(self, fallback: Fallback, shares: TimeShares, question: Objective) -> None:
        self._fallback, self._shares = fallback, shares
        self._needs_beliefs = self._needs_run = isinstance(question, Marginals)
        self._seconds = 0.0
        self._joined: list[str] = []

    def next_solver(self, best: Incumbent) -> str | None:
        """Admit those that are due. Returns the one that must have the next slice, if any."""
        fallback = self._fallback
        if self._seconds >= fallback.others_after:
            self._admit_others()
            self._needs_run = False
        if self._seconds < fallback.first_after:
            return None
        needs = {FIRST_ESTIMATE: self._needs_beliefs, SAMPLER: self._needs_run}
        for solver in fallback.first:
            if needs.get(solver, best.states is None):
                self._admit(solver, fallback.others.get(solver, SHARE_AFTER_ANSWER))
                if solver in self._shares:
                    return solver
        if self._needs_beliefs or best.states is None:
            self._admit_others()
        return None

    def note_slice(self, report: Report, seconds: float) -> None:
        self._seconds += seconds
        self._needs_beliefs &= report.beliefs is None
        self._needs_run &= report.beliefs is None or report.beliefs.run is None

    def note_end(self, has_failed: bool) -> None:
        """One of the plan's own solvers is about to retire."""
        joined = [solver for solver in self._joined if solver in self._shares]
        if len(self._shares) > len(joined) + 1:
            return
        if has_failed:
            self._fallback = self._fallback._replace(first_after=0.0)
            self._admit_others()
        else:  # its answer is exact
            for solver in joined:
                self._shares.retire(solver)

    def _admit_others(self) -> None:
        for solver, share in self._fallback.others.items():
            self._admit(solver, share)

    def _admit(self, solver: str, share: float) -> None:
        if solver not in self._joined and solver not in self._shares:
            self._joined.append(solver)
            self._shares.admit(solver, share)
