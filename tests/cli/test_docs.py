"""The README's and the tutorial's commands and Python, as a reader would run them."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]
README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "guides" / "tutorial.md"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = re.findall(r"\banytime-mpe (.*)", "".join(blocks(page, "sh")))
    return list(map(shlex.split, lines))


def by_work(command):
    """With work in place of a deadline, which a busy machine might not meet."""
    if "--deadline" not in command:
        return command
    at = command.index("--deadline")
    return [*command[:at], "--work", "6e8", "--workers", "2", *command[at + 2 :]]


def test_the_readmes_first_command_shows_faults_and_the_status_on_one_screen(run):
    first = commands(README)[0]

    done = run(*by_work(first))

    lines = done.out.splitlines()
    assert (first[0], done.code) == ("diagnose", 0)
    assert len(lines) <= 38 and max(map(len, lines)) <= 80
    assert lines[0].startswith("feasible:") and "_fault = " in done.out
    assert "estimated)" in done.out


def test_the_other_command_of_both_serves_the_workbench():
    (command,) = commands(TUTORIAL)
    assert commands(README)[1:] == [command]

    arguments = [sys.executable, "-m", "anytime_mpe", *command, "--port", "0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as service:
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in service.stderr)
            page = httpx.get(next(filter(None, found))[0], timeout=60, trust_env=False)
        finally:
            service.terminate()

    assert page.status_code == 200 and page.headers["content-type"].startswith("text/html")


def test_the_tutorial_shows_what_its_commands_print(run):
    steps = "".join(blocks(TUTORIAL, "console")).split("$ anytime-mpe ")[1:]

    assert len(steps) >= 5
    for step in steps:
        command, *expected = step.splitlines()
        done = run(*by_work(shlex.split(command)))
        assert done.code == (3 if "impossible:" in step else 0), done.err
        printed = iter(done.out.splitlines())
        for line in expected:
            assert any(out.startswith(line.removesuffix("...")) for out in printed), done.out


@pytest.mark.parametrize(("page", "words"), [(README, "clogged"), (TUTORIAL, "P-105 impossible")])
def test_their_python_runs(capsys, page, words):
    (code,) = blocks(page, "python")

    exec(code, {})

    assert words in capsys.readouterr().out


@pytest.mark.parametrize("page", [README, TUTORIAL])
def test_their_links_and_pictures_are_there(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
