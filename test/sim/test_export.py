from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial import cKDTree

from uav_seg.cli.main import main
from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.sim.world.distances import ShapeIndex
from uav_seg.sim.world.meshes import triangles, true_cloud
from uav_seg.sim.world.shapes import Kind, solids
from uav_seg.sim.worlds import make_world

CENTRE = np.array([5.0, -3.0, 9.0])


@pytest.mark.parametrize(
    ("kind", "b", "options", "volume"),
    [
        (Kind.BOX, (1, 2, 3), {"yaw": 0.7, "tilt": 0.4}, 48),
        (Kind.ROOF, (4, 2, 3), {"yaw": 2.0, "radius": 4}, 48),
        (Kind.ROOF, (4, 2, 3), {"yaw": 2.0}, 32),
        (Kind.SPHEROID, (2, 2, 3), {}, 16 * np.pi),
        (Kind.CONE, (2, 0, 3), {}, 4 * np.pi),
        (Kind.CAPSULE, (8, 1, 21), {"radius": 0.2}, 13 * 0.04 * np.pi),
    ],
)
def test_a_mesh_faces_outward_and_lies_on_its_shape(kind, b, options, volume):
    shape = solids(kind, CENTRE, b, Fine.WALL, **options)
    corners = triangles(shape)
    assert np.linalg.det(corners - CENTRE).sum() / 6 == pytest.approx(volume, rel=0.14)
    assert ShapeIndex(shape).distances(corners.reshape(-1, 3)).max() < 0.03


def test_the_true_cloud_lies_on_the_world_and_leaves_no_long_gap_in_a_wire():
    world = make_world("corridor", 0)
    xyz, labels = true_cloud(world, world.bounds, 1.0)
    assert world.distances(xyz[::50])[0].max() < 0.1
    wires = world.shapes[world.shapes.label == Label.WIRE].within(world.bounds[:, :2])
    assert cKDTree(xyz[labels == Label.WIRE]).query((wires.a + wires.b) / 2)[0].max() < 2.0


def test_the_sdf_names_meshes_that_exist_and_puts_the_drone_at_the_start(tmp_path):
    assert main(["sim", "city", "--seed", "2", "--export-sdf", "--out", str(tmp_path / "a <b> & c")]) == 0
    folder = tmp_path / "a <b> & c" / "city-2"
    root = ElementTree.parse(folder / "world.sdf")
    meshes = {uri.text for uri in root.iter("uri")}
    assert {"ground.stl", "building.stl"} <= meshes
    for name in meshes:
        content = (folder / name).read_bytes()
        assert len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")
    pose = root.findtext("world/model[@name='drone']/pose").split()
    np.testing.assert_allclose(np.array(pose[:3], float), make_world("city", 2).start)


@pytest.mark.parametrize("name", ["world.sdf", "ground.stl"])
def test_an_export_replaces_its_own_files_and_no_others(tmp_path, capsys, name):
    command, mine = ["sim", "city", "--seed", "2", "--export-sdf", "--out", str(tmp_path)], tmp_path / "city-2" / name
    mine.parent.mkdir()
    mine.write_text("mine")
    assert main(command) == 2 and f"{name}: was not written by uav-seg" in capsys.readouterr().err
    assert [path.read_text() for path in mine.parent.iterdir()] == ["mine"]
    mine.unlink()
    assert main(command) == main(command) == 0
