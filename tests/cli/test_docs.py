"""The commands and the Python of the README and the guides, as a reader would run them."""

import doctest
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from anytime_mpe.solvers import registry

ROOT = Path(__file__).parents[2]
README, GUIDES = ROOT / "README.md", ROOT / "docs" / "guides"
MANUAL = [README, *sorted((ROOT / "docs").rglob("*.md"))]
MOST_WORDS = 22_000


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(language):
    pages = [page for page in sorted(GUIDES.glob("*.md")) if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def commands(page):
    lines = re.findall(r"\banytime-mpe (.*)", "".join(blocks(page, "sh")))
    return list(map(shlex.split, lines))


def by_work(command):
    """With work in place of a deadline, which a busy machine might not meet."""
    if "--deadline" not in command:
        return command
    at = command.index("--deadline")
    return [*command[:at], "--work", "1e8", "--workers", "2", *command[at + 2 :]]


def abridged(value, like):
    """``value`` with only the keys that ``like`` has."""
    if isinstance(like, dict):
        return {key: abridged(value[key], shown) for key, shown in like.items()}
    if isinstance(like, list):
        return [abridged(item, shown) for item, shown in zip(value, like, strict=True)]
    return value


def assert_shows(printed, shown):
    """A page may leave lines out, and the end of a line."""
    lines = iter(printed.splitlines())
    for line in filter(None, shown):
        assert any(out.startswith(line.removesuffix("...")) for out in lines), (line, printed)


def test_the_readme_shows_what_its_first_command_prints(run):
    done = run(*commands(README)[0], "--deadline", "1h")

    assert done.code == 0
    assert_shows(done.out, blocks(README, "text")[0].splitlines())


def test_the_tutorials_plant_shows_faults_and_the_status_on_one_screen(run):
    done = run("diagnose", "examples/plant.bif.gz", "--faults=*_fault", "--work=6e8", "--workers=2")

    lines = done.out.splitlines()
    assert done.code == 0
    assert len(lines) <= 38 and max(map(len, lines)) <= 80
    assert lines[0].startswith("feasible:") and "_fault = " in done.out
    assert "estimated)" in done.out


def test_the_service_serves_the_workbench_and_answers_as_its_guide_shows():
    guide = GUIDES / "service.md"
    command = commands(guide)[0]
    assert command in commands(README) and command in commands(GUIDES / "tutorial.md")
    path, body = re.search(r"call 127.0.0.1:8000(\S+) -d '(.*)'", guide.read_text()).groups()
    (shown,) = map(json.loads, blocks(guide, "json"))

    arguments = [sys.executable, "-m", "anytime_mpe", *command, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as service:
        try:
            links = (re.search(r"(http://\S+)/#token=(\w+)", line) for line in service.stderr)
            address, token = next(filter(None, links)).groups()
            with httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
                page = client.get("/")
                answer = client.post(
                    path,
                    json=json.loads(body) | {"deadline": 60},
                    headers={"Authorization": f"Bearer {token}"},
                )
        finally:
            service.terminate()

    assert page.status_code == 200 and page.headers["content-type"].startswith("text/html")
    assert abridged(answer.json(), shown) == shown


@pages_with("console")
def test_a_page_shows_what_its_commands_print(run, page):
    shutil.copytree(ROOT / "configs", "configs")
    text = "".join(blocks(page, "console")).replace("\\\n", "")

    for step in text.split("$ anytime-mpe ")[1:]:
        command, *expected = step.splitlines()
        done = run(*by_work(shlex.split(command)))

        assert done.code == (3 if "impossible:" in step else 0), done.err
        assert_shows(done.out, expected)


@pages_with("pycon")
def test_a_page_shows_what_its_python_gives(page, monkeypatch):
    monkeypatch.setattr(registry, "_SOLVERS", dict(registry._SOLVERS))  # a guide adds one
    text = "\n".join(blocks(page, "pycon"))

    session = doctest.DocTestParser().get_doctest(text, {}, page.name, None, None)

    assert doctest.DocTestRunner().run(session).failed == 0


def test_the_portfolio_and_the_roles_in_the_guides_are_read(run, folder):
    for name in ("portfolios", "diagnosis", "troubleshooting"):
        (folder / f"{name}.yaml").write_text(blocks(GUIDES / f"{name}.md", "yaml")[0])

    assert run("solve", "examples/pump.bif", "--portfolio", "portfolios.yaml", "-t", "1h").code == 0
    assert run("diagnose", "examples/pump.bif", "--roles", "diagnosis.yaml", "-t", "1h").code == 0
    mending = "--roles", "troubleshooting.yaml", "-e", "Flow=low", "-t", "1h"
    assert run("troubleshoot", "examples/pump.bif", *mending).code == 0


def test_the_readmes_links_and_pictures_are_there():
    """The site's build checks those of the other pages."""
    targets = re.findall(r"\]\((?!http)([^)#]+)", README.read_text())

    assert [target for target in targets if not (ROOT / target).exists()] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in MANUAL) < MOST_WORDS
