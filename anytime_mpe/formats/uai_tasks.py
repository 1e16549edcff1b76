"""The UAI competition's query files and result files."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.formats.source import FilePath, as_utf8, decode, read_bytes, reading
from anytime_mpe.formats.text.scanner import Scanner
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.limits import MAX_EVIDENCE_BYTES
from anytime_mpe.model.model import Model
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.model.selection import select_variables

Answer = NDArray[np.int64] | Result | Posteriors
UaiTask = Literal["MPE", "MMAP", "MAR", "PR"]

NOT_ALL_POSTERIORS = "A MAR result needs the posteriors of all variables."
_NEXT_ANSWER = "-BEGIN-"


def load_query(path: FilePath, model: Model) -> list[str]:
    """The names of the variables in a UAI query file, for ``over``.

    The file has a count, and then that many variables' indices.
    """
    with reading(path):
        text = as_utf8(read_bytes(path, MAX_EVIDENCE_BYTES), None)
        scanner = Scanner(text)
        numbers = scanner.integers(len(text))
        if scanner.peek() or not len(numbers):
            what = "a variable's number" if len(numbers) else "the number of query variables"
            raise scanner.expected(what)
        count, variables = int(numbers[0]), numbers[1:]
        scanner.position = 0
        if count != len(variables):
            raise scanner.error(
                f"The file declares {count} query variables, but lists {len(variables)}."
            )
        if not count:
            raise scanner.error("The file lists no query variable.")
        if (unknown := variables >= len(model.sizes)).any():
            at, last = int(unknown.argmax()), len(model.sizes) - 1
            scanner.integers(1 + at)
            raise scanner.error(f"There is no variable {variables[at]}: the last is {last}.")
        return list(map(model.name_at, dict.fromkeys(variables.tolist())))


def load_solution(
    path: FilePath, model: Model, task: UaiTask, of: Sequence[str] | None = None
) -> NDArray[np.float64]:
    """From a ``PR`` file, log10 P(e). From a ``MAR`` file, the posteriors of ``of``, end to end.

    Of several answers, the last is the best.
    """
    with reading(path):
        words = decode(read_bytes(path, MAX_EVIDENCE_BYTES)).rpartition(_NEXT_ANSWER)[2].split()
        try:
            numbers = np.array(words[1:] if words[:1] == [task] else words, np.float64)
        except ValueError as error:
            raise InputError(f"This is no {task} result: {error}.") from None
        if task == "PR":
            if len(numbers) != 1 or not numbers[0] < np.inf:
                raise InputError("A PR result is one number: log10 P(e).")
            return numbers
        ends = np.cumsum(model.sizes + 1) + 1
        starts = ends - model.sizes
        if len(numbers) != ends[-1] or (numbers[starts - 1] != model.sizes).any():
            raise InputError("This MAR result does not have the model's variables and states.")
        if not np.isfinite(numbers).all():
            raise InputError("This MAR result has a probability that is not a number.")
        asked = range(len(starts)) if of is None else select_variables(model, of)
        return np.concatenate([numbers[starts[variable] : ends[variable]] for variable in asked])


def uai_result(*answers: Answer, task: UaiTask | None = None) -> str:
    """Results, their ``states``, or `Posteriors` as a competition's result file, the best last.

    By default the task is the one that they answer: ``PR`` for posteriors of no variable.
    The text has the task, and then a line for each answer, with ``-BEGIN-`` between them:

    - ``MPE``: the number of variables, and their states.
    - ``MMAP``: the number of query variables, and then each one's index and state.
    - ``MAR``: the number of variables, and then each one's number of states and probabilities.
    - ``PR``: log10 P(e).

    The format can't mark an estimate.
    """
    task = task or (_task_of(answers[0]) if answers else "MPE")
    solutions = (_solution(answer, task) for answer in answers)
    lines = [" ".join(map(repr, numbers)) for numbers in solutions if numbers]
    return f"{task}\n" + f"\n{_NEXT_ANSWER}\n".join(lines) + "\n" * bool(lines)


def _task_of(answer: Answer) -> UaiTask:
    if isinstance(answer, Posteriors):
        return "MAR" if len(answer.variables) else "PR"
    if isinstance(answer, Result):
        return "MPE" if answer.over is None else "MMAP"
    return "MMAP" if (answer < 0).any() else "MPE"


def _solution(answer: Answer, task: UaiTask) -> list[float]:
    """The numbers of its line; none without an answer."""
    if (own := _task_of(answer)) != task and (own, task) != ("MAR", "PR"):
        raise InputError(f"This answers the task {own}, not {task}.")
    if isinstance(answer, Posteriors):
        if task == "MAR":
            return _marginals(answer)
        if answer.status == "impossible":
            return [-np.inf]
        return [] if answer.log10_evidence is None else [float(answer.log10_evidence)]
    states, over = (answer.states, answer.over) if isinstance(answer, Result) else (answer, None)
    if states is None:
        return []
    if task == "MPE":
        return [len(states), *states.tolist()]
    over = (states >= 0).nonzero()[0] if over is None else over
    return [len(over), *np.column_stack((over, states[over])).ravel().tolist()]


def _marginals(posteriors: Posteriors) -> list[float]:
    model = posteriors.model
    if len(posteriors.variables) < len(model.sizes):
        raise InputError(NOT_ALL_POSTERIORS)
    if (probabilities := posteriors.probabilities) is None:
        return []
    numbers: list[float] = [len(model.sizes)]
    for name in model.variables:
        numbers += (len(probabilities[name]), *probabilities[name].values())
    return numbers
