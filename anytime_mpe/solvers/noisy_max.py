"""The solver ``noisy-max``: searches on the parameters of noisy-OR and noisy-MAX nodes."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.noisy.local_search import best_explanations
from anytime_mpe.inference.noisy.marginal_map import Found, best_causes, has_two_layers
from anytime_mpe.inference.objectives import Incumbent, MarginalMap, search_floor
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import Network

FIRST_LENGTH, GROWTH = 4, 4


@dataclass(frozen=True, slots=True)
class NoisyMaxSearch:
    """Proves the best independent causes of observed nodes, or searches for a full explanation.

    It ends at once on any other query.
    """

    traits = Traits(proves=True, one_copy=True, answers=(MarginalMap,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        problem, question = task.problem, task.workspace.question
        assert isinstance(question, MarginalMap)
        if (unchained := problem.packed.unchained) is None:
            return
        net, observed = _without_chains(problem, unchained.net)
        search: Callable[..., Iterator[Found | None]] = best_causes
        if len(question.variables) == len(observed) and not is_two_layered(problem, question):
            search = best_explanations

        def answer(states: Ints, log10_prob: float) -> Incumbent:
            completion = np.zeros_like(problem.observed)
            completion[: len(states)] = np.maximum(states, np.maximum(observed, 0))
            return Incumbent(completion, log10_prob)

        # The search prunes by the last of its list, so one that goes by ``within`` begins short.
        length = question.top_k if question.within == math.inf else FIRST_LENGTH
        asked, memory = question.variables, task.memory
        while True:
            length, ranking = min(length, question.top_k), None
            for found in search(unchained.noisy, net, observed, asked, length, memory, task.seed):
                ranking = found and found.ranking
                yield found and Progress(
                    None if found.states is None else answer(found.states, found.log10_score),
                    found.log10_upper_bound,
                )
            if not ranking:
                return
            answers = tuple(answer(*own) for own in ranking)
            has_all = len(answers) < length or length == question.top_k
            floor = search_floor(answers[0].log10_prob, question.within)
            if has_all or answers[-1].log10_prob < floor:
                yield Progress(ranking=answers)
                return
            yield Progress(runners_up=answers)
            length *= GROWTH


def is_two_layered(problem: Problem, question: MarginalMap) -> bool:
    """Whether the solver can prove its answer."""
    if (unchained := problem.packed.unchained) is None:
        return False
    net, observed = _without_chains(problem, unchained.net)
    return has_two_layers(unchained.noisy, net, observed, question.variables)


def _without_chains(problem: Problem, net: Network) -> tuple[Network, Ints]:
    unary = problem.net.unary[: len(net.unary)]
    return net._replace(unary=unary), problem.observed[: len(net.sizes)]
