"""A result arranged for a reader: what the evidence changed, and how the runners-up differ."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.jit import Ints
from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Alternative, Result, Status
from anytime_mpe.report.chances import IN_BRACKETS, posterior
from anytime_mpe.report.page import notebook_html
from anytime_mpe.report.variables import (
    ON_PAGE,
    ON_SCREEN,
    variable_line,
    variables_table,
    view_with_findings,
)
from anytime_mpe.report.view import IMPOSSIBLE, Line, Table, View
from anytime_mpe.report.wording import (
    NOT_MARGINAL_MAP,
    counted,
    duration,
    log10,
    percentage,
    power_of_ten,
    score,
)

_HEADLINES = {
    Status.OPTIMAL: "optimal: this is proved to be a most probable explanation.",
    Status.FEASIBLE: "feasible: the best explanation found, not proved to be the best there is.",
    Status.IMPOSSIBLE: IMPOSSIBLE,
    Status.UNKNOWN: "unknown: no explanation was found, and none was ruled out.",
}


@dataclass
class Explanation:
    """What to show of a result.

    Parameters
    ----------
    usual
        The result without evidence, whose states are called usual.
    shown
        The positions of the variables to show; by default all that have a state.
    posteriors
        Of the shown variables, to put beside their states.
    joint
        The shown variables' marginal MAP, whose ranking takes the place of the runners-up: those
        may all agree in the shown variables.
    """

    result: Result
    usual: Result | None = None
    shown: Ints | None = None
    log10_posterior: float | None = None
    posteriors: Posteriors | None = None
    joint: Result | None = None

    def view(self, terse: bool = False) -> View:
        result, shown = self.result, self._shown()
        return view_with_findings(
            "Most probable explanation" if result.over is None else "Marginal MAP",
            _HEADLINES[result.status],
            result,
            shown[:0] if result.states is None else shown,
            [*self._states(), self._runners_up()],
            terse,
        )._replace(figures=list(self._figures()), caveats=list(self._caveats()))

    def _figures(self) -> Iterator[tuple[str, str, str]]:
        result = self.result
        best, bound = result.log10_prob, result.log10_upper_bound
        if result.states is not None:
            what = "P(x, e)" if result.model.directed else "product of the tables"
            relation = "=" if result.score_is_exact else ">="
            yield "log10 probability", score(result), f"{what} {relation} {power_of_ten(best)}"
        if result.status is Status.FEASIBLE and np.isfinite(bound):
            ratio = power_of_ten(bound - best)
            yield "upper bound", log10(bound), f"none is over {ratio} times as probable"
        elif result.status is Status.UNKNOWN:
            yield "upper bound", log10(bound), ""
        if (posterior := self.log10_posterior) is not None:
            yield "log10 posterior", log10(posterior), f"P(x | e) = {power_of_ten(posterior)}"
        if (over := result.over) is not None:
            summed = len(result.model.sizes) - len(over)
            yield "marginal MAP over", counted(len(over), "variable"), f"{summed:,} summed out"
        found = next((step for step in result.trace if step.log10_prob >= best), None)
        finder = ""
        if found and result.solver:
            finder = f"found by {result.solver} after {duration(found.elapsed)}"
        yield "time", duration(result.elapsed), finder

    def _states(self) -> Iterator[Table]:
        """Those come first that the evidence moved."""
        if (states := self.result.states) is None:
            return
        shown = self._shown()
        hidden = shown[self.result.findings.observed[shown] == UNOBSERVED]
        if self.usual is None or (usual := self.usual.states) is None:
            yield variables_table("Explanation", [self._row(v, states[v]) for v in hidden])
        else:
            moved = states[hidden] != usual[hidden]
            changes = [self._row(v, states[v], "usually", usual[v]) for v in hidden[moved]]
            rest = [self._row(v, states[v]) for v in hidden[~moved]]
            yield variables_table("Moved from their usual state by the evidence", changes)
            yield variables_table("In their usual state", rest, routine=True)

    def _runners_up(self) -> Table:
        """Each with the variables in which it differs from the explanation."""
        ranked, shown, first, lines = self._ranked(), self._shown(), self.result.states, []
        answers: tuple[Result | Alternative, ...] = (ranked, *ranked.alternatives)
        for rank, other in enumerate(answers, 1):
            if other is self.result or (states := other.states) is None or first is None:
                continue
            differs = (states != first) & (states >= 0)
            listed = shown[differs[shown]]
            heading = f"#{rank}: log10 {score(other)}{self._comparison(other, ranked)}"
            if unseen := int(differs.sum()) - len(listed):
                heading += f"; differs in {counted(unseen, 'variable')} not shown"
            elif not len(listed):
                heading += "; as in the explanation"
            lines.append(Line((heading,), is_heading=True))
            lines += (self._row(v, states[v], "instead of", first[v]) for v in listed)
        is_ranked = ranked.alternatives_proved or ranked.alternatives_capped
        proof = "proved" if is_ranked else "the best found, not proved"
        title = "Most probable states of the shown variables, with the others summed out"
        return Table(
            f"{'Runners-up' if ranked is self.result else title} ({proof})",
            (),
            lines,
            on_screen=2 * ON_SCREEN,
            on_page=ON_PAGE,
        )

    def _caveats(self) -> Iterator[str]:
        result = self.result
        if result.states is None:
            return
        ranked = self._ranked()
        if ranked.ties > 1:
            at_least = "At least " * (not ranked.ties_proved)
            yield f"{at_least}{ranked.ties:,} explanations tie as the most probable."
        if ranked.alternatives_capped:
            yield (
                f"The list stops at {counted(ranked.top_k, 'explanation')}, but more are within "
                f"{ranked.within:g} of the best."
            )
        if not result.score_is_exact:
            yield "The sum is not exact, so the probability is a lower bound."
        if self.posteriors is not None:
            if self.posteriors.probabilities is None:
                yield "There was no time to find each state's own probability."
            else:
                kind = "" if self.posteriors.exact else "an estimate of "
                yield f"Each percentage is {kind}that state's own probability, given the findings."
                if not self.posteriors.exact:
                    yield IN_BRACKETS
        if result.over is None and len(self._shown()) < len(result.states):
            yield NOT_MARGINAL_MAP
            yield "To rank faults and choose the next test, use `anytime-mpe diagnose`."
        if self.usual is not None and self.usual.status is Status.FEASIBLE:
            yield "The usual states are the best explanation found without evidence, not proved."
        if result.alternatives_proved and not result.alternatives:
            close = "possible" if result.within is None else f"within {result.within:g} of this one"
            yield f"No other explanation is {close}."

    def _ranked(self) -> Result:
        return self.result if self.joint is None or self.joint.states is None else self.joint

    def _comparison(self, other: Result | Alternative, best: Result) -> str:
        if not other.score_is_exact:
            return ""
        sums = self.posteriors
        if best is not self.result and sums and sums.exact and sums.log10_evidence is not None:
            return f", {percentage(10 ** (other.log10_prob - sums.log10_evidence))} together"
        if other is best or not best.score_is_exact:
            return ""
        ratio = other.log10_prob - best.log10_prob
        comparison = f", {power_of_ten(ratio)} times as probable"
        if best is self.result and self.log10_posterior is not None:
            comparison += f", P(x | e) = {power_of_ten(self.log10_posterior + ratio)}"
        return comparison

    def _shown(self) -> np.ndarray:
        if self.shown is not None:
            return self.shown
        over = self.result.over
        return np.arange(len(self.result.model.sizes)) if over is None else over

    def _row(self, variable: int, state: int, relation: str = "", other: int = 0) -> Line:
        model, posteriors = self.result.model, self.posteriors
        name, label = model.name_at(variable), model.state_name(variable, state)
        remarks = [f"{relation} {model.state_name(variable, other)}"] if relation else []
        probability = ""
        if posteriors and posteriors.probabilities:
            own = posteriors.probabilities[name]
            probability = posterior(posteriors, name, label)
            likeliest = max(own, key=own.__getitem__)
            if relation != "instead of" and own[likeliest] > own[label] + 1e-9:
                chance = posterior(posteriors, name, likeliest)
                remarks.append(f"{likeliest} is more probable, at {chance}")
        return variable_line(name, label, probability, "; ".join(remarks))


def notebook(result: Result) -> str:
    return notebook_html(Explanation(result).view())
