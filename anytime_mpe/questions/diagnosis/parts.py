"""The questions that a diagnosis asks beside its explanation, and their answers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.inference.objectives import Information, Marginals, Objective, Retraction
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model
from anytime_mpe.queries.solver_query import Snapshot
from anytime_mpe.questions.diagnosis.hypotheses import Hypothesis, assuming
from anytime_mpe.questions.diagnosis.roles import Roles
from anytime_mpe.questions.posteriors.answers import read_posteriors

NOTHING_TO_ASK = Beliefs(np.empty(0), None, 0.0)


def _beliefs(known: Snapshot) -> Beliefs | None:
    return known.estimate.beliefs


class Asked(NamedTuple):
    """One query of a diagnosis."""

    findings: Findings
    objective: Objective
    read: Callable[[Snapshot], Any] = _beliefs


class DiagnosisCase:
    """A model, its roles and the findings. ``seen`` has a finding, and ``tests`` have none.

    ``picked`` has the hypotheses that the user wants explained, as ``why`` and ``versus``.
    """

    def __init__(
        self, model: Model, roles: Roles, given: Findings, top_k: int, picked: dict[str, Hypothesis]
    ) -> None:
        self.model, self.roles, self.top_k, self.picked = model, roles, top_k, picked
        self.findings = findings = roles.with_defaults(given)
        self.is_default = findings.observed != given.observed
        is_seen = findings.observed != UNOBSERVED
        is_seen[list(findings.likelihoods)] = True
        self.seen = is_seen.nonzero()[0]
        self.tests = roles.ranked[~is_seen[roles.ranked]]
        self.ask_first = [variable for variable in roles.mandatory if not is_seen[variable]]

    @property
    def has_costs(self) -> bool:
        return not self.roles.costs.keys().isdisjoint(self.tests.tolist())

    def questions(self) -> dict[str, Asked]:
        """Those that hold for any leading diagnosis, the most useful first."""
        findings, faults = self.findings, self.roles.faults
        asked = {"posteriors": Asked(findings, Marginals(targets=faults), read_posteriors)}
        if len(self.tests):
            asked["tests"] = Asked(findings, Information(targets=self.tests, faults=faults))
        if len(self.seen):
            asked["others"] = Asked(findings, Retraction(targets=self.seen))
            nothing = Findings(np.full_like(findings.observed, UNOBSERVED))
            asked["alone"] = Asked(nothing, Retraction(targets=self.seen))
        for name, hypothesis in self.picked.items():
            if part := self.question_assuming(hypothesis):
                total = Marginals(targets=faults[:0])
                asked[f"{name} sum"] = Asked(part.findings, total, read_posteriors)
                asked.update({name: part} if len(self.seen) else {})
        return asked

    def question_given(self, leader: Ints) -> Asked:
        """The findings' and then the tests' probabilities, if the faults were as in ``leader``."""
        soft = {v: row for v, row in self.findings.likelihoods.items() if leader[v] < 0}
        findings = Findings(np.maximum(self.findings.observed, leader), soft)
        targets = np.append(self.seen, self.tests)
        return Asked(findings, Retraction(targets=targets, kept=self.roles.faults))

    def question_assuming(self, hypothesis: Hypothesis) -> Asked | None:
        """The findings' probabilities if it held. None if a finding says that it does not."""
        allowed = hypothesis.allowed(self.roles)
        if (findings := assuming(self.model, self.findings, allowed)) is None:
            return None
        return Asked(findings, Retraction(targets=self.seen, kept=np.fromiter(allowed, np.int64)))

    def leading_fault(self, posteriors: Floats) -> Hypothesis | None:
        """The most probable state that is not normal, of a fault that is not observed."""
        faults = self.roles.faults
        starts, chances = starts_of(self.model.sizes[faults]), posteriors.copy()
        chances[(self.findings.observed[faults] >= 0).repeat(np.diff(starts))] = 0.0
        chances[self.roles.is_normal] = 0.0
        if not chances.any():
            return None
        place = int(starts.searchsorted(best := int(chances.argmax()), "right")) - 1
        return Hypothesis(((int(faults[place]), best - int(starts[place])),))


class Assumed(NamedTuple):
    """What is known of a hypothesis.

    Parameters
    ----------
    log10_prob, is_exact
        log10 P(hypothesis, e), if that took a sum of its own.
    beliefs
        The answer to `DiagnosisCase.question_assuming`.
    """

    hypothesis: Hypothesis
    beliefs: Beliefs | None = None
    log10_prob: float | None = None
    is_exact: bool = True


class Answers(NamedTuple):
    """Each is None until it is known.

    Parameters
    ----------
    tests
        The answer to `Information`.
    others, alone
        The probabilities of the variables with a finding: given all other findings, and given none.
    led
        The answer to `DiagnosisCase.question_given`, for the diagnosis that is shown as leading.
    why, versus
        The hypothesis that is explained, and the one that it is compared with.
    """

    tests: Beliefs | None = None
    others: Beliefs | None = None
    alone: Beliefs | None = None
    led: Beliefs | None = None
    why: Assumed | None = None
    versus: Assumed | None = None
