"""The manual says what the product does."""

import re
import shlex
from pathlib import Path

import pytest

import recorder.cli
import replay.cli
from recorder.overlay import Overlay
from recorder.policy import Policy
from tests.docs.reference import helps, reference
from tests.support.commands import rows
from tests.support.playbook import Playbook, policy

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {"recorder": recorder.cli.program, "replay": replay.cli.program}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def parse(line):
    """Raises if one of our commands would refuse this line as bad usage."""
    words = shlex.split(re.split(r" [|>]", line)[0], comments=True)
    program, args = PROGRAMS[words[0]], words[1:]
    name = args.pop(0) if args and args[0] in program.subcommands[1:] else None
    return program.command(name).make_context(words[0], args)


def command_lines(text):
    lines = text.replace("\\\n", " ")
    return re.findall(
        r"^\s*(?:\$ )?(?:\w+=\S+ )*((?:recorder|replay)(?: .*)?)$", lines, re.MULTILINE
    )


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make docs`"


@pytest.mark.parametrize(("title", "text"), list(helps()), ids=dict(helps()))
def test_every_help_has_an_example_that_parses(title, text):
    examples = command_lines(text.partition("Example")[2])

    assert any(line.startswith(title) for line in examples)
    assert all(map(parse, examples))


def test_every_command_line_in_the_manual_parses():
    scripts = [block for page in PAGES for block in blocks(page.read_text(), "(?:sh|console)")]
    lines = [line for script in scripts for line in command_lines(script)]

    assert len(lines) > 20
    assert all(map(parse, lines))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_every_page_is_in_the_readme(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def test_the_readme_quotes_the_pytest_example_as_it_runs():
    for name in "test_weather.py", "weather.yaml":
        assert (ROOT / "tests/examples" / name).read_text() in PAGES[0].read_text()


def test_every_policy_key_is_documented():
    manual = (ROOT / "docs/policy.md").read_text() + (ROOT / "docs/repeats.md").read_text()
    sections = (getattr(Policy(), name) for name in Policy.__struct_fields__)
    keys = [key for section in sections for key in getattr(section, "__struct_fields__", ())]

    assert [key for key in keys if not re.search(rf"`(\w+\.)?{key}`|^{key} =", manual, re.M)] == []


def test_every_policy_file_is_valid(tmp_path):
    for text in blocks((ROOT / "docs/policy.md").read_text(), "toml"):
        (tmp_path / "policy.toml").write_text(text)

        assert Overlay(tmp_path / "policy.toml").over() != Policy()


@pytest.mark.parametrize("recipe", blocks((ROOT / "docs/log.md").read_text(), "sql"))
def test_every_sql_recipe_finds_what_it_is_for(recipe, tmp_path):
    proxy = Playbook(policy("repeats.deterministic = ['doc']"))
    for _ in range(3):
        proxy.call("doc").answered("manual")
    proxy.call("open").server_fails("no such file")

    found = rows(proxy.save(tmp_path / "session.db"), recipe)

    assert found and all(value is not None for row in found for value in row)
