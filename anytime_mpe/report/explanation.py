"""A result arranged for a reader: what the evidence changed, and how the runners-up differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.result import Result, Status
from anytime_mpe.report.wording import NOT_MARGINAL_MAP, counted, duration, log10, power_of_ten

_HEADLINES = {
    Status.OPTIMAL: "optimal: this is proved to be a most probable explanation.",
    Status.FEASIBLE: "feasible: the best explanation found, not proved to be the best there is.",
    Status.IMPOSSIBLE: "impossible: the model gives this evidence probability zero.",
    Status.UNKNOWN: "unknown: no explanation was found, and none was ruled out.",
}


class Row(NamedTuple):
    variable: str
    state: str
    remark: str = ""


class Group(NamedTuple):
    """Variables under a title. A ``routine`` group tells the reader little that is new."""

    title: str
    rows: list[Row]
    routine: bool = False


@dataclass(frozen=True)
class Explanation:
    """What to show of a result.

    Parameters
    ----------
    usual
        The result without evidence, whose states are called usual.
    shown
        The positions of the variables to show; by default all.
    """

    result: Result
    usual: Result | None = None
    shown: Sequence[int] | None = None
    log10_posterior: float | None = None

    @property
    def headline(self) -> str:
        return _HEADLINES[self.result.status]

    def figures(self) -> Iterator[tuple[str, str, str]]:
        """A label, a value and a remark for each figure of the answer."""
        result = self.result
        best, bound = result.log10_prob, result.log10_upper_bound
        if result.states is not None:
            what = "P(x, e)" if result.model.directed else "product of the tables"
            yield "log10 probability", log10(best), f"{what} = {power_of_ten(best)}"
        if result.status is Status.FEASIBLE and np.isfinite(bound):
            ratio = power_of_ten(bound - best)
            yield "upper bound", log10(bound), f"none is over {ratio} times as probable"
        elif result.status is Status.UNKNOWN:
            yield "upper bound", log10(bound), ""
        if (posterior := self.log10_posterior) is not None:
            yield "log10 posterior", log10(posterior), f"P(x | e) = {power_of_ten(posterior)}"
        found = next((step for step in result.trace if step.log10_prob >= best), None)
        finder = ""
        if found and result.solver:
            finder = f"found by {result.solver} after {duration(found.elapsed)}"
        yield "time", duration(result.elapsed), finder

    def groups(self) -> Iterator[Group]:
        """The variables, with those first that the evidence moved; or the findings in conflict."""
        result = self.result
        if result.conflict:
            rows = [self._finding(result.model.index(name)) for name in result.conflict]
            yield Group("Findings that can't hold together", rows)
        if result.states is None:
            return
        states, shown = result.states, self._shown()
        seen = result.findings.observed[shown] != UNOBSERVED
        hidden = shown[~seen]
        if self.usual is None or (usual := self.usual.states) is None:
            groups = [Group("Explanation", [self._row(v, states[v]) for v in hidden])]
        else:
            moved = states[hidden] != usual[hidden]
            changes = [self._row(v, states[v], "usually", usual[v]) for v in hidden[moved]]
            rest = [self._row(v, states[v]) for v in hidden[~moved]]
            groups = [
                Group("Moved from their usual state by the evidence", changes),
                Group("In their usual state", rest, routine=True),
            ]
        groups.append(Group("Observed", [self._finding(v) for v in shown[seen]], routine=True))
        yield from (group for group in groups if group.rows)

    @property
    def runners_up_title(self) -> str:
        proved = self.result.alternatives_proved
        return f"Runners-up ({'proved' if proved else 'the best found, not proved'})"

    def runners_up(self) -> Iterator[Group]:
        """Each alternative, with the variables in which it differs from the first."""
        first, shown = self.result.states, self._shown()
        if first is None:
            return
        for rank, other in enumerate(self.result.alternatives, 2):
            differs = other.states != first
            rows = [
                self._row(v, other.states[v], "instead of", first[v]) for v in shown[differs[shown]]
            ]
            ratio = power_of_ten(other.log10_prob - self.result.log10_prob)
            title = f"#{rank}: log10 {log10(other.log10_prob)}, {ratio} times as probable"
            if unseen := int(differs.sum()) - len(rows):
                title += f"; differs in {counted(unseen, 'variable')} not shown"
            yield Group(title, rows)

    def caveats(self) -> Iterator[str]:
        if self.result.states is None:
            return
        if len(self._shown()) < len(self.result.states):
            yield NOT_MARGINAL_MAP
        if self.usual is not None and self.usual.status is Status.FEASIBLE:
            yield "The usual states are the best explanation found without evidence, not proved."
        if self.result.alternatives_proved and not self.result.alternatives:
            yield "No other explanation is possible."

    def _shown(self) -> np.ndarray:
        everything = range(len(self.result.model.sizes))
        return np.array(everything if self.shown is None else self.shown, np.int64)

    def _row(self, variable: int, state: int, relation: str = "", other: int = 0) -> Row:
        model = self.result.model
        labels = model.states_at(variable)
        remark = f"{relation} {labels[other]}" if relation else ""
        return Row(model.name_at(variable), labels[state], remark)

    def _finding(self, variable: int) -> Row:
        model, findings = self.result.model, self.result.findings
        if findings.observed[variable] != UNOBSERVED:
            return self._row(variable, findings.observed[variable])
        weights = zip(model.states_at(variable), findings.likelihoods[variable], strict=True)
        allowed = [label for label, weight in weights if weight > -np.inf]
        return Row(model.name_at(variable), " or ".join(allowed))
