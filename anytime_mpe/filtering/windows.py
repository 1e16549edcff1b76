"""Ordinary models of a stream's last steps, in which the belief stands for all earlier ones.

The engine answers on these, so a filter has every solver and every part of a diagnosis.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from anytime_mpe.filtering.answers import KnownFollowUp
from anytime_mpe.filtering.level import Checkpoint, Level, TimeStep, as_past
from anytime_mpe.filtering.slices import TwoSlices
from anytime_mpe.jit import Flags, Floats, read_only
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result, Status

_LN_LEAST = -650.0  # of an entry that a model can hold
_MOST_ROOTS = 16  # a belief of a wider range is the product of at most so many equal tables

_Factor = tuple[list[str], Floats]


def present_step(level: Level, step: TimeStep) -> tuple[Model, Findings]:
    """A Bayesian network with the step's variables, at their own positions, and its findings."""
    slices = level.arena.slices
    names, tables = slices.model.variables, slices.tables(step.number, step.do)
    variables = dict(zip(names, range(len(names)), strict=True))
    earlier = {at: names[at] for at in slices.static}
    factors: list[_Factor] = []
    for cluster, logs in level.log_factors(level.before, level.is_exact) if step.number else ():
        for at in cluster:
            name = earlier.setdefault(at, f"{names[at]} (step {step.number - 1})")
            variables[name] = at
        factors += _chain_rule([earlier[at] for at in cluster], logs)
    for nodes, table in tables.values():
        factors.append(([(earlier if node % 2 else names)[node // 2] for node in nodes], table))
    model = _model(slices, variables, factors, True, marks=slices.model.marks)
    observed = np.full(len(variables), UNOBSERVED)
    observed[: len(names)] = step.findings.observed
    return model, Findings(observed, step.findings.likelihoods)


def _chain_rule(names: list[str], logs: Floats) -> list[_Factor]:
    """Each variable given those before it. No state that is possible is rounded to zero."""
    factors = []
    for count in range(len(names), 0, -1):
        sums = np.logaddexp.reduce(logs, axis=-1, keepdims=True)
        with np.errstate(invalid="ignore"):
            table = np.where(sums > -np.inf, _exp(logs - sums), 1 / logs.shape[-1])
        factors.append((names[:count], table))
        logs = sums[..., 0]
    return factors


def _exp(logs: Floats) -> Floats:
    return np.where(logs > -np.inf, np.exp(np.maximum(logs, _LN_LEAST)), 0.0)


def _model(
    slices: TwoSlices,
    variables: dict[str, int],
    factors: list[_Factor],
    directed: bool,
    **more: object,
) -> Model:
    """``variables`` has each new name, with the position of its variable in a step."""
    step = slices.model
    edges = {step.index(name): ends for name, ends in step.intervals.items()}
    states = {name: step.states_at(at) for name, at in variables.items()}
    intervals = {name: edges[at] for name, at in variables.items() if at in edges}
    return Model.from_factors(states, factors, directed, intervals=intervals, **more)  # type: ignore[arg-type]


class Window:
    """The ``steps`` since a checkpoint, or since the start, with the names that `unroll` gives.

    Only those from the step ``shown`` on are in the answer.
    """

    def __init__(
        self, level: Level, start: Checkpoint | None, steps: Sequence[TimeStep], shown: int
    ) -> None:
        self._slices = slices = level.arena.slices
        self._start, self._last = start, steps[-1].number
        self._log10_evidence = level.log10_evidence if level.is_exact else None
        self._variables = {slices.model.name_at(at): at for at in slices.static}
        self._factors: list[_Factor] = []
        self._rounded: list[tuple[list[str], Flags]] = []  # where the belief was raised
        hidden = range(0)
        for cluster, logs in level.log_factors(start.state, start.has_maxima) if start else ():
            names = [self._name(at, steps[0].number - 1) for at in cluster]
            self._add_belief(names, logs)
        for step in steps:
            if step.number == shown:
                hidden = range(len(slices.static), len(self._variables))
            self._add_step(step if step is steps[-1] else as_past(step, level.arena), step.do)
        self.model = _model(slices, self._variables, self._factors, start is None)
        self.findings = self._findings(steps)
        # The answer is about a model that has only the shown steps' variables, and no tables.
        self._shown = np.delete(np.arange(len(self._variables)), hidden)
        names = list(map(self.model.name_at, self._shown.tolist()))
        self._shown_model = _model(slices, {n: self._variables[n] for n in names}, [], False)

    def _name(self, variable: int, step: int) -> str:
        slices, name = self._slices, self._slices.model.name_at(variable)
        if variable in slices.later and not (step == self._last and variable in slices.terminal):
            name = f"{name}_{step}"
        self._variables.setdefault(name, variable)
        return name

    def _add_belief(self, names: list[str], logs: Floats) -> None:
        least = logs.min(initial=0.0, where=logs > -np.inf)
        roots = min(_MOST_ROOTS, max(1, math.ceil(least / _LN_LEAST)))
        self._factors += [(names, _exp(logs / roots))] * roots
        self._rounded.append((names, logs / roots < _LN_LEAST))

    def _add_step(self, step: TimeStep, given: dict[int, int] | None) -> None:
        left_out = (step.do or {}).keys() - (given or {}).keys()
        for variable, (nodes, table) in sorted(self._slices.tables(step.number, given).items()):
            if variable not in left_out:
                self._name(variable, step.number)
                self._factors.append(
                    ([self._name(n // 2, step.number - n % 2) for n in nodes], table)
                )

    def _findings(self, steps: Sequence[TimeStep]) -> Findings:
        observed = np.full(len(self._variables), UNOBSERVED)
        soft: dict[int, Floats] = {}
        for number, findings, _ in steps:
            for variable in findings.variables():
                at = self.model.index(self._name(variable, number))
                if (row := findings.likelihoods.get(variable)) is None:
                    observed[at] = findings.observed[variable]
                else:
                    soft[at] = soft.get(at, 0.0) + row
        for at in [at for at in soft if observed[at] != UNOBSERVED]:  # off the plate, it had both
            soft[at][np.arange(len(soft[at])) != observed[at]], observed[at] = -np.inf, UNOBSERVED
        return Findings(observed, soft)

    def read(self, result: Result) -> Result:
        """The engine's result on `model`, with the scores of the whole stream."""
        start, states = self._start, result.states
        if states is not None:
            is_proved = (start is None or start.has_maxima) and not any(
                rounded[tuple(states[list(map(self.model.index, names))])]
                for names, rounded in self._rounded
            )
            observed, soft = self.findings.observed[self._shown], self.findings.likelihoods
            places = enumerate(self._shown.tolist()) if soft else ()
            result = replace(
                result,
                model=self._shown_model,
                states=read_only(states[self._shown]),
                findings=Findings(observed, {new: soft[old] for new, old in places if old in soft}),
                follow_up=KnownFollowUp(self._log10_evidence),
            )
            if not is_proved:
                result = estimated(result)
        scale = start.log10_scale if start else 0.0
        trace = tuple(
            replace(
                entry,
                log10_prob=entry.log10_prob + scale,
                log10_upper_bound=max(entry.log10_upper_bound, result.log10_upper_bound) + scale,
            )
            for entry in result.trace
        )
        scores = result.log10_prob + scale, result.log10_upper_bound + scale
        return replace(result, log10_prob=scores[0], log10_upper_bound=scores[1], trace=trace)


def estimated(result: Result) -> Result:
    """What was proved of a model that only approximates the stream is not proved of the stream."""
    return replace(
        result,
        status=Status.FEASIBLE if result.status is Status.OPTIMAL else result.status,
        log10_upper_bound=math.inf,
        score_is_exact=False,
        alternatives=tuple(replace(other, score_is_exact=False) for other in result.alternatives),
        alternatives_proved=False,
        alternatives_capped=False,
    )
