"""Deals a node's subproblems among its workers, many times sooner than the meta-reasoner could."""

from collections import deque
from copy import copy
from dataclasses import dataclass, field

from anytime_mpe.actors.messages import Message, Report
from anytime_mpe.actors.meta.frontier import Frontier
from anytime_mpe.inference.subproblems import SubproblemOutcome
from anytime_mpe.solvers.split_proof import SPLIT_PROOF

# While its workers are busy, a node keeps back outcomes, up to this part of all and this many.
UNSENT_PART, MOST_UNSENT = 0.2, 100
MOST_EARLY = 256  # reports on a split that the meta-reasoner has not yet taken up

Mail = list[tuple[int, Message]]  # each with its worker


@dataclass(slots=True)
class _NodeProof:
    frontier: Frontier
    unsent: list[SubproblemOutcome] = field(default_factory=list)
    sent: int = 0


class NodeProofs:
    """A relay shows it every message. To the meta-reasoner, the node is then one holder.

    Every outcome still goes on to the meta-reasoner, so the proof rests on nothing that is here.
    """

    def __init__(self) -> None:
        self._proofs: dict[int, _NodeProof] = {}  # by query
        self._early: deque[Report] = deque(maxlen=MOST_EARLY)

    def take_mail(self, worker: int, message: Message) -> Mail:
        """Returns what is to be passed on."""
        method, query, *arguments = message
        proof = self._proofs.get(query)
        if method == "stop":
            self._proofs.pop(query, None)
        elif method == "join_split":
            if proof is None or proof.frontier.split.key != arguments[0].key:
                proof = self._proofs[query] = _NodeProof(Frontier(arguments[0]))
                for report in self._early:
                    if report.query == query:
                        proof.frontier.take(report.worker, report.outcomes, is_idle=False)
            if proof.frontier.allotment(worker).subproblems:  # of the worker that it replaces
                return [(worker, message), *_allotments(query, proof.frontier, {worker})]
        elif method == "allot":
            if proof is None or proof.frontier.split.key != arguments[0].split:
                return []
            told = proof.frontier.keep_open(arguments[0].subproblems)
            return _allotments(query, proof.frontier, told)
        return [(worker, message)]

    def take_report(self, report: Report) -> Mail:
        """Keeps back its outcomes, or adds those kept back. Returns the mail that it causes."""
        proof = self._proofs.get(report.query)
        key = proof and proof.frontier.split.key
        if any(outcome.split != key for outcome in report.outcomes):
            self._early.append(copy(report))
            return []
        if proof is None or report.solver != SPLIT_PROOF or report.fault:
            return []
        told = proof.frontier.take(report.worker, report.outcomes, report.is_idle)
        proof.unsent += report.outcomes
        is_due = len(proof.unsent) > min(UNSENT_PART * proof.sent, MOST_UNSENT)
        report.outcomes, report.is_urgent = (), bool(report.candidates)
        if proof.unsent and (is_due or proof.frontier.is_short):
            report.outcomes, report.is_urgent = tuple(proof.unsent), True
            proof.unsent, proof.sent = [], proof.sent + len(proof.unsent)
        return _allotments(report.query, proof.frontier, told)


def _allotments(query: int, frontier: Frontier, workers: set[int]) -> Mail:
    return [(worker, ("allot", query, frontier.allotment(worker))) for worker in workers]
