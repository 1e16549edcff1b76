"""The entries of a diagnosis. A ``label`` is the display name, or else the name."""

from dataclasses import dataclass


@dataclass(slots=True)
class Fault:
    """A fault in one of its states, with that state's own probability given the evidence.

    ``is_fault`` is False if the variable's normal state is in doubt, so that this may be it.
    ``interval`` is a 95% interval for that probability. Both ends equal one that is exact.
    """

    variable: str
    state: str
    label: str
    state_label: str
    probability: float | None
    observed: bool
    is_fault: bool = True
    interval: tuple[float, float] | None = None


@dataclass(slots=True)
class JointDiagnosis:
    """A state of all the faults together. ``faults`` lists those that are not normal in it.

    ``probability`` is given the evidence, and ``relative`` to that of the leading diagnosis.
    """

    faults: tuple[Fault, ...]
    probability: float | None
    relative: float
    log10_prob: float
    exact: bool


@dataclass(slots=True)
class TestOutcome:
    """A result of a test. It would multiply the leading diagnosis's probability by ``factor``."""

    state: str
    state_label: str
    probability: float
    factor: float | None
    leader_probability: float | None


@dataclass(slots=True)
class NextTest:
    """``information`` is the mutual information with the faults' joint state, in bits.

    ``exact`` says whether that and the outcomes' probabilities are exact, or estimated.
    """

    variable: str
    label: str
    information: float
    cost: float | None
    information_per_cost: float | None
    outcomes: tuple[TestOutcome, ...]
    exact: bool


@dataclass(slots=True)
class Finding:
    """A finding, and what it does. A number is None if there was no time for it.

    Parameters
    ----------
    state, state_label
        The state, a list of states or the likelihoods; and the same as text.
    impact, factor
        The finding multiplies the leading diagnosis's probability by ``factor``, or 2**impact.
    leader_without
        The leading diagnosis's probability without this finding.
    probability, surprise
        The finding's probability given all the others, and -log2 of that.
    expected, expected_label
        The state that the other findings make most probable.
    conflict
        log2 of how many times less probable the others make it than it is alone.
    default
        Whether nobody gave it, and it is the state that the model marks as the default.
    """

    variable: str
    state: str | list[str] | dict[str, float]
    label: str
    state_label: str
    impact: float | None = None
    factor: float | None = None
    leader_without: float | None = None
    probability: float | None = None
    surprise: float | None = None
    surprising: bool = False
    expected: str | None = None
    expected_label: str | None = None
    conflict: float | None = None
    conflicting: bool = False
    default: bool = False


@dataclass(slots=True)
class Claim:
    """Some faults' states and, with ``only``, no other fault; and its probability given e."""

    faults: tuple[Fault, ...]
    only: bool
    probability: float | None


@dataclass(slots=True)
class Reason:
    """A finding that multiplies a probability, or the odds of two, by ``factor`` or 2**impact."""

    variable: str
    label: str
    state_label: str
    impact: float
    factor: float


@dataclass(slots=True)
class Why:
    """What each finding does to ``subject``, given the other findings, the strongest first.

    With ``versus``, it is what each does to the ``odds`` of ``subject`` against that. There are no
    ``reasons`` if either is impossible.
    """

    subject: Claim
    versus: Claim | None
    odds: float | None
    reasons: tuple[Reason, ...]
