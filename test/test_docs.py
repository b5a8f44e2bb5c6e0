"""The manual's snippets run as they stand, its links resolve, its paths exist, and it lists every public name."""

import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import uav_seg
from uav_seg.api import load_config
from uav_seg.cli.main import COMMANDS, main
from uav_seg.config import Config
from uav_seg.io.presets import read_sensor
from uav_seg.sim.worlds import make_world
from uav_seg.training.config import read_config
from uav_seg.training.data.class_maps import read_class_map

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [*DOCS.glob("*.md"), *ROOT.glob("*.md")]
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]
OPTION = r"--[a-z][a-z-]*"


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_and_anchor_resolves():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]
    assert len(links) > 80
    broken = []
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / (name or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_picture_is_shown():
    shown = " ".join(map(prose, PAGES))
    assert [picture.name for picture in DOCS.glob("*.png") if f"{picture.name})" not in shown] == []


def test_every_path_that_is_named_exists():
    """From the repository's root or from the package's. A name in capitals stands for the reader's own."""
    text = " ".join(page.read_text(encoding="utf-8") for page in MANUAL)
    rooted = r"(?:uav_seg|benchmarks|config|scripts|test)/[\w./-]*\w"
    paths = re.findall(rf"(?<![\w/.-])({rooted}|\w[\w/]*/\w+\.py)", text)
    paths += re.findall(r"`(\w+/|\w+\.py)`", prose(DOCS / "design.md"))
    assert len(paths) > 80
    missing = [path for path in paths if not (ROOT / path).exists() and not (ROOT / "uav_seg" / path).exists()]
    assert [path for path in missing if "MODEL" not in path] == []


def test_every_dotted_name_can_be_imported():
    names = set(re.findall(r"\buav_seg(?:\.\w+){2,}", (DOCS / "python.md").read_text(encoding="utf-8")))
    assert len(names) > 15
    for name in names:
        pkgutil.resolve_name(name)


def test_every_command_and_public_name_is_listed():
    commands = re.findall(r"\[`(\w+)", prose(DOCS / "commands.md").partition("\n## ")[0])
    assert sorted(commands) == sorted(command.__name__ for command in COMMANDS)
    assert set(uav_seg.__all__) <= set(re.findall(r"`(\w+)[`(]", prose(DOCS / "python.md")))


def test_every_option_is_documented_and_every_example_uses_real_ones(capsys):
    text = "\n".join(page.read_text(encoding="utf-8") for page in MANUAL)
    for name in (command.__name__ for command in COMMANDS):
        assert main([name, "--help"]) == 0
        offered = set(re.findall(OPTION, capsys.readouterr().out))
        examples = " ".join(re.findall(rf"uav-seg {name} [^`#\n]*", text))
        assert set(re.findall(OPTION, examples)) <= offered <= set(re.findall(OPTION, text)), name


def test_python_snippets_and_then_commands_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert [page.name for page in MANUAL if snippets(page, "python")] == ["python.md"]
    exec("\n".join(snippets("python.md", "python")), {})
    printed = capsys.readouterr().out
    assert "ok\ngoal_occupied\nTrue" in printed and "101800" in printed
    for program, *arguments in map(shlex.split, "".join(snippets("commands.md", "sh")).splitlines()):
        if program == "printf":
            Path(arguments[-1]).write_text(arguments[0].replace("\\n", "\n"))
        else:
            assert (program, main(arguments)) == ("uav-seg", 0)


def test_the_settings_shown_are_all_the_defaults(tmp_path):
    (tmp_path / "settings.yaml").write_text(snippets("commands.md", "yaml")[0])
    assert load_config(tmp_path / "settings.yaml").model_dump(exclude_unset=True) == Config().model_dump()


@pytest.mark.parametrize(
    ("page", "number", "read"),
    [
        ("flying.md", 1, read_sensor),
        ("simulation.md", 0, lambda path: make_world(str(path), seed=0)),
        ("training.md", 0, read_class_map),
        ("training.md", 1, read_config),
    ],
)
def test_the_other_files_shown_can_be_read(tmp_path, page, number, read):
    (tmp_path / "shown.yaml").write_text(snippets(page, "yaml")[number])
    assert read(tmp_path / "shown.yaml") is not None
