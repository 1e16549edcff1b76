"""A set of numbers that are waiting their turn, which goes round in ascending order."""

from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Ints, subroutine, trailing_zeros


class Agenda(NamedTuple):
    words: Ints  # a bit for each number
    cursor: Ints  # how many there are, and the number whose turn is next


def new_agenda(numbers: int) -> Agenda:
    return Agenda(np.zeros(numbers // 64 + 1, np.int64), np.zeros(2, np.int64))


def fill(agenda: Agenda, numbers: int) -> None:
    agenda.words[:-1], agenda.words[-1] = -1, (1 << numbers % 64) - 1
    agenda.cursor[:] = numbers, 0


@subroutine
def put_if(agenda: Agenda, number: int, wanted: bool) -> None:
    word, bit = np.uint64(number >> 6), np.int64(wanted) << (number & 63)
    agenda.cursor[0] += (bit & ~agenda.words[word]) != 0
    agenda.words[word] |= bit


@subroutine
def take(agenda: Agenda) -> int:
    word = agenda.cursor[1] >> 6
    bits = agenda.words[np.uint64(word)] & (-1 << (agenda.cursor[1] & 63))
    while not bits:
        word = word + 1 if word + 1 < len(agenda.words) else 0
        bits = agenda.words[np.uint64(word)]
    agenda.words[np.uint64(word)] ^= bits & -bits
    number = 64 * word + trailing_zeros(bits)
    agenda.cursor[0] -= 1
    agenda.cursor[1] = number + 1 if agenda.cursor[0] else 0
    return number


@subroutine
def clear(agenda: Agenda) -> None:
    while agenda.cursor[0]:
        take(agenda)
