from pathlib import Path

import numpy as np
import pytest

from uav_seg.errors import InputError

libe57 = pytest.importorskip("pye57").libe57
from uav_seg.io.formats import e57  # noqa: E402

QUARTER_TURN = {"z": 0.5**0.5, "w": 0.5**0.5, "x": 0.0, "y": 0.0}  # in no usual order
FAR = {"z": 100.0, "x": 500_000.0, "y": 5_000_000.0}
LINE = {"cartesianX": [1.0, 2.0, 3.0], "cartesianY": [0.0, 0.0, 0.0], "cartesianZ": [0.001, 0.5, 1.0]}


def write(path: Path, scans: list[dict], system: str = "") -> Path:
    """A scan has `points`, where a column of whole numbers spans its own values, and may have a `pose`."""
    file = libe57.ImageFile(str(path), "w")
    file.extensionsAdd("", libe57.E57_V1_0_URI)

    def structure(members):
        node = libe57.StructureNode(file)
        for name, value in members.items():
            leaf = libe57.FloatNode(file, value) if isinstance(value, float) else value
            node.set(name, structure(value) if isinstance(value, dict) else leaf)
        return node

    file.root().set("coordinateMetadata", libe57.StringNode(file, system))
    file.root().set("data3D", all_scans := libe57.VectorNode(file, True))
    for scan in scans:
        columns = {name: np.array(values, float) for name, values in scan["points"].items()}
        prototype = {
            name: libe57.IntegerNode(file, 0, 0, max(values)) if isinstance(values[0], int) else 0.0
            for name, values in scan["points"].items()
        }
        points = libe57.CompressedVectorNode(file, structure(prototype), libe57.VectorNode(file, True))
        all_scans.append(structure({**scan, "points": points}))
        buffers = libe57.VectorSourceDestBuffer()
        for name, values in columns.items():
            buffers.append(libe57.SourceDestBuffer(file, name, values, len(values), True, True))
        writer = points.writer(buffers)
        writer.write(len(values))
        writer.close()
    file.close()
    return path


def test_each_scan_is_moved_by_its_pose_and_keeps_its_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(e57, "CHUNK_POINTS", 2)
    scans = [
        {"points": {**LINE, "intensity": [0.25, 0.5, 1.0]}, "pose": {"rotation": QUARTER_TURN, "translation": FAR}},
        {"points": {**LINE, "colorRed": [0, 51, 255]}},
        {"points": {**LINE, "colorRed": [0, 13107, 65535]}, "pose": {"translation": FAR}},
    ]
    cloud = e57.read(write(tmp_path / "a.e57", scans))
    line, far = np.array(list(LINE.values())).T, np.array([500_000, 5_000_000, 100])
    expected = np.vstack([line[:, [1, 0, 2]] + far, line, line + far])
    np.testing.assert_allclose(cloud.coordinates, expected, rtol=0, atol=1e-6)
    assert {name: values.tolist() for name, values in cloud.fields.items()} == {
        "intensity": [0.25, 0.5, 1, 0, 0, 0, 0, 0, 0],
        "red": [0, 0, 0, 0, 13107, 65535, 0, 13107, 65535],
        "scan": [0, 0, 0, 1, 1, 1, 2, 2, 2],
    }


def test_invalid_points_and_bare_directions_have_no_position(tmp_path):
    angles = {"sphericalAzimuth": [np.pi / 2] * 3, "sphericalElevation": [np.pi / 6] * 3}
    scans = [
        {"points": {**LINE, "cartesianInvalidState": [0, 1, 2]}},
        {"points": {"sphericalRange": [2.0] * 3, **angles, "sphericalInvalidState": [2, 1, 0]}},
    ]
    cloud = e57.read(write(tmp_path / "a.e57", scans))
    assert cloud.finite.tolist() == [True, False, False, False, False, True]
    np.testing.assert_allclose(cloud.finite_coordinates, [[1, 0, 0.001], [0, 3**0.5, 1]], atol=1e-12)


def test_a_system_is_used_unless_it_contradicts_the_formats_metres(tmp_path, caplog):
    def frame(system):
        scans = [{"points": LINE, "pose": {"translation": FAR}}]
        return e57.stated_frame(e57.read(write(tmp_path / "a.e57", scans, system)))

    assert frame("EPSG:32633").crs.to_epsg() == 32633 and frame("").crs is None and not caplog.text
    assert frame("site grid").in_metres and "unreadable" in caplog.text
    for in_feet in ("EPSG:2992", "EPSG:32610+6360"):
        with pytest.raises(InputError, match=r"E57 is in metres and .* is not; .* --crs"):
            frame(in_feet)


@pytest.mark.parametrize("damage", [lambda data: data[:-500], lambda data: data[:60] + b"\xff" * 8 + data[68:]])
def test_a_damaged_file_is_refused(tmp_path, damage):
    path = write(tmp_path / "a.e57", [{"points": LINE}])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="is damaged, cut off or not an E57 file"):
        e57.read(path)
    assert path.exists()
