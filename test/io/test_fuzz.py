"""Seeded damage to valid files: each is read, or refused in one line that names it. Set FUZZ_ROUNDS for more."""

import os
import random
import re

import numpy as np
import pytest

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import Frame
from uav_seg.config import Config
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud, write_cloud
from uav_seg.io.settings import read_settings
from uav_seg.io.text.queries import read_queries

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 60))
PIECES = [
    *b'0 -1 1e999 nan 4294967296 99999999999999999999 1,5 " # ; , _ [ { : - & * !!int !!set list float \xff \0'.split(),
    *(b"", b" ", b"\t", b"\n", b"\r", "²".encode(), "\u2028".encode()),
]
TEXTS = {
    "ascii.ply": "ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\nproperty float z\n"
    "property uchar classification\nelement face 0\nproperty list uchar int vertex_indices\nend_header\n"
    "1 2 3 2\n4 5 6.5 14\n",
    "ascii.pcd": "VERSION 0.7\nFIELDS x y z rgb n\nSIZE 4 4 4 4 2\nTYPE F F F U I\nCOUNT 1 1 1 1 2\nWIDTH 2\nHEIGHT 1\n"
    "POINTS 2\nDATA ascii\n1 2 3 255 1 2\n4 5 6.5 0 3 4\n",
    "typed.csv": 'Site 4\n\nid;X (m);Y (m);Z;note\nm;m;m;m;-\n007;1,5;2.000,25;3;"a; b"\n008;4;5;6,5;\n',
    "counted.pts": "2\n1 2 3 7\n4 5 6.5 8\n",
    "queries.txt": "sx,sy,sz,gx,gy,gz\n1.5,2,3,4,5,6\n7,8,9,10,11,12\n",
    "settings.yaml": "version: 1\nmargins:\n  wire_m: 7.5\nmap: {window_m: [96, 96, 48]}\nplanner:\n  seed: 3\n",
}


def read(path):
    if path.stem == "settings":
        assert np.isfinite(read_settings(path, Config).margins.by_label()).all()
    elif path.stem == "queries":
        assert np.isfinite(read_queries(path, Frame())).all()
    else:
        cloud = read_cloud(path)
        assert cloud.finite.any() and (cloud.classification is None or len(cloud.classification) == len(cloud))


def damaged(content, rng):
    """A byte is changed, the end is cut off, or a word or the gap after it is replaced or repeated."""
    place, words = rng.randrange(len(content) + 1), re.split(rb"(\W)", content)
    word = rng.randrange(len(words))
    words[word] = rng.choice([rng.choice(PIECES), words[word] * 2, rng.choice(words)])
    changed = content[:place] + rng.randbytes(1) + content[place + 1 :]
    return rng.choices([changed, content[:place], b"".join(words)], [3, 1, 6])[0]


@pytest.mark.parametrize("name", [*TEXTS, *(f"ours.{suffix}" for suffix in ["las", "pcd", "ply", "npy", "npz", "xyz"])])
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, name):
    path, rng = tmp_path / name, random.Random(0)
    if name in TEXTS:
        path.write_text(TEXTS[name])
    else:
        write_cloud(path, Cloud(np.arange(12.0).reshape(4, 3) * 1.5).with_classification([1, 2, 6, 14]))
    read(path)
    whole = path.read_bytes()
    if path.suffix == ".las":
        whole = whole[:90] + bytes(4) + whole[94:]  # without today's date, the damage is the same each day
    for _ in range(ROUNDS):
        content = whole
        for _ in range(rng.randint(1, 3)):
            content = damaged(content, rng)
        path.write_bytes(content)
        try:
            read(path)
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and len(str(error).splitlines()) == 1, content
