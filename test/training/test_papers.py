import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_method_on_the_papers_page_names_files_that_exist():
    rows = [line.split(" | ") for line in (ROOT / "docs" / "papers.md").read_text().splitlines() if line[:2] == "| "]
    files = [re.findall(r"`(.+?)`", cell) for _, cell, _ in rows if cell not in ("File", "---")]
    assert len(files) > 20
    assert all(files)
    assert [name for names in files for name in names if not (ROOT / "uav_seg" / name).is_file()] == []
