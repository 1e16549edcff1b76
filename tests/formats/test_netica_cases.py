"""The ways in which a Netica case file gives a state."""

import pytest

from anytime_mpe import InputError, load, load_cases

NODES = {
    "Belt": 'states = (ok, slack); statetitles = ("Taut", "Too loose");',
    "Gear": "states = (top, low); levels = (1, 0);",
    "Fan": "states = (slow, fast); levels = (600, 1.2e3);",
    "Twin": "states = (left, right); levels = (5, 5);",
    "Size": "levels = (1, 2);",
    "Heat": "discrete = FALSE; states = (cold, hot); levels = (0, 50, 100);",
}


@pytest.fixture
def state_of(write):
    nodes = (f"node {name} {{ {text} probs = (0.5, 0.5); }};" for name, text in NODES.items())
    model = load(write("a.dne", f"bnet n {{ {''.join(nodes)} }};"))

    def state_of(variable, cell, name="a.cas"):
        return load_cases(write(name, f"{variable}\n{cell}\n"), model)[0][variable]

    return state_of


@pytest.mark.parametrize(
    ("variable", "cell", "state"),
    [
        ("Belt", "Taut", "ok"),
        ("Belt", '"Too loose"', "slack"),
        ("Belt", "1", "slack"),
        ("Gear", "1", "top"),
        ("Gear", "#1", "low"),
        ("Fan", "1200", "fast"),
        ("Fan", "6E2", "slow"),
        ("Size", "1", "1"),
        ("Heat", "1", "cold"),
        ("Heat", "#1", "hot"),
    ],
)
def test_a_state_is_given_by_title_level_or_position(state_of, variable, cell, state):
    assert state_of(variable, cell) == state


@pytest.mark.parametrize(
    ("variable", "cell", "reason"),
    [
        ("Belt", "2", "the last is #1"),
        ("Belt", "0.5", "no state"),
        ("Fan", "1", "no state"),
        ("Size", "0", "no state"),
        ("Twin", "5", "'left' or 'right'"),
    ],
)
def test_a_number_that_gives_no_one_state_is_refused(state_of, variable, cell, reason):
    with pytest.raises(InputError, match=reason):
        state_of(variable, cell)


def test_in_other_tables_a_number_is_no_position(state_of):
    with pytest.raises(InputError, match="no state"):
        state_of("Belt", "1", "a.csv")
