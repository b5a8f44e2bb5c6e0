import errno

import pytest

from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import all_or_none, atomic_path, check_output


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(raised), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_folders_are_made(tmp_path):
    with atomic_path(tmp_path / "a/b/out.csv") as temporary:
        temporary.write_text("new")
    assert [path.read_text() for path in (tmp_path / "a/b").iterdir()] == ["new"]


def test_an_input_is_recognised_through_a_link(tmp_path):
    (tmp_path / "in.las").touch()
    (tmp_path / "link.las").symlink_to(tmp_path / "in.las")
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "link.las", [tmp_path / "in.las"])


def test_an_input_is_recognised_behind_a_folder_that_is_yet_to_be_made(tmp_path):
    (tmp_path / "in.las").touch()
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "new/../in.las", [tmp_path / "in.las"])


def test_a_loop_of_links_and_an_overlong_name_are_refused(tmp_path):
    (tmp_path / "loop.las").symlink_to(tmp_path / "loop.las")
    for name in ("loop.las", "x" * 300):
        with pytest.raises(InputError, match=name), atomic_path(tmp_path / name) as temporary:
            temporary.write_text("new")


def write(path):
    with atomic_path(path) as temporary:
        temporary.write_text("new")


def test_a_group_appears_when_it_ends(tmp_path):
    with all_or_none():
        write(tmp_path / "a")
        with all_or_none():
            write(tmp_path / "b")
        assert not list(tmp_path.glob("[ab]"))
    write(tmp_path / "c")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys("abc", "new")


def test_a_failed_group_leaves_the_old_files_and_no_new_folder(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(InputError, match="last: cannot be written: No space left"), all_or_none():
        write(tmp_path / "a")
        write(tmp_path / "new/deeper/b")
        with atomic_path(tmp_path / "new/last"):
            raise OSError(errno.ENOSPC, "No space left")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}
