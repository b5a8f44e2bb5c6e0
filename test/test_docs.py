"""The manual's snippets run as they stand, its links resolve, and it lists every command and public name."""

import re
import shlex
from pathlib import Path

import uav_seg
from uav_seg.api import load_config
from uav_seg.cli.main import COMMANDS, main
from uav_seg.config import Config

DOCS = Path(__file__).parents[1] / "docs"


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves():
    pages = [*DOCS.glob("*.md"), *DOCS.parent.glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]
    assert len(links) > 100
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_command_and_public_name_is_listed():
    commands = re.findall(r"^\| \[`(\w+)", prose(DOCS / "commands.md"), re.MULTILINE)
    assert sorted(commands) == sorted(command.__name__ for command in COMMANDS)
    assert set(uav_seg.__all__) <= set(re.findall(r"`(\w+)[`(]", prose(DOCS / "python-api.md")))


def test_python_snippets_and_then_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(snippets("python-api.md", "python")), {})
    assert "ok\ngoal_occupied\nTrue" in capsys.readouterr().out
    exec("\n".join(snippets("surveys.md", "python")), {})
    assert "101800" in capsys.readouterr().out
    exec("\n".join(snippets("mapping.md", "python")), {})
    assert "True" in capsys.readouterr().out
    for program, *arguments in map(shlex.split, "".join(snippets("commands.md", "sh")).splitlines()):
        if program == "printf":
            Path(arguments[-1]).write_text(arguments[0].replace("\\n", "\n"))
        else:
            assert (program, main(arguments)) == ("uav-seg", 0)


def test_the_settings_shown_are_all_the_defaults(tmp_path):
    (tmp_path / "settings.yaml").write_text(snippets("commands.md", "yaml")[0])
    assert load_config(tmp_path / "settings.yaml").model_dump(exclude_unset=True) == Config().model_dump()
