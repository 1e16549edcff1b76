"""Random numbers inside kernels: SplitMix64 (Steele, Lea and Flood, 2014) on a one-word state."""

import numpy as np

from anytime_mpe.jit import Ints, subroutine


def random_state(seed: int) -> Ints:
    """A generator's state, for kernels to advance in place."""
    return np.array([seed % 2**63], np.int64)


@subroutine
def random_bits(rng: Ints) -> int:
    """53 random bits."""
    word = np.uint64(rng[0]) + np.uint64(0x9E3779B97F4A7C15)
    rng[0] = np.int64(word)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ (word >> np.uint64(31))) >> np.uint64(11))  # type: ignore[return-value]


@subroutine
def random_unit(rng: Ints) -> float:
    """Uniform on [0, 1)."""
    return random_bits(rng) * 2.0**-53


@subroutine
def random_below(rng: Ints, limit: int) -> int:
    """Uniform on ``range(limit)``, for a limit under 2**31."""
    return ((random_bits(rng) >> 21) * limit) >> 32
