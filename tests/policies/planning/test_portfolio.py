from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe import Engine, InputError
from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.policies.planning.portfolio import Member, load_portfolio, with_members
from tests.reference import joint_table, random_model

CONFIGS = Path(__file__).parents[3] / "configs"


@pytest.mark.parametrize(
    "path", sorted(CONFIGS.glob("portfolio*.yaml")), ids=lambda path: path.name
)
def test_a_shipped_portfolio_finds_the_optimum(path):
    model = random_model(2, zeros=0.1)
    with Engine(2, portfolio=path) as engine:
        best = joint_table(model, engine.solve(model, deadline=0.01).findings).max()
        result = engine.solve(model, deadline=60, target=best)

    assert result.log10_prob == pytest.approx(best) and not result.faults
    assert set().union(*result.plan.lineups) == set(load_portfolio(path).solvers)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parameters_shares_and_restarts_are_read(tmp_path, encoding):
    path = tmp_path / "portfolio.yaml"
    text = """solvers:
    - clique-tree
    - {solver: tabu, share: 2e0, parameters: {tenure: 3}, restarts: {kind: fixed, flips: 1e3}}
    """
    path.write_text(text, encoding, newline="\r\n")

    members, solvers = load_portfolio(path)

    assert members == (("clique-tree", 1, None), ("tabu", 2, Restarts("fixed", 1000, "portfolio")))
    assert solvers["tabu"].tenure == 3


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("tabbu", "Did you mean 'tabu'"),
        ("gibbs", "listed twice"),
        ("{solver: tabu, shares: 1}", "Did you mean 'share'"),
        ("{solver: tabu, share: 0}", "`share`"),
        ("{solver: tabu, share: .nan}", "`share`"),
        ("{solver: tabu, share: 1, share: 2}", "given twice"),
        ("{share: 1}", "`solver`"),
        ("{solver: tabu, parameters: {tenur: 3}}", "Did you mean 'tenure'"),
        ("{solver: tabu, parameters: {tenure: long}}", "'tenure' of tabu is wrong"),
        ("{solver: tabu, parameters: {tenure: -1}}", "tenure must be"),
        ("{solver: tabu, restarts: {kind: fixed}}", "need `flips`"),
        ("{solver: tabu, restarts: {kind: often}}", "often"),
        ("{solver: tabu, restarts: {kind: luby, flip: 3}}", "Did you mean 'flips'"),
        ("{solver: clique-tree, restarts: {kind: never}}", "does not restart"),
        ("[tabu]", "Expected a mapping"),
        ('"\\UFFFFFFFF"', "escape"),
        ("2020-13-45", "not a valid timestamp"),
        ("!!bool perhaps", "not a valid bool"),
        ("caf\udce9", "Save the file as UTF-8"),
        ("*again", "aliases"),
        ("[" * 5000, "nested too deeply"),
        ("!!python/object:os.getcwd {}", "can't be used"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_bad_entry_is_refused_with_its_line(tmp_path, entry, message):
    path = tmp_path / "portfolio.yaml"
    path.write_text(f"solvers:\n  - gibbs\n  - {entry}\n", errors="surrogateescape")

    with pytest.raises(InputError, match=message) as caught:
        load_portfolio(path)
    assert (caught.value.path, caught.value.line) == (path, 3)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"solvers: []",
        b"version: 2\nsolvers: [tabu]",
        b"\x80\x00",
        b"#" * 10**5,
        b"a: 2020-13-45",
    ],
    ids=["empty", "no-solvers", "version", "binary", "huge", "date"],
)
def test_a_bad_file_is_refused(tmp_path, content):
    (tmp_path / "bad.yaml").write_bytes(content)

    with pytest.raises(InputError, match=r"bad\.yaml"):
        load_portfolio(tmp_path / "bad.yaml")


@given(st.lists(st.floats(1e-4, 1e4), min_size=1, max_size=8), st.integers(1, 9))
def test_each_solver_gets_its_share_and_each_worker_a_full_load(shares, workers):
    members = [Member(str(number), share, None) for number, share in enumerate(shares)]

    lineups = with_members(Plan({}, False, ()), members, workers).lineups

    given_out = sum(map(Counter, lineups), Counter())
    expected = {name: share / sum(shares) * workers for name, share, _ in members}
    assert dict(given_out) == pytest.approx(expected, rel=1e-4)
    assert [sum(lineup.values()) for lineup in lineups] == pytest.approx([1] * workers, rel=1e-4)
