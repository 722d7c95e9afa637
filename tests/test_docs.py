"""The manual stays true: its examples run, its commands parse and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import dbicl
from dbicl.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^(<!-- not run -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FIRST_PAGES = "README.md", "usage.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=[page.name for page in PAGES])


def python_of(text):
    """The runnable blocks, each at its own line, so that a traceback points into the page."""
    code = ""
    for block in FENCE.finditer(text):
        if block[2] == "python" and not block[1]:
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n")) + block[3]
    return code


def run_python(arguments, folder):
    environment = os.environ | {"MPLBACKEND": "agg"}
    ran = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=600
    )
    assert ran.returncode == 0, ran.stderr[-3000:]
    return ran


def test_blocks_keep_their_line_numbers_and_marked_ones_are_skipped():
    text = "# Title\n```python\na = 1\n```\n<!-- not run -->\n```python\nb\n```\n"
    text += "```sh\nc\n```\n```python\nd\n```\n"
    assert dict(filter(lambda line: line[1], enumerate(python_of(text).split("\n"), 1))) == {
        3: "a = 1",
        13: "d",
    }


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name in FIRST_PAGES else pytest.mark.slow)
        for page in PAGES
        if python_of(page.read_text("utf-8"))
    ],
)
def test_python_examples_run(page, tmp_path):
    # A process for each page, since an example may start a cluster or change a library's settings.
    run_python(["-c", python_of(page.read_text("utf-8"))], tmp_path)


@each_page
def test_commands_use_real_options(page):
    blocks = [block[3] for block in FENCE.finditer(page.read_text("utf-8")) if block[2] != "python"]
    lines = "\n".join(blocks).replace("\\\n", " ")
    for name, rest in re.findall(r"(?:^|^\$ |&& |bin/)dbicl ([a-z]+)\b([^|>&\n]*)", lines, re.MULTILINE):
        command = main.get_command(click.Context(main), name)
        assert command, f"there is no command {name}"
        command.make_parser(click.Context(command)).parse_args(shlex.split(rest, comments=True))


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text("utf-8")))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_reference_names_every_public_call_and_command():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = [name for name in dir(dbicl) if not name.startswith("_")]
    names += [f"dbicl {name}" for name in main.list_commands(click.Context(main))]
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.slow
@pytest.mark.parametrize("fetched", [False, True], ids=["offline", "fetched"])
def test_the_figure_can_be_drawn_again(fetched, tmp_path, request):
    folder = request.getfixturevalue("shared_data") / "real" if fetched else tmp_path
    url = (folder / "GDS181.soft.gz").resolve().as_uri()
    ran = run_python([ROOT / "docs" / "figure.py", "figure.png", url], tmp_path)
    assert ("Drawing a simulation" in ran.stderr) != fetched
    assert (tmp_path / "figure.png").stat().st_size > 10_000
