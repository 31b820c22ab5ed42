"""Flags and their WOWCAST_* variables."""

import io
import re
import subprocess
import sys
from pathlib import Path

import pytest
from wowcast.cli import watch
from wowcast.cli.main import COMMANDS, main


@pytest.fixture
def given(monkeypatch):
    """Runs `watch` as far as its flags, and returns them."""

    def parse(*flags, **variables):
        seen = {}
        for name, value in variables.items():
            monkeypatch.setenv(f"WOWCAST_{name}", value)
        monkeypatch.setattr(watch.Following, "source", lambda self, *_: seen.update(self._asdict()) or io.BytesIO())
        monkeypatch.setattr(watch, "play", lambda _, inputs, run, settings: seen.update(run=run, settings=settings))
        assert main(["watch", "bluesky", *flags]) == 0
        return seen

    return parse


def test_variables_stand_for_flags(given):
    seen = given(MATCH="red card, goal", VIRAL="50", DELIVERIES="true", NO_LISTEN="false", OUT="here", STATE="")
    assert seen["match"] == ("red card", "goal")
    assert (seen["settings"].viral, seen["settings"].deliveries) == (50, True)
    assert (seen["run"].serves, seen["run"].out, seen["run"].state) == (True, Path("here"), None)


def test_a_flag_replaces_its_variable(given):
    seen = given("--match", "b,c", "--viral", "7", "--no-listen", MATCH="a", VIRAL="50", LISTEN="8000")
    assert not seen["run"].serves
    assert (seen["match"], seen["settings"].viral) == (("b,c",), 7)


@pytest.mark.parametrize(
    ("name", "value"), [("COLUMN", "body"), ("VIRAL", "many"), ("DELIVERIES", "perhaps"), ("FORMAT", "xls")]
)
def test_a_bad_variable_is_named(name, value, monkeypatch, capsys):
    monkeypatch.setenv(f"WOWCAST_{name}", value)
    assert main(["replay", "tweets.jsonl"]) == 2
    assert f"Invalid value for WOWCAST_{name}" in capsys.readouterr().err


def test_every_flag_in_the_docs_exists(capsys):
    for name in COMMANDS:
        assert main([name, "--help"]) == 0

    known = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    root = Path(__file__).parents[1]
    pages = "".join(page.read_text() for page in (root / "README.md", *root.glob("docs/*.md")))
    examples = re.findall(rf"wowcast (?:{'|'.join(COMMANDS)}) [^`|\n]*", pages)
    assert set(re.findall(r" (--[a-z-]+)", " ".join(examples))) <= known


def test_only_the_chosen_command_is_imported():
    program = "import sys; from wowcast.cli.main import main; main([]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
