"""The entries of a diagnosis. A ``label`` is the display name, or else the name."""

from dataclasses import dataclass


@dataclass(slots=True)
class Fault:
    """A fault in one of its states.

    Attributes
    ----------
    variable, state, label, state_label
        Their names, and their display names if the model has any.
    probability, interval
        That state's own probability given the evidence, and a 95% interval for it. Both ends equal
        a probability that is exact.
    observed
        Whether the fault has a finding of its own.
    is_fault
        False if the variable's normal state is in doubt, so that this may be it.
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
    """A state of all the faults together.

    Attributes
    ----------
    faults
        Each `Fault` that is not normal in it. The diagnosis "no fault" has none.
    probability, relative
        Its probability given the evidence, and that over the leading diagnosis's.
    log10_prob
        log10 of the probability of this state together with the evidence.
    exact
        Whether ``probability`` is exact.
    interval
        A 95% interval for ``probability``.
    """

    faults: tuple[Fault, ...]
    probability: float | None
    relative: float
    log10_prob: float
    exact: bool
    interval: tuple[float, float] | None = None


@dataclass(slots=True)
class TiedFault:
    """A fault that ``count`` of the tied diagnoses have. Its names are as in `Fault`."""

    variable: str
    state: str
    label: str
    state_label: str
    count: int


@dataclass(slots=True)
class TestOutcome:
    """A result that a test may have.

    Attributes
    ----------
    state, state_label
        The result's name and display name.
    probability
        Its probability given the evidence.
    leader_probability, factor
        The leading diagnosis's probability after this result, and that over its probability now.
    """

    state: str
    state_label: str
    probability: float
    factor: float | None
    leader_probability: float | None


@dataclass(slots=True)
class NextTest:
    """An observable variable that has no finding of any kind.

    Attributes
    ----------
    variable, label
        Its name and display name.
    information
        How much it is expected to tell, in bits: its mutual information with the joint state of the
        faults, given the evidence.
    cost, information_per_cost
        None without a cost. The second is None at a cost of 0 too.
    outcomes
        A `TestOutcome` for each of its states.
    exact
        Whether the information and the outcomes' probabilities are exact, or estimated.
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

    Attributes
    ----------
    variable, label
        Its name and display name.
    state, state_label
        The state, a list of states or the likelihoods; and the same as text.
    impact, factor
        The finding multiplies the leading diagnosis's probability by ``factor``, or 2**impact.
    leader_without
        The leading diagnosis's probability without this finding.
    probability, surprise
        The finding's probability given all the others, and -log2 of that. Likelihoods are scaled to
        a largest of 1.
    surprising
        Whether that probability is under 0.05.
    expected, expected_label
        The state that the other findings make most probable.
    conflict
        log2 of how many times less probable the others make it than it is alone, after Jensen,
        Chamberlain, Nordahl and Jensen (1990).
    conflicting
        Whether ``conflict`` is 2 or more.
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
    """The ``faults`` that `Why` is about, with ``only`` no others, and that ``probability``."""

    faults: tuple[Fault, ...]
    only: bool
    probability: float | None


@dataclass(slots=True)
class Reason:
    """A finding that multiplies a probability, or the odds of two, by ``factor`` or 2**impact.

    ``variable``, ``label`` and ``state_label`` are as in `Finding`.
    """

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
