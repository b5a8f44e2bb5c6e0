import pickle
import struct

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import GeoKeyDirectoryVlr, GeoKeyEntryStruct
from pypcd4 import Encoding, PointCloud
from pyproj import CRS, Geod, Transformer

from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.frame import frame_of
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud, write_cloud

SUFFIXES = [".las", ".laz", ".pcd", ".ply", ".npy", ".npz", ".csv", ".xyz"]
US_FOOT = 1200 / 3937


def survey(count=50, seed=0):
    rng = np.random.default_rng(seed)
    fields = {
        "intensity": rng.integers(0, 65536, count, np.uint16),
        "gps_time": rng.uniform(0, 1e9, count),
        "echo_width": rng.random(count, np.float32),
        "classification": rng.integers(0, 256, count, np.uint8),
    }
    return Cloud((rng.uniform(0, 100, (count, 3)) + np.array([500_000, 5_400_000, 0])).round(3), fields)


def las_file(path, coordinates, crs=None, keys=None, point_format=3, scale=0.001):
    header = laspy.LasHeader(version="1.4" if point_format > 5 else "1.2", point_format=point_format)
    header.scales, header.offsets = [scale, scale, 0.001], np.round(coordinates[0])
    if crs:
        header.add_crs(CRS(crs))
    if keys:
        directory = GeoKeyDirectoryVlr()
        directory.geo_keys = [GeoKeyEntryStruct(key, 0, 1, value) for key, value in keys.items()]
        directory.geo_keys_header.number_of_keys = len(keys)
        header.vlrs.append(directory)
    las = laspy.LasData(header)
    las.x, las.y, las.z = np.transpose(coordinates)
    las.write(path)
    return path


@pytest.mark.parametrize("first", SUFFIXES)
@pytest.mark.parametrize("second", SUFFIXES)
def test_points_order_and_fields_survive_any_two_formats(tmp_path, first, second):
    cloud = survey(seed=len(first + second))
    write_cloud(tmp_path / f"a{first}", cloud)
    write_cloud(tmp_path / f"b{second}", read_cloud(tmp_path / f"a{first}"))
    back = read_cloud(tmp_path / f"b{second}")
    assert np.abs(back.xyz - cloud.xyz).max() < 1e-6
    for name, values in cloud.fields.items():
        assert np.array_equal(back.fields[name].astype(values.dtype), values), name


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("points", [[[1, 2, 3]], [[1, 2, 3]] * 30, [[0, 0, 0], [1.234, 1, 1], [5e6, 0, 0]]])
def test_one_point_identical_points_and_a_far_stray(tmp_path, suffix, points):
    write_cloud(tmp_path / f"a{suffix}", Cloud(np.array(points, float)))
    assert np.abs(read_cloud(tmp_path / f"a{suffix}").xyz - points).max() < 1e-3


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_points_with_no_return_keep_their_place_except_in_las(tmp_path, suffix):
    write_cloud(tmp_path / f"a{suffix}", Cloud(np.array([[1, 2, 3], [np.nan] * 3, [np.inf, 0, 0], [4, 5, 6]])))
    expected = [True, True] if suffix.startswith(".la") else [True, False, False, True]
    assert read_cloud(tmp_path / f"a{suffix}").finite.tolist() == expected


@pytest.mark.parametrize("suffix", [".laz", ".pcd", ".ply", ".npz", ".csv", ".xyz"])
@pytest.mark.parametrize(("code", "corner"), [("EPSG:2994", (636000, 849000, 400)), ("EPSG:4326", (10, 60, 5))])
def test_units_survive_every_format_that_can_record_them(tmp_path, suffix, code, corner):
    coordinates = np.array(corner) + np.array([[0, 0, 0], [0.001, 0.002, 3]])
    cloud = Cloud(coordinates, frame=frame_of(CRS(code), coordinates))
    write_cloud(tmp_path / f"a{suffix}", cloud)
    back = read_cloud(tmp_path / f"a{suffix}")
    assert np.abs(back.xyz - cloud.xyz).max() < 1e-3
    assert np.abs(back.coordinates - coordinates).max() < 1e-6
    assert suffix in (".csv", ".xyz") or back.frame.crs == CRS(code)


@pytest.mark.parametrize(
    ("options", "metres"),
    [
        ({"crs": "EPSG:2994"}, [0.3048] * 3),
        ({"crs": "EPSG:2991+6360", "point_format": 6}, [1, 1, US_FOOT]),
        ({"keys": {1024: 1, 3072: 2994, 4099: 9001}}, [0.3048, 0.3048, 1]),
        ({"keys": {1024: 1, 3072: 2991, 4096: 6360}}, [1, 1, US_FOOT]),
        ({"keys": {1024: 1, 3072: 2991, 3076: 9002}}, [0.3048] * 3),
        ({"keys": {1024: 1, 2048: 4269, 3072: 32767, 3076: 9003}}, [US_FOOT] * 3),
    ],
)
def test_las_units(tmp_path, options, metres):
    coordinates = np.array([[636000.0, 249000, 400], [636100, 249100, 500]])
    cloud = read_cloud(las_file(tmp_path / "a.las", coordinates, **options))
    assert (cloud.xyz[1] - cloud.xyz[0]) / 100 == pytest.approx(metres)


@pytest.mark.parametrize(("code", "scale"), [("EPSG:4326", 1e-8), ("EPSG:3857", 0.001)])
def test_degrees_and_web_mercator_are_worked_in_true_metres(tmp_path, code, scale):
    longitude, latitude = [10.0, 10.01], [60.0, 60.004]
    x, y = Transformer.from_crs(4326, code, always_xy=True).transform(longitude, latitude)
    cloud = read_cloud(las_file(tmp_path / "a.las", np.column_stack([x, y, [0, 0]]), code, scale=scale))
    true = Geod(ellps="WGS84").line_length(longitude, latitude)
    assert np.linalg.norm(cloud.xyz[1] - cloud.xyz[0]) == pytest.approx(true, abs=0.005)
    assert np.abs(cloud.frame.from_metres(cloud.xyz) - cloud.coordinates).max() < scale
    box = cloud.frame.from_metres(cloud.frame.box_to_metres(cloud.coordinates))
    assert (box[0] >= cloud.coordinates[0] - scale).all() and (box[1] <= cloud.coordinates[1] + scale).all()


def test_earth_centred_coordinates_are_refused(tmp_path):
    with pytest.raises(InputError, match="z is not up"):
        read_cloud(las_file(tmp_path / "a.las", np.array([[4.2e6, 0.17e6, 4.78e6]]), "EPSG:4978", point_format=6))


def test_degrees_with_no_coordinate_system_need_one(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).uniform((10, 60, 0), (10.002, 60.001, 30), (500, 3)))
    with pytest.raises(InputError, match="look like degrees"):
        read_cloud(tmp_path / "a.npy")
    assert np.ptp(read_cloud(tmp_path / "a.npy", "EPSG:4326").xyz, axis=0) == pytest.approx([111, 111, 30], abs=2)


@pytest.mark.parametrize(("code", "point_format"), [(16, 3), (64, 7)])
def test_an_old_point_format_is_raised_only_for_a_class_it_cannot_hold(tmp_path, code, point_format):
    cloud = read_cloud(las_file(tmp_path / "a.las", survey(3).coordinates, "EPSG:32632"))
    write_cloud(tmp_path / "b.las", cloud.with_classification([2, code, 2]))
    las = laspy.read(tmp_path / "b.las")
    assert (las.point_format.id, list(las.classification)) == (point_format, [2, code, 2])
    assert las.header.parse_crs().to_epsg() == 32632


def test_las_header_text_that_is_not_ascii_is_kept(tmp_path):
    path = las_file(tmp_path / "a.las", survey(3).coordinates)
    path.write_bytes(path.read_bytes().replace(b"OTHER", "Höhen".encode("cp1252")))
    write_cloud(tmp_path / "b.laz", read_cloud(path))
    assert "Höhen".encode("cp1252") in (tmp_path / "b.laz").read_bytes()


def test_a_huge_no_data_value_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.float32([[0, 0, 0], [0, 0, -3.4e38]]))
    with pytest.raises(InputError, match="no data must be NaN"):
        read_cloud(tmp_path / "a.npy")


PCD = "FIELDS x y z _ rgb n\nSIZE 8 8 8 1 4 4\nTYPE F F F U U F\nCOUNT 1 1 1 3 1 2\n"
PCD += "WIDTH 1\nHEIGHT 2\nPOINTS 2\nDATA {}\n"


@pytest.mark.parametrize("encoding", ["ascii", "binary"])
def test_pcd_with_padding_colour_and_a_vector(tmp_path, encoding):
    rows = [(5e5 + 0.001, 2, 3, 0, 0, 0, 0x102030, 0.5, 1), (4, 5, 6, 0, 0, 0, 0xFF0000, 2, 3)]
    packed = b"".join(struct.pack("<3d3BI2f", *row) for row in rows)
    text = "".join("\t".join(map(str, row)) + " \r\n" for row in rows).encode()
    (tmp_path / "a.pcd").write_bytes(PCD.format(encoding).encode() + (text if encoding == "ascii" else packed))
    cloud = read_cloud(tmp_path / "a.pcd")
    assert cloud.xyz[0, 0] == 5e5 + 0.001
    expected = {"red": [16, 255], "green": [32, 0], "blue": [48, 0], "n": [[0.5, 1], [2, 3]]}
    assert {name: values.tolist() for name, values in cloud.fields.items()} == expected
    write_cloud(tmp_path / "b.pcd", cloud)
    back = PointCloud.from_path(tmp_path / "b.pcd")
    assert (back.metadata.height, back.pc_data["rgb"].tolist()) == (2, [0x102030, 0xFF0000])


def test_compressed_pcd(tmp_path):
    points = np.repeat(survey(5).coordinates, 40, axis=0)
    PointCloud.from_points(points, ["x", "y", "z"], [np.float64] * 3).save(
        tmp_path / "a.pcd", Encoding.BINARY_COMPRESSED
    )
    assert np.array_equal(read_cloud(tmp_path / "a.pcd").xyz, points)


@pytest.mark.parametrize(
    ("encoding", "body"),
    [("ascii", b"1 2 3.5 9\n3 0 0 0\n"), ("binary_big_endian", struct.pack(">3fBB3i", 1, 2, 3.5, 9, 3, 0, 0, 0))],
)
def test_ply_from_other_writers(tmp_path, encoding, body):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex 1\nproperty float x\nproperty float32 y\nproperty float z\n"
        "property uint8 scalar_Classification\nelement face 1\nproperty list uchar int vertex_indices\nend_header\n"
    )
    (tmp_path / "a.ply").write_bytes(header.encode() + body)
    cloud = read_cloud(tmp_path / "a.ply")
    assert (cloud.xyz.tolist(), cloud.classification.tolist()) == ([[1, 2, 3.5]], [9])


def test_a_voxel_map_keeps_its_size_and_other_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", xyz=np.eye(3), voxel=0.1, name="office")
    write_cloud(tmp_path / "b.npz", read_cloud(tmp_path / "a.npz"))
    assert read_cloud(tmp_path / "b.npz").point_size_m == 0.1
    assert np.load(tmp_path / "b.npz")["name"] == "office"


def test_a_plain_array_gains_a_column(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((2, 4), np.float32))
    write_cloud(tmp_path / "b.npy", read_cloud(tmp_path / "a.npy").with_classification([2, 14]))
    assert np.load(tmp_path / "b.npy").tolist() == [[1, 1, 1, 1, 2], [1, 1, 1, 1, 14]]


def test_pickles_are_never_loaded(tmp_path):
    (tmp_path / "a.npy").write_bytes(pickle.dumps(np.eye(3)))
    np.savez(tmp_path / "b.npz", xyz=np.eye(3).astype(object))
    for name in ("a.npy", "b.npz"):
        with pytest.raises(InputError, match="pickle"):
            read_cloud(tmp_path / name)


@pytest.mark.parametrize("suffix", SUFFIXES[:6])
def test_empty_cut_off_and_mislabelled_files_are_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_cloud(path, survey(500))
    whole = path.read_bytes()
    for content in (b"", whole[:20], whole[: len(whole) // 2], whole[:-100], b"1,2,3\n" * 100):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"a{suffix}: "):
            read_cloud(path)


@pytest.mark.parametrize(
    ("suffix", "true", "false"),
    [(".ply", b"vertex 50", b"vertex 20"), (".pcd", b"POINTS 50", b"POINTS 20"), (".npy", b"(50,)", b"(20,)")],
)
def test_points_past_the_count_in_the_header_are_not_dropped_in_silence(tmp_path, suffix, true, false):
    write_cloud(path := tmp_path / f"a{suffix}", survey(50))
    whole = path.read_bytes()
    path.write_bytes(whole + bytes(4096))  # as PCL pads
    assert len(read_cloud(path)) == 50
    path.write_bytes(whole.replace(true, false))
    with pytest.raises(InputError, match="more than the 20 points"):
        read_cloud(path)


@pytest.mark.parametrize("suffix", [".csv", ".npy"])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch, suffix):
    write_cloud(tmp_path / f"a{suffix}", survey())
    monkeypatch.setattr("uav_seg.io.formats.limits.MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="the limit is"):
        read_cloud(tmp_path / f"a{suffix}")


def test_a_pts_file_must_hold_the_points_that_it_counts(tmp_path):
    (tmp_path / "a.pts").write_text("3\r\n1 2 3 9\r\n4 5 6 9\r\n")
    with pytest.raises(InputError, match="promises 3 points and it holds 2"):
        read_cloud(tmp_path / "a.pts")


def test_ply_points_under_another_name_and_after_another_element(tmp_path):
    header = "ply\nformat ascii 1.0\nelement camera 1\nproperty float focal\nelement testing 2\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    (tmp_path / "a.ply").write_text(header + "end_header\n35\n1 2 3\n\n4 5 6\n")
    assert read_cloud(tmp_path / "a.ply").xyz.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_ply_sensor_with_a_position_is_not_taken_for_the_points(tmp_path):
    axes = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat ascii 1.0\nelement sensor 1\n{axes}element vertex 2\n{axes}end_header\n"
    (tmp_path / "a.ply").write_text(header + "0 0 9\n1 2 3\n4 5 6\n")
    assert read_cloud(tmp_path / "a.ply").xyz.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_metres_that_are_called_degrees_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).uniform(0, 60, (50, 3)))
    with pytest.raises(InputError, match="not a survey's degrees"):
        read_cloud(tmp_path / "a.npy", "EPSG:4326")


def test_a_system_of_heights_alone_is_refused(tmp_path):
    write_cloud(tmp_path / "a.ply", survey())
    with pytest.raises(InputError, match="heights alone"):
        read_cloud(tmp_path / "a.ply", "EPSG:6360")


@pytest.mark.parametrize(
    ("name", "extent_m"),
    [
        ("formats/feet_autzen.laz", [358.9, 171.5, 34.8]),
        ("formats/mixedunits_bmx.las", [34.1, 41.9, 3.5]),
        ("formats/degrees_autzen.las", [999.2, 1387.7, 54.8]),
        ("formats/copc_lonestar.copc.laz", [32.4, 40.8, 15.7]),
        ("formats/extrabytes.las", [3362.7, 4635.7, 179.8]),
        ("formats/pdrf8_scattered.laz", [1000.0, 757.2, 254.3]),
    ],
)
def test_real_las_files_change_only_in_their_classes(data, tmp_path, name, extent_m):
    cloud = read_cloud(data / name)
    assert np.ptp(cloud.xyz, axis=0) == pytest.approx(extent_m, abs=0.1)
    write_cloud(tmp_path / "a.las", cloud.with_classification(np.full(len(cloud), 14)))
    before, after = laspy.read(data / name), laspy.read(tmp_path / "a.las")
    before.classification[:] = 14
    assert before.points.array.tobytes() == after.points.array.tobytes()
    assert before.header.parse_crs() == after.header.parse_crs()
