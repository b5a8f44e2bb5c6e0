"""Random clouds come back from every format as they were written."""

import numpy as np
import pytest

from uav_seg.cloud.cloud import Cloud
from uav_seg.io.clouds import FORMATS, ONLY_READ, read_cloud, write_cloud
from uav_seg.io.text import tables

NUMBERS = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "i8", "f2", "f4", "f8"]
WORDS = ["", "a b", "a,b", "a;b", "a\tb", 'say "so"', "two\nlines", "Höhe", "007", "#1", "|"]


def random_cloud(rng):
    count = int(rng.choice([1, 2, 3, 40]))
    points = rng.uniform(-1, 1, (count, 3)) * 10.0 ** rng.integers(0, 5) + rng.choice([0, 5e6]) * np.array([1, -1, 0])
    fields = {}
    for number in rng.choice(NUMBERS, rng.integers(0, 5), replace=False):
        high = {"?": 1, "f2": 1000, "i8": 2**52}.get(number, 2 ** (8 * np.dtype(number).itemsize - 1) - 1)
        values = rng.uniform(0 if number[0] in "u?" else -high, high, count)
        fields[f"field_{np.dtype(number).name}"] = values > 0.5 if number == "?" else values.astype(number)
    if rng.random() < 0.5:
        fields |= {name: rng.integers(0, 256, count, np.uint8) for name in ("red", "green", "blue")}
    return Cloud(points.astype(rng.choice(["f4", "f8"])), fields)


@pytest.mark.parametrize("suffix", [suffix for suffix in FORMATS if suffix not in ONLY_READ])
def test_positions_and_numbers_survive(tmp_path, suffix):
    rng, path, is_las = np.random.default_rng(0), tmp_path / f"a{suffix}", FORMATS[suffix] == "las"
    for _ in range(15):
        write_cloud(path, cloud := random_cloud(rng))
        back = read_cloud(path)
        assert np.abs(back.xyz - cloud.xyz).max() <= (1e-4 if is_las else 1e-7)
        for name, values in cloud.fields.items():
            kept = back.fields[name] // 257 if is_las and name in ("red", "green", "blue") else back.fields[name]
            assert np.array_equal(kept.astype(values.dtype), values), name


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xyz", ".npy", ".npz"])
def test_text_survives(tmp_path, suffix):
    rng, path = np.random.default_rng(0), tmp_path / f"a{suffix}"
    words = [word.replace("\t", " ") for word in WORDS] if suffix == ".xyz" else WORDS  # where a tab is a space
    for _ in range(10):
        fields = {"a note": rng.permutation(words), "last": rng.permutation(words)}
        write_cloud(path, Cloud(rng.uniform(0, 9, (len(WORDS), 3)), fields))
        back = read_cloud(path).fields
        assert {name: list(back[name]) for name in back} == {name: list(fields[name]) for name in fields}


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".npy", ".npz", ".las"])
def test_a_field_never_takes_the_place_of_the_points(tmp_path, suffix):
    cloud = Cloud(np.eye(3), {name: np.full(3, 7.0) for name in ("x", "xyz", "voxel")})
    write_cloud(tmp_path / f"a{suffix}", cloud)
    back = read_cloud(tmp_path / f"a{suffix}")
    assert np.allclose(back.xyz, np.eye(3)) and back.point_size_m == 0
    assert sum((values == 7).all() for values in back.fields.values()) == 3


def test_the_fast_reader_of_plain_text_agrees_with_the_general_one(tmp_path, monkeypatch):
    rng, path = np.random.default_rng(0), tmp_path / "a.txt"
    spares = [["1", "-20", "+3"], ["1", "2.5", "nan"], ["1e3", "-inf"], ["007", "8"], ["1", "9007199254740993"]]
    for _ in range(40):
        separator, spare = rng.choice([",", ", ", ";", "\t", " ", "   ", "|"]), spares[rng.integers(len(spares))]
        rows = [[*map(str, rng.normal(0, 1e3, 3)), cell] for cell in spare]
        path.write_text("\n".join(map(separator.join, [list("xyzk")] * rng.integers(2) + rows)))
        fast = tables.read_table(path, dict.fromkeys("xyz", ()))
        with monkeypatch.context() as patch:
            patch.setattr(tables, "_plain_columns", lambda *_: None)
            general = tables.read_table(path, dict.fromkeys("xyz", ()))
        assert np.array_equal(fast.values, general.values) and np.array_equal(fast.lines, general.lines)
        assert repr(fast.others) == repr(general.others)
