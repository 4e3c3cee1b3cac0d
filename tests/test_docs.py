"""Every snippet of the manual, run page by page in an empty folder."""

import re
import shlex
import tomllib

import pytest
from serving import Server
from support import ROOT

from wardrop_env import agents, games
from wardrop_env.formats import osm

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", ROOT / "baselines" / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def run_line(line, folder, command):
    program, *arguments = shlex.split(line, comments=True)
    if program == "make":  # these install packages, so only their names are checked
        assert re.search(rf"^{arguments[0]}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        return
    assert program == "wardrop"
    if arguments[0] == "play":
        with Server(folder, *arguments[1:]) as server:
            assert server.ask("host", server.host).json()["phase"] == "lobby"
        return
    code, _, error = command("", *arguments)
    assert not code, (line, error)


# The page on other libraries is run by tests/integrations, which has them.
WITH_SNIPPETS = [p for p in PAGES if "```" in p.read_text("utf-8") and p.stem != "pipelines"]


@pytest.mark.parametrize("page", WITH_SNIPPETS, ids=name_of)
def test_snippets(page, tmp_path, command):
    names = {"__name__": "__main__"}
    for language, file, text in BLOCK.findall(page.read_text("utf-8")):
        if file:
            (tmp_path / file).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, name_of(page), "exec"), names)
        else:
            assert language == "sh"
            for line in text.splitlines():
                run_line(line, tmp_path, command)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_files_that_a_page_names_exist(page):
    text = page.read_text("utf-8")
    linked = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    quoted = [ROOT / path for path in re.findall(r"`((?:baselines|examples|docs)/[\w./]+)`", text)]
    assert [path for path in linked + quoted if not path.exists()] == []


def test_every_page_is_in_the_navigation():
    navigation = str(tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"])
    pages = {page.relative_to(ROOT / "docs").as_posix() for page in ROOT.glob("docs/**/*.md")}
    assert set(re.findall(r"[\w/]+\.md", navigation)) == pages


def test_the_manual_lists_every_rule_game_and_street_default():
    def page(name):
        return (ROOT / "docs" / f"{name}.md").read_text("utf-8")

    for rule in agents.known_rules().values():
        assert f"| `{rule.__name__}` |" in page("rules")
        assert f"agents.{rule.__name__}\n" in page("api")
    for name in games.names():
        assert f"`{name}`" in page("games")
    for kind, speed in osm.SPEEDS.items():
        assert f"| `{kind}` | {speed} | {osm.CAPACITIES[kind]:,} |" in page("formats")
