"""Evidence by position, as in the UAI competitions."""

from anytime_mpe.formats.text.scanner import Scanner
from anytime_mpe.jit import Ints, ReadBytes
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Evidence
from anytime_mpe.model.model import Model


def read_indexed_evidence(text: ReadBytes, model: Model) -> Evidence:
    """A count and then pairs of variable and state, perhaps after a sample count of 1."""
    scanner = Scanner(text)
    numbers = scanner.integers(len(text))
    if scanner.peek():
        raise scanner.expected("a whole number")

    def error(reason: str, number: int) -> InputError:
        scanner.position = 0
        scanner.integers(number)
        return scanner.error(reason)

    if not len(numbers):
        return {}
    # A count and its pairs are an odd number of numbers, so an even number has a sample count.
    first = 2 if len(numbers) % 2 == 0 and numbers[0] == 1 else 1
    count = int(numbers[first - 1])
    # Merlin's files switch their pairs off with a count of 0. Pairs with no count are no such file.
    if first == 1 and count == 0 and len(numbers) % 2:
        return {}
    if len(numbers) != first + 2 * count:
        if _holds_samples(numbers):
            raise error(f"The file holds {numbers[0]} sets of evidence. Give one at a time.", 0)
        after = len(numbers) - first
        reason = f"The file declares {count} findings, but {after} numbers follow, not {2 * count}."
        raise error(reason, first - 1)
    variables, states = numbers[first::2], numbers[first + 1 :: 2]
    if (unknown := variables >= len(model.sizes)).any():
        at = int(unknown.argmax())
        reason = f"There is no variable {variables[at]}: the last is {len(model.sizes) - 1}."
        raise error(reason, first + 2 * at)
    if (unknown := states >= model.sizes[variables]).any():
        at = int(unknown.argmax())
        last = model.sizes[variables[at]] - 1
        reason = f"Variable {variables[at]} has no state {states[at]}: the last is {last}."
        raise error(reason, first + 2 * at)
    evidence: Evidence = dict(model.named_findings(variables.tolist(), states.tolist()))
    if len(evidence) < count:
        seen: dict[int, int] = {}
        for at, (variable, state) in enumerate(zip(variables, states, strict=True)):
            if seen.setdefault(variable, state) != state:
                raise error(f"Variable {variable} is given two different states.", first + 2 * at)
    return evidence


def _holds_samples(numbers: Ints) -> bool:
    """Whether these are several sets of findings after their count, as in the 2010 format."""
    position, samples = 1, 0
    while position < len(numbers):
        position += 1 + 2 * int(numbers[position])
        samples += 1
    return position == len(numbers) and samples == numbers[0]
