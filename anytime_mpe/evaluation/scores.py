"""How often diagnoses are right, and how well their probabilities hold, on labelled cases."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

from anytime_mpe.evaluation.sensors import Detection, Sensor, SensorReview
from anytime_mpe.formats.cases import Case
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence, Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Alternative, Result, Status
from anytime_mpe.questions.diagnosis.roles import Roles

EVALUATION_VERSION = 1
BINS = 10
LEAST_PROBABILITY = 1e-15  # or one truth that the model rules out would make the loss infinite
ERRORS_KEPT, WRONG_CASES_KEPT = 20, 1000
_COUNTS = (
    *("rows", "bad_rows", "unlabelled", "scored", "partly_labelled", "impossible", "unanswered"),
    *("unproved", "mpe_unanswered", "mpe_unproved", "estimated", "no_posteriors"),
    *("ruled_out", "only_diagnosis_right", "only_mpe_right"),
)


class Bin(NamedTuple):
    """The labels whose fault's most probable state had a probability from ``low`` to ``high``.

    ``probability`` is the mean of those, and ``frequency`` how often that state was the true one.
    """

    low: float
    high: float
    labels: int
    probability: float
    frequency: float


class FaultScore(NamedTuple):
    """One fault, in the cases that label it.

    ``present`` counts those in which it is not normal, and ``found`` those of them in which the
    leading diagnosis has its true state.
    ``false_alarms`` counts those in which it is normal, and is diagnosed as faulty. ``labelled``
    counts them all, and the other scores are as in `Evaluation`.
    """

    variable: str
    label: str
    labelled: int
    accuracy: float
    mpe_accuracy: float
    log_loss: float | None
    present: int
    found: int
    false_alarms: int


class WrongCase(NamedTuple):
    """A case whose leading diagnosis disagrees with a label.

    ``evidence`` can be given to `diagnose` as it is. ``diagnosed`` has the faults of ``truth`` in
    the states that the diagnosis gave them, or is None if there was none.
    """

    line: int
    id: str | None
    evidence: Evidence
    truth: dict[str, str]
    diagnosed: dict[str, str] | None


class _FaultTotals:
    def __init__(self) -> None:
        self.confusion: Counter[tuple[int, int | None]] = Counter()  # true and diagnosed state
        self.mpe_right = self.weighed = 0
        self.loss = 0.0


class Evaluation:
    """The scores from `evaluate`. Its memory does not grow with the cases.

    A *label* is a fault's true state in a case. A score is None while there is nothing to take it
    from.

    Attributes
    ----------
    counts
        The ``rows``, by what became of them:

        - ``bad_rows`` and ``unlabelled`` ones are left out. An empty or uncertain cell is no label.
        - All others are ``scored``. The ``partly_labelled`` are judged on the labels that they
          have.
        - Those with ``impossible`` findings count as wrong, and are left out of `confusion`, the
          log loss and the calibration. So are ``unanswered``, ``mpe_unanswered`` and
          ``no_posteriors``, in the scores that need that answer.
        - ``unproved``, ``mpe_unproved`` and ``estimated`` answers are scored as they are.
        - In ``only_diagnosis_right`` and ``only_mpe_right``, the other of the two is wrong.
        - ``ruled_out`` counts the labels with a probability under 1e-15, which is taken as that.
    errors
        What is wrong with the first 20 bad rows.
    wrong
        The first 1,000 cases in which the leading diagnosis was wrong.
    not_observable
        The variables whose cells were left out, since the roles say that nobody can observe them.
    top_k, elapsed
        How many joint diagnoses each case had, and the seconds that all took.
    """

    def __init__(self, model: Model, roles: Roles, top_k: int) -> None:
        self.model, self.roles, self.top_k = model, roles, top_k
        self.counts = dict.fromkeys(_COUNTS, 0)
        self.errors: list[str] = []
        self.not_observable: set[str] = set()
        self.wrong: list[WrongCase] = []
        self.review: SensorReview | None = None
        self.elapsed = 0.0
        self._faults = {model.name_at(fault): fault for fault in roles.faults.tolist()}
        self._tests = set(map(model.name_at, roles.observable.tolist())).difference(self._faults)
        faults = roles.faults.tolist()
        self._totals = {fault: _FaultTotals() for fault in faults}
        self._starts = dict(
            zip(faults, accumulate(model.sizes[faults].tolist(), initial=0), strict=False)
        )
        self._right_at, self._mpe_right = [0] * top_k, 0
        self._bins = [[0, 0.0, 0] for _ in range(BINS)]  # labels, probability, and right ones

    def split(self, case: Case) -> tuple[dict[int, int], Findings]:
        """The state of each fault with a label, and the findings."""
        given, model = case.evidence or {}, self.model
        truth = {
            fault: model.states_at(fault).index(state)
            for name, fault in self._faults.items()
            if isinstance(state := given.get(name), str)
        }
        self.not_observable |= given.keys() - self._faults.keys() - self._tests
        return truth, self.roles.with_defaults(resolve_evidence(model, self._evidence(case)))

    def skip(self, error: InputError | None) -> None:
        """Count a bad row, or else one without a label."""
        self._count(rows=True, bad_rows=error is not None, unlabelled=error is None)
        if error is not None and len(self.errors) < ERRORS_KEPT:
            self.errors.append(str(error))

    def add(
        self,
        case: Case,
        truth: Mapping[int, int],
        diagnosis: Result,
        posteriors: Posteriors,
        mpe: Result,
    ) -> None:
        """Score the answers to one case. ``truth`` has the state of each fault with a label."""
        ranked: tuple[Result | Alternative, ...] = (diagnosis, *diagnosis.alternatives)
        leader = None if diagnosis.states is None else diagnosis.states.tolist()
        full = None if mpe.states is None else mpe.states.tolist()
        faults, states = list(truth), list(truth.values())
        rank = next((at for at, own in enumerate(ranked) if _states(own, faults) == states), None)
        mpe_is_right = _states(mpe, faults) == states
        is_impossible = Status.IMPOSSIBLE in (diagnosis.status, posteriors.status, mpe.status)
        values = None if is_impossible else posteriors.values
        self._count(
            rows=True,
            scored=True,
            partly_labelled=len(truth) < len(self._totals),
            impossible=is_impossible,
            unanswered=leader is None and not is_impossible,
            unproved=leader is not None and not diagnosis.is_complete,
            mpe_unanswered=full is None and not is_impossible,
            mpe_unproved=mpe.status is Status.FEASIBLE,
            estimated=values is not None and not posteriors.exact,
            no_posteriors=values is None and not is_impossible,
            only_diagnosis_right=rank == 0 and not mpe_is_right,
            only_mpe_right=rank != 0 and mpe_is_right,
        )
        if rank is not None:
            self._right_at[rank] += 1
        if rank != 0 and len(self.wrong) < WRONG_CASES_KEPT:
            said, named = _states(diagnosis, faults), partial(self.model.named_findings, faults)
            wrong = self._evidence(case), named(states), None if said is None else named(said)
            self.wrong.append(WrongCase(case.line, case.id, *wrong))
        self._mpe_right += mpe_is_right
        for fault, state in truth.items():
            totals = self._totals[fault]
            totals.confusion[state, leader[fault] if leader else None] += 1
            totals.mpe_right += full is not None and full[fault] == state
            if values is not None:
                start = self._starts[fault]
                self._weigh(totals, values[start : start + self.model.sizes[fault]].tolist(), state)

    @property
    def accuracy(self) -> float | None:
        """How often the leading diagnosis agrees with all of a case's labels."""
        return _mean(self._right_at[0], self.counts["scored"])

    @property
    def top_k_accuracy(self) -> float | None:
        """How often one of the ``top_k`` diagnoses does."""
        return _mean(sum(self._right_at), self.counts["scored"])

    @property
    def accuracy_by_rank(self) -> list[float]:
        """The top-1, top-2, ... accuracy."""
        scored = self.counts["scored"]
        return [right / scored for right in accumulate(self._right_at)] if scored else []

    @property
    def mpe_accuracy(self) -> float | None:
        """How often the most probable explanation of all variables does."""
        return _mean(self._mpe_right, self.counts["scored"])

    @property
    def label_accuracy(self) -> float | None:
        """The share of all labels with which the leading diagnosis agrees."""
        scores = self.faults
        return _mean(sum(s.accuracy * s.labelled for s in scores), sum(s.labelled for s in scores))

    @property
    def mpe_label_accuracy(self) -> float | None:
        """The share of all labels with which the MPE agrees."""
        totals = self._totals.values()
        return _mean(sum(t.mpe_right for t in totals), sum(t.confusion.total() for t in totals))

    @property
    def log_loss(self) -> float | None:
        """The mean of -ln P(true state | findings) over all labels."""
        totals = self._totals.values()
        return _mean(sum(own.loss for own in totals), sum(own.weighed for own in totals))

    @property
    def calibration(self) -> list[Bin]:
        """The bins that are not empty."""
        return [
            Bin(at / BINS, (at + 1) / BINS, int(labels), total / labels, right / labels)
            for at, (labels, total, right) in enumerate(self._bins)
            if labels
        ]

    @property
    def calibration_error(self) -> float | None:
        """The mean distance of a bin's frequency from its probability, weighted by its labels."""
        distance = sum(abs(total - right) for _, total, right in self._bins)
        return _mean(distance, sum(labels for labels, _, _ in self._bins))

    @property
    def faults(self) -> list[FaultScore]:
        """Those that have a label in some case."""
        return list(self._fault_scores())

    @property
    def confusion(self) -> dict[str, dict[str, dict[str, int]]]:
        """``{fault: {true state: {state in the leading diagnosis: cases}}}``, without zeros."""
        model, tables = self.model, dict[str, dict[str, dict[str, int]]]()
        for fault, totals in self._totals.items():
            states = model.states_at(fault)
            answered = ((t, d, n) for (t, d), n in totals.confusion.items() if d is not None)
            for true, diagnosed, cases in sorted(answered):
                table = tables.setdefault(model.name_at(fault), {})
                table.setdefault(states[true], {})[states[diagnosed]] = cases
        return tables

    @property
    def detection(self) -> list[Detection]:
        """With drawn cases, how well each fault shows in the observable variables, worst first."""
        return self.review.detection() if self.review else []

    @property
    def sensors(self) -> list[Sensor]:
        """With drawn cases, the sensors that would help most for their cost, if added alone."""
        return self.review.sensors() if self.review else []

    def to_dict(self) -> dict[str, Any]:
        """Strict JSON."""
        return {
            "version": EVALUATION_VERSION,
            "accuracy": self.accuracy,
            "top_k": self.top_k,
            "top_k_accuracy": self.top_k_accuracy,
            "accuracy_by_rank": self.accuracy_by_rank,
            "mpe_accuracy": self.mpe_accuracy,
            "label_accuracy": self.label_accuracy,
            "mpe_label_accuracy": self.mpe_label_accuracy,
            "log_loss": self.log_loss,
            "calibration_error": self.calibration_error,
            "calibration": [own._asdict() for own in self.calibration],
            "faults": [own._asdict() for own in self.faults],
            "confusion": self.confusion,
            "wrong": [case._asdict() for case in self.wrong],
            "detection": [fault._asdict() for fault in self.detection],
            "sensors": [sensor._asdict() for sensor in self.sensors],
            "counts": dict(self.counts),
            "normal": self.roles.normal_by_name(self.model),
            "not_observable": sorted(self.not_observable),
            "errors": list(self.errors),
            "elapsed": self.elapsed,
        }

    def __repr__(self) -> str:
        names = "accuracy", "top_k_accuracy", "mpe_accuracy", "log_loss"
        scores = (f"{name}={own:.4g}" for name in names if (own := getattr(self, name)) is not None)
        return f"Evaluation(scored={', '.join([str(self.counts['scored']), *scores])})"

    def _evidence(self, case: Case) -> Evidence:
        return {name: given for name, given in (case.evidence or {}).items() if name in self._tests}

    def _count(self, **facts: bool) -> None:
        for name, holds in facts.items():
            self.counts[name] += holds

    def _weigh(self, totals: _FaultTotals, probabilities: list[float], state: int) -> None:
        totals.weighed += 1
        totals.loss -= math.log(min(max(probabilities[state], LEAST_PROBABILITY), 1.0))
        self._count(ruled_out=probabilities[state] < LEAST_PROBABILITY)
        best = max(probabilities)
        own = self._bins[min(int(round(best * BINS, 9)), BINS - 1)]
        own[:] = own[0] + 1, own[1] + best, own[2] + (probabilities.index(best) == state)

    def _fault_scores(self) -> Iterator[FaultScore]:
        for (fault, totals), normal in zip(self._totals.items(), self.roles.normal, strict=True):
            if not (labelled := totals.confusion.total()):
                continue
            name, cells = self.model.name_at(fault), totals.confusion.items()
            yield FaultScore(
                name,
                self.model.marks.label(name),
                labelled,
                sum(n for (true, said), n in cells if true == said) / labelled,
                totals.mpe_right / labelled,
                _mean(totals.loss, totals.weighed),
                sum(n for (true, _), n in cells if true not in normal),
                sum(n for (true, said), n in cells if true == said and true not in normal),
                sum(
                    n for (true, said), n in cells if true in normal and said not in (*normal, None)
                ),
            )


def _states(answer: Result | Alternative, variables: list[int]) -> list[int] | None:
    return None if answer.states is None else answer.states[variables].tolist()


def _mean(total: float, count: float) -> float | None:
    return total / count if count else None
