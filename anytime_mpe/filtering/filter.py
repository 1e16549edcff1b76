"""Follows a stream of findings, one time step after another."""

import math
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self, Unpack

import numpy as np

from anytime_mpe.actors.messages import Clock
from anytime_mpe.filtering.answers import KnownFollowUp, StepPosteriors
from anytime_mpe.filtering.intervals import half_widths, interval_ends, mean_changes
from anytime_mpe.filtering.ladder import Ladder, plans_of
from anytime_mpe.filtering.level import Level, TimeStep
from anytime_mpe.filtering.saving import load_state, save_state
from anytime_mpe.filtering.windows import Window, estimated, present_step
from anytime_mpe.formats.source import FilePath
from anytime_mpe.jit import Floats, Ints, read_only
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import Result, Status, with_fields
from anytime_mpe.model.validation import check_count, check_duration
from anytime_mpe.queries import options
from anytime_mpe.queries.query import Query, wait_for
from anytime_mpe.questions.diagnosis.question import TOP_K, DiagnosisKeywords, DiagnosisQuestion
from anytime_mpe.questions.diagnosis.result import Diagnosis
from anytime_mpe.questions.diagnosis.roles import roles_of
from anytime_mpe.questions.explanation.question import ExplanationQuestion
from anytime_mpe.questions.interventions import checked_interventions
from anytime_mpe.questions.posteriors.view import notebook
from anytime_mpe.questions.question import Evidence, Names, Question, SolverKeywords

MEMORY_LIMIT = 2**28
MOST_STEPS_AT_ONCE = 10**6
_BITS = math.log2(10)
_ROLES = ("normal", "observable", "costs", "roles")
_OPTIMAL = Status.OPTIMAL
_RANGES = ("log10_evidence_bounds", "log10_evidence_interval")
_NOT_EXACT: dict[str, Any] = {"exact": False, "ends": None}
_NOT_EXACT |= dict.fromkeys(_RANGES, (-math.inf, math.inf))
_IMPOSSIBLE = {"status": Status.IMPOSSIBLE, "surprise": math.inf, "log10_evidence": -math.inf}
_IMPOSSIBLE |= dict.fromkeys(_RANGES, (-math.inf, -math.inf))

Ask = Callable[[Question[Any], Evidence, float], Query[Any]]


class ClosedFilterError(RuntimeError):
    """The filter was used after `Filter.close`."""


class Filter:
    """From `Engine.filter`. It carries the belief from each time step to the next.

    Time and memory do not grow with the stream. Any thread may use it; steps are taken in turn.

    Attributes
    ----------
    model
        The first time step, with names that have no step number. Findings are in these names.
    variables
        The positions in ``model`` of the variables whose posteriors each step gives.
    note
        What was saved with the state from which it was resumed, or None.

    Examples
    --------
    >>> model = mpe.load("examples/conveyor.xdsl")
    >>> with mpe.Engine(1) as engine, engine.filter(model, of="Belt") as stream:
    ...     for noise in ["quiet", "squeal", "squeal", "squeal"]:
    ...         belief = stream.step({"Noise": noise})
    >>> belief.step, belief.exact, round(belief.probabilities["Belt"]["slack"], 2)
    (3, True, 0.54)
    """

    def __init__(
        self,
        ask: Ask,
        model: Model,
        of: Names | None,
        deadline: float | None,
        resume: FilePath | None,
        history: int,
        cluster_size: int | None,
        memory_limit: int | str | None,
    ) -> None:
        plans = plans_of(model)
        self._ask, self._arena, self._slices = ask, plans.arena, plans.arena.slices
        self.model = self._slices.model
        self.variables = read_only(np.arange(len(self.model.sizes)))
        if of is not None:
            self.variables = options.variables("of", of, self.model, True)
        self._deadline = options.checked_deadline(deadline)
        self._kept = check_count("history", history, 0, MOST_STEPS_AT_ONCE)
        memory = MEMORY_LIMIT if memory_limit is None else options.byte_count(memory_limit)
        states = math.inf if cluster_size is None else check_count("cluster_size", cluster_size)
        asked = self.variables.tolist()
        clusterings = plans.clusterings(asked, deadline, memory, states)
        self._ladder = Ladder([Level(self._arena, one, history, memory) for one in clusterings])
        self._nothing = resolve_evidence(self.model, None)
        self._history = deque[TimeStep](
            maxlen=history + max(level.spacing for level in self._ladder.levels)
        )
        self._positions = self._arena.positions(self.variables)
        self._is_possible, self._is_closed, self._lock = True, False, threading.Lock()
        self._fields: dict[str, Any] = {
            "model": self.model,
            "variables": self.variables,
            "notebook": notebook,
        }
        self._fields |= {"solver": "filter", "plan": None, "activity": (), "work": 0, "workers": 1}
        names = self.model.name_at, self.model.states_at
        self._fields["_names"] = tuple(list(map(name, asked)) for name in names)
        self.note: Any = None
        if resume is not None:
            path = options.path("resume", resume)
            self._is_possible, self.note = load_state(path, self._ladder, self._history)

    @property
    def steps(self) -> int:
        """How many time steps it has taken, which is the number of the next."""
        return self._ladder.steps

    @property
    def exact(self) -> bool:
        """Whether its answers are exact, given the time. Each answer says so for itself."""
        return self._ladder.levels[-1].is_exact

    @property
    def step_seconds(self) -> float:
        """About how long a step takes, if it has the time."""
        return sum(level.seconds for level in self._ladder.levels)

    def step(
        self,
        findings: Evidence = None,
        deadline: float | None = None,
        *,
        do: Mapping[Any, Any] | None = None,
        skipped: int = 0,
    ) -> StepPosteriors:
        """Take the next time step, and return its posteriors given every step so far.

        If the findings are impossible, the answer names a ``conflict`` among them, and the step is
        taken without findings. After an `InputError`, no step has been taken.

        Parameters
        ----------
        findings
            In any form that evidence has. A variable that is left out was not read at this step.
        deadline
            Seconds from now; by default the filter's. A step that lacks the time gives a coarser
            estimate, or failing that is late. Its findings count in full at later steps.
        do
            The variables that are set at this step, as a part is when it is replaced. One that is
            off the plate never changes, and so can be set only at the first step.
        skipped
            How many steps without findings came before this one.
        """
        clock = Clock(self._deadline if deadline is None else check_duration("deadline", deadline))
        found = resolve_evidence(self.model, findings)
        if skipped != 0:
            check_count("skipped", skipped, 0, MOST_STEPS_AT_ONCE)
        with self._lock:
            self._check_open()
            states = None if do is None else self._checked_do(do, self.steps + skipped)
            while skipped:
                self._take(self._nothing, None, clock)
                skipped -= 1
            number = self._ladder.steps
            level, conflict = self._take(found, states, clock)
            if conflict is None:
                fields = self._posteriors(level, level.now, self._ladder.levels[0].now)
                fields["surprise"] = 0.0 - level.score * _BITS
            else:
                fields = self._fields | _IMPOSSIBLE | {"follow_up": KnownFollowUp(None, conflict)}
        return self._answer(fields, number, found, level, clock)

    def predict(self, steps: int = 1, deadline: float | None = None) -> StepPosteriors:
        """The posteriors so many ``steps`` after the last, given the findings so far.

        It takes about as long as those steps would. If the ``deadline``, by default 1 s, comes
        first, there are no probabilities.
        """
        clock = Clock(options.checked_deadline(deadline))
        steps = check_count("steps", steps, 1, MOST_STEPS_AT_ONCE)
        with self._lock:
            self._check_open()
            level, first = self._ladder.best(clock, steps), self._ladder.levels[0]
            coarse, fields = first.predicted(steps, clock), self._fields.copy()
            state = coarse if level is first else level.predicted(steps, clock)
            if coarse is not None:
                level, state = (first, coarse) if state is None else (level, state)
                fields = self._posteriors(level, state, coarse)
            return self._answer(fields, self.steps + steps - 1, self._nothing, level, clock)

    def diagnose(
        self,
        deadline: float | None = None,
        faults: Names | None = None,
        top_k: int = TOP_K,
        **keywords: Unpack[DiagnosisKeywords],
    ) -> Diagnosis:
        """As `Engine.diagnose`, for the last step and given every step so far.

        Its ``findings`` and its P(e) are those of the last step, given the earlier ones. Its next
        tests are those that would tell most if they were read at that step.
        """
        asked: dict[str, Any] = dict(keywords)
        clock = Clock(options.checked_deadline(deadline, asked.get("work")))
        # Which state is normal must not depend on what has been found since the first step.
        roles = roles_of(self.model, faults, *(asked.pop(name, None) for name in _ROLES))
        with self._lock:
            self._check_open()
            level = self._ladder.best(clock)
            step = self._history[-1] if self.steps else TimeStep(0, self._nothing)
            model, findings = present_step(level, step)
            is_exact = level.is_exact or not step.number
            estimates = None if is_exact else self._estimates(level, roles.faults)
        roles = replace(roles, model=model)
        question = DiagnosisQuestion(model, clock.seconds, None, top_k, roles=roles, **asked)
        found: Diagnosis = wait_for(partial(self._ask, question, findings, clock.origin))
        if is_exact or found.status is Status.IMPOSSIBLE:
            return found
        posteriors = replace(found.posteriors, **_NOT_EXACT)
        if estimates and not (question.interventions or roles.defaults):
            posteriors = replace(posteriors, **estimates)
        if posteriors.status is Status.OPTIMAL:
            posteriors = replace(posteriors, status=Status.FEASIBLE)
        return found.as_estimate(estimated(found.explanation), posteriors)

    def explanation(
        self, last: int = 50, deadline: float | None = None, **keywords: Unpack[SolverKeywords]
    ) -> Result:
        """The ``last`` steps of the most probable course of the whole stream.

        The names are those of `unroll`, so ``Belt_17`` is ``Belt`` at step 17. Variables off the
        plate are there too. The score is that of the whole course. Where the filter estimates, so
        does this: the score is then no bound, and the status is at best ``feasible``.

        It takes ``work``, ``seed``, ``memory_limit``, ``solvers`` and ``portfolio``, as
        `Engine.solve` does.
        """
        clock = Clock(options.checked_deadline(deadline, keywords.get("work")))
        for name in keywords.keys() - (SolverKeywords.__annotations__.keys() - {"do"}):
            raise TypeError(f"A filter's explanation has no option {name!r}.")
        with self._lock:
            self._check_open()
            if not self.steps:
                raise InputError("There is nothing to explain before the first step.")
            shown = max(0, self.steps - check_count("last", last))
            level, oldest = self._ladder.best(clock), self._history[0].number
            usable = [kept for kept in level.checkpoints if oldest <= kept.steps <= shown]
            if self.steps - shown > self._kept or (oldest and not usable):
                raise InputError(
                    f"The last {last:,} steps were not kept: the history is {self._kept:,}."
                )
            start = usable[-1] if usable else None
            steps = [step for step in self._history if step.number >= (start.steps if start else 0)]
            window = Window(level, start, steps, shown)
        question = ExplanationQuestion(window.model, clock.seconds, **keywords)
        return window.read(wait_for(partial(self._ask, question, window.findings, clock.origin)))

    def save(self, path: FilePath, note: Any = None) -> None:
        """Write the state, from which ``engine.filter(model, resume=path)`` goes on.

        The file replaces any earlier one, whole or not at all. The ``note`` is any data that JSON
        can hold, such as how far your program has read its input.
        """
        with self._lock:
            self._check_open()
            for level in self._ladder.levels:
                level.catch_up(self.steps, Clock(math.inf))
            path = options.path("path", path)
            save_state(path, self._ladder, self._history, self._is_possible, note)

    def close(self) -> None:
        """Stop any work between steps. The filter can't be used again."""
        with self._lock:
            self._is_closed = True
            self._ladder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise ClosedFilterError("The filter is closed.")

    def _checked_do(self, do: Mapping[Any, Any], number: int) -> dict[int, int]:
        states = checked_interventions(self.model, do)
        for variable in states.keys() - self._slices.tables(number).keys():
            raise InputError(
                f"{self.model.name_at(variable)!r} is off the plate, so it never changes, and can "
                "be set only at the first step. To replace it later, give it a table in each slice."
            )
        return states

    def _take(
        self, findings: Findings, do: dict[int, int] | None, clock: Clock
    ) -> tuple[Level, tuple[int, ...] | None]:
        step = TimeStep(self._ladder.steps, findings, do)
        level, conflict = self._ladder.take(step, clock)
        if self._ladder.steps > step.number:
            self._history.append(step if conflict is None else step.without_findings())
        if level.is_exact:
            self._is_possible = True
        elif self._is_possible and conflict is None:
            self._is_possible = self._slices.is_surely_possible(findings)
        return level, conflict

    def _posteriors(self, level: Level, state: Floats, coarse: Floats) -> dict[str, Any]:
        fields = self._fields.copy()
        values = fields["values"] = state[self._positions]
        values.setflags(write=False)
        total = fields["log10_evidence"] = level.log10_evidence
        if level.is_exact:
            fields["status"], fields["exact"] = _OPTIMAL, True
            fields["log10_evidence_bounds"] = fields["log10_evidence_interval"] = total, total
        else:
            fields["status"] = Status.FEASIBLE if self._is_possible else Status.UNKNOWN
            fields["ends"] = self._ends(level, state, coarse, self.variables, self._positions)
        return fields

    def _ends(
        self, level: Level, state: Floats, coarse: Floats, variables: Ints, positions: Ints
    ) -> Floats:
        doubts, width = level.clustering.doubts, self._arena.width
        changes = mean_changes(state[:width], coarse[:width], self._arena.first)
        widths = half_widths(doubts, variables, changes)
        if level.is_whole:
            widths[doubts.members[variables] < 0] = 0.0
        return read_only(
            interval_ends(state[positions], widths.repeat(self.model.sizes[variables]))
        )

    def _estimates(self, level: Level, faults: Ints) -> dict[str, Any]:
        """The filter's own posteriors, which are better than those of one step, if it has them."""
        if not {*self._slices.interface, *self.variables.tolist()}.issuperset(faults.tolist()):
            return {}
        positions, coarse = self._arena.positions(faults), self._ladder.levels[0].now
        ends = self._ends(level, level.now, coarse, faults, positions)
        return {"values": read_only(level.now[positions]), "ends": ends}

    def _answer(
        self, fields: dict[str, Any], number: int, findings: Findings, level: Level, clock: Clock
    ) -> StepPosteriors:
        elapsed = clock.elapsed()
        fields["step"], fields["findings"], fields["elapsed"] = number, findings, elapsed
        fields["timed_out"] = elapsed > clock.seconds or level is not self._ladder.levels[-1]
        return with_fields(StepPosteriors, fields)
