"""What all the runs of a comparison have in common."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import psutil

from anytime_mpe.actors.cores import MOST_WORKERS, whole_cores
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.validation import check_count, check_known
from anytime_mpe.queries import options

MPE, MARGINAL_MAP, POSTERIORS, EVIDENCE = QUESTIONS = (
    "mpe", "marginal-map", "posteriors", "evidence",
)  # fmt: skip
MOST_RUNS = 1_000_000
PROCESS_BYTES = 300 * 2**20  # Python, the kernels and a model, beside a run's memory limit


class RunSettings(msgspec.Struct, frozen=True):
    """``variables`` are the names or patterns of ``over`` or ``of``."""

    question: str
    variables: tuple[str, ...]
    top_k: int
    workers: int
    memory_limit: int

    @property
    def is_sum(self) -> bool:
        return self.question in (POSTERIORS, EVIDENCE)

    def keywords(self, variables: list[str] | None) -> dict[str, Any]:
        """The options that ask the question of an instance with these ``variables``."""
        if self.is_sum:
            return {"of": [] if self.question == EVIDENCE else variables or "*"}
        return {"over": variables, "top_k": self.top_k}


class RunLimit(NamedTuple):
    """With ``work``, runs are compared by that and not by time, and the deadline is a guard."""

    deadline: float
    work: int | None

    @property
    def amount(self) -> float:
        return self.work or self.deadline


def checked_settings(
    question: str | None, over: Any, of: Any, top_k: int, workers: int, memory_limit: int | str
) -> RunSettings:
    over, of = names(over), names(of)
    question = question or (MARGINAL_MAP if over else POSTERIORS if of else MPE)
    check_known(question, QUESTIONS, "There is no question")
    for name, given, its_question in (("over", over, MARGINAL_MAP), ("of", of, POSTERIORS)):
        if given and question != its_question:
            raise InputError(f"{name} goes with the question {its_question}, not {question}.")
    settings = RunSettings(
        question,
        over or of,
        check_count("top_k", top_k, 1, options.MOST_EXPLANATIONS),
        check_count("workers", workers, 1, MOST_WORKERS),
        options.byte_count(memory_limit),
    )
    if settings.is_sum and settings.top_k > 1:
        raise InputError(f"top_k does not go with the question {question}.")
    return settings


def listed(value: Any) -> list[Any]:
    """One thing, or several."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def names(value: Any) -> tuple[str, ...]:
    """None, one, or several."""
    return () if value is None else tuple(map(str, listed(value)))


def checked_limits(deadlines: Any, work: Any) -> list[RunLimit]:
    deadlines, amounts = listed(deadlines), list(map(options.checked_work, listed(work)))
    if not (deadlines and amounts):
        raise InputError("Give at least one deadline or amount of work.")
    if any(amounts) and (len(deadlines) > 1 or not all(amounts)):
        raise InputError("Compare by deadlines or by work. With work, one deadline may be a guard.")
    limits = {
        RunLimit(options.checked_deadline(seconds, own), own)
        for seconds in deadlines
        for own in amounts
    }
    return sorted(limits, key=lambda limit: limit.amount)


def checked_seeds(seeds: Any) -> tuple[int, ...]:
    """A count, or the seeds themselves."""
    if not isinstance(seeds, Iterable):
        return tuple(range(check_count("seeds", seeds, 1, MOST_RUNS)))
    if not (numbers := {check_count("A seed", seed, 0) for seed in seeds}):
        raise InputError("Give at least one seed.")
    return tuple(sorted(numbers))


def runs_at_once(parallel: int | None, settings: RunSettings) -> int:
    """On this machine, where each run must have its cores and its memory to itself."""
    cores = whole_cores()
    if (wanted := (parallel or 1) * settings.workers) > cores:
        raise InputError(
            f"That is {wanted} workers at once, on a machine with {cores} to give. "
            "They would slow each other, and spoil the timings."
        )
    with_room = psutil.virtual_memory().available // (settings.memory_limit + PROCESS_BYTES)
    return parallel or max(1, min(cores // settings.workers, with_room))
