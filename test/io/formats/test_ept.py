import gzip
import json

import laspy
import numpy as np
import pytest
import zstandard

from uav_seg.errors import InputError
from uav_seg.io.formats import ept

OFFSET = [637_000.0, 851_000.0, 500.0]
XYZ = OFFSET + np.arange(18).reshape(6, 3) * 1.25
CODES, WITHHELD = [2, 2, 5, 14, 14, 7], [0, 0, 0, 0, 0, 1]
NODES = {"0-0-0-0": slice(0, 2), "1-0-1-0": slice(2, 3), "2-0-2-1": slice(3, 6)}


def write(folder, data_type="laszip", hierarchy="json", **changes):
    for part in ("ept-data", "ept-hierarchy"):
        (folder / part).mkdir()
    las = laspy.create(point_format=6)
    las.header.offsets, las.header.scales = OFFSET, [0.01] * 3
    las.x, las.y, las.z, las.classification, las.withheld = *XYZ.T, CODES, WITHHELD
    records = np.rec.fromarrays([las.X, las.Y, las.Z, np.uint8(CODES), np.uint8(WITHHELD) * 4])
    for node, rows in NODES.items():
        path = folder / "ept-data" / (node + ept.SUFFIXES[data_type])
        if data_type == "laszip":
            laspy.LasData(las.header, las.points[rows].copy()).write(path)
        else:
            path.write_bytes((zstandard.compress if data_type == "zstandard" else bytes)(records[rows].tobytes()))
    for root, counts in {"0-0-0-0": {"0-0-0-0": 2, "1-0-1-0": -1}, "1-0-1-0": {"1-0-1-0": 1, "2-0-2-1": 3}}.items():
        text, name = json.dumps(counts).encode(), folder / "ept-hierarchy" / f"{root}.json"
        name.write_bytes(text) if hierarchy == "json" else name.with_suffix(".json.gz").write_bytes(gzip.compress(text))
    axes = zip("XYZ", OFFSET, strict=True)
    schema = [{"name": name, "type": "signed", "size": 4, "scale": 0.01, "offset": offset} for name, offset in axes]
    schema += [{"name": name, "type": "unsigned", "size": 1} for name in ("Classification", "ClassFlags")]
    about = {"version": "1.1.0", "dataType": data_type, "hierarchyType": hierarchy, "points": 6, "schema": schema}
    (folder / "ept.json").write_text(json.dumps(about | changes))
    return folder / "ept.json"


@pytest.mark.parametrize(("data_type", "hierarchy"), [("laszip", "json"), ("binary", "gzip"), ("zstandard", "json")])
def test_every_node_is_read_with_its_classes_flags_and_units(tmp_path, data_type, hierarchy):
    assert ept.index_of(tmp_path) is None
    index = write(tmp_path, data_type, hierarchy, srs={"authority": "EPSG", "horizontal": "2992", "vertical": "5703"})
    assert ept.index_of(tmp_path) == ept.index_of(index) == index
    cloud = ept.read(index)
    np.testing.assert_allclose(cloud.coordinates, XYZ, rtol=0, atol=1e-6)
    assert cloud.classification.tolist() == CODES and cloud.fields["withheld"].tolist() == WITHHELD
    assert ept.stated_frame(cloud).describe() == "x, y in feet; z in metres"


@pytest.mark.parametrize("name", ["ept-data/2-0-2-1.bin", "ept-hierarchy/1-0-1-0.json"])
def test_a_partial_download_is_refused(tmp_path, name):
    index = write(tmp_path, "binary")
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=f"lacks {name}"):
        ept.read(index)


def test_a_short_node_is_refused(tmp_path):
    index, node = write(tmp_path, "binary"), tmp_path / "ept-data/2-0-2-1.bin"
    node.write_bytes(node.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"2-0-2-1\.bin is cut off: .* promises 3 points and it holds 2"):
        ept.read(index)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"points": 7}, "promises 7 points"), ({"version": "2.0.0"}, "version 2.0.0"), ({"dataType": "new"}, "'new'")],
)
def test_an_index_that_does_not_fit_is_refused(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        ept.read(write(tmp_path, **changes))
