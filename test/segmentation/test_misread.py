"""Clouds in another unit than they are taken for, or with z not up."""

import json
import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import uav_seg
from uav_seg import api
from uav_seg.api.arguments import load_cloud
from uav_seg.cli.main import main
from uav_seg.cloud.cloud import Cloud
from uav_seg.cloud.shapes import plumb
from uav_seg.errors import InputError
from uav_seg.io.clouds import cloud_from_array, read_cloud, write_cloud
from uav_seg.segmentation.survey import open_survey
from uav_seg.training.data.class_maps import read_class_map
from uav_seg.training.data.labelled_files import read_labelled

UTM = np.array([500_000, 5_000_000, 100])


def advice(source, cause):
    """The first value for --crs that the refusal names."""
    with pytest.raises(InputError, match=cause) as refusal:
        api.segment(source)
    return re.search(r"--crs (\w+=[^ ;]*[^ ;,])", str(refusal.value))[1]


@pytest.fixture(scope="module")
def control(line_site):
    return api.segment(line_site()[0])


@pytest.mark.parametrize(
    ("unit_m", "crs", "cause", "way"),
    [
        (0.3048, None, "looks like feet", "units=ft"),
        (0.01, None, "looks like centimetres", "units=cm"),
        (0.001, None, "looks like millimetres", "units=mm"),
        ((1, 1, 0.3048), "EPSG:32633", "heights look like feet", "heights=ft"),
    ],
)
@pytest.mark.parametrize("out", ["out.laz", "out.ply"])
def test_a_wrong_unit_is_named_and_settled_once(tmp_path, line_site, save_las, control, unit_m, crs, cause, way, out):
    source = save_las(tmp_path / "a.laz", (line_site()[0] + UTM) / unit_m, crs)
    assert advice(source, cause) == way
    done = api.segment_survey(source, tmp_path / out, crs=way)
    back = load_cloud(tmp_path / out, None)
    assert np.array_equal(back.coordinates, read_cloud(source).coordinates)
    assert np.abs(back.xyz - UTM - line_site()[0]).max() < 0.001
    assert (back.classification == control.cloud.classification).mean() > 0.99
    assert (done.sizes.tallest_tower_m, done.sizes.tallest_tree_m) == pytest.approx((13, 14), abs=0.6)
    assert back.frame.is_on_earth == bool(crs)


@pytest.mark.parametrize("angles", [(0, 0, -90), (70, 0, 90), (20, 0, 180), (0, 25, 0), (50, -18, 10), (0, 0, 35)])
def test_a_tilt_is_named_and_levelled_for_the_work_only(tmp_path, line_site, control, angles):
    turn = Rotation.from_euler("zyx", angles, degrees=True)
    write_cloud(source := tmp_path / "a.pcd", Cloud(xyz := turn.apply(line_site()[0])))
    way = advice(source, "z is not up")
    assert np.dot(read_cloud(source, way).frame.up, turn.apply((0, 0, 1))) > np.cos(np.radians(2))
    done = api.segment_survey(source, tmp_path / "out.pcd", crs=way)
    back = read_cloud(tmp_path / "out.pcd")
    assert np.array_equal(back.coordinates, xyz)
    assert (back.classification == control.cloud.classification).mean() > 0.97
    assert done.sizes.tallest_tree_m == pytest.approx(14, abs=0.6)


def test_a_plan_in_a_levelled_cloud_is_in_the_files_axes(line_site):
    xyz = line_site()[0][:, [0, 2, 1]] * (1, 1, -1)
    bounds = {"planner": {"bounds": (30, 0, -24, 80, 30, 24)}}
    positions = api.plan(xyz, (55, 12, 9), (55, 12, -9), crs="up=y", config=bounds).positions
    assert positions[[0, -1]] == pytest.approx(np.array([(55, 12, 9), (55, 12, -9)]))
    wires = xyz[line_site()[1] == 14]
    assert np.linalg.norm(positions[:, None] - wires, axis=2).min() >= 5


def test_bounds_in_a_tilted_cloud_stay_inside_the_given_box():
    frame = cloud_from_array(np.eye(3), "up=0.4,0.1,0.9").frame
    box = frame.box_to_metres([(0, -20, -30), (200, 20, 10)])
    corners = frame.from_metres(np.stack(np.meshgrid(*box.T), axis=-1).reshape(-1, 3))
    assert (box[1] > box[0]).all()
    assert (np.abs(corners - (100, 0, -10)) / (100, 20, 20)).max() == pytest.approx(1)


@pytest.mark.parametrize("slope", [0.3, 0.5, 0.8])
def test_a_hill_is_no_tilt(line_site, slope):
    assert load_cloud(line_site(slope=slope)[0], None).frame.levelling is None


def test_a_smooth_hillside_that_could_be_a_tilt_gets_a_warning(line_site, caplog):
    xyz, codes = line_site(slope=0.5)
    assert load_cloud(xyz[codes != 15], None).frame.levelling is None
    assert "z may not be up: its ground leans by 27 degrees" in caplog.text


def test_scan_lines_up_a_steep_slope_are_not_poles(caplog):
    x, y = np.mgrid[0:100:0.3, 0:100:5.0].reshape(2, -1)
    assert load_cloud(np.column_stack([x, y, 1.4 * x]), None).frame.levelling is None and not caplog.text


def test_giant_trees_get_a_warning(line_site, caplog):
    xyz, codes = line_site()
    assert load_cloud(xyz[codes < 14] * 6, None).frame.in_metres
    assert re.search(r"may be in feet.*trees would be [78]\d m tall.*units=m", caplog.text)


def test_a_line_on_tall_towers_gets_a_warning(line_site, caplog):
    xyz, codes = line_site()
    assert load_cloud(xyz[codes != 5] * 4, None).frame.in_metres
    assert re.search(r"may be in feet.*wires would hang 4\d m up", caplog.text)


def test_pairs_are_counted_by_direction_as_brute_force_does():
    points = np.random.default_rng(0).uniform(0, 5, (400, 3))
    steps = (points[:, None] - points).reshape(-1, 3)
    lengths = np.linalg.norm(steps, axis=1)
    rises = np.abs(steps[:, 2])[(lengths > 1.25) & (lengths < 3.5)] / lengths[(lengths > 1.25) & (lengths < 3.5)]
    counts = plumb._count_pairs(points, points[np.argsort(points[:, 0])], 1.25, 3.5)
    from_middle = np.hypot(*np.indices(counts.shape) + 0.5 - plumb.SIDE / 2) * plumb.BIN
    assert counts.sum() == len(rises)
    assert counts[from_middle < 1].sum() == pytest.approx((rises > 0.5).sum(), rel=0.02)  # both are 60 degrees


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("count", [1, 9, 300, 20_000])
@pytest.mark.parametrize(
    "sides", [(0, 0, 0), (500, 0, 0), (0, 0, 500), (90, 90, 0), (90, 0, 90), (60, 60, 60), (1e11, 1e11, 1)]
)
def test_bare_lines_planes_and_boxes_pass(sides, count):
    xyz = np.random.default_rng(0).uniform(0, sides, (count, 3))
    for points in (xyz, xyz.round(), np.vstack([xyz, (np.nan, 0, np.inf)])):
        assert load_cloud(points, None).frame.in_metres


def test_what_the_user_states_is_not_doubted(line_site):
    xyz = line_site()[0]
    assert np.array_equal(load_cloud(xyz / 0.3048, "units=m").xyz, xyz / 0.3048)
    assert np.array_equal(load_cloud(xyz[:, ::-1], "up=z").xyz, xyz[:, ::-1])


@pytest.mark.parametrize(
    ("crs", "cause"),
    [
        ("units=yards", "must be one of m, ft"),
        ("up=0,0,0", "must be an axis"),
        ("up=nan,1", "must be an axis"),
        ("EPSG:32633 up=y", "z is up in a system on the Earth"),
        ("EPSG:32633 units=ft", "is not in feet"),
        ("unit=ft", "not a coordinate system"),
    ],
)
def test_bad_terms_are_refused(crs, cause):
    with pytest.raises(InputError, match=cause):
        cloud_from_array(np.eye(3) + UTM, crs)


def test_the_summary_gives_the_unit_and_the_tallest_tower_and_tree(tmp_path, line_site, save_las, capsys):
    xyz, codes = line_site()
    source = save_las(tmp_path / "a.laz", xyz / 0.3048, "EPSG:2994", classification=codes)
    assert not main(["segment", str(source), str(tmp_path / "out.laz")])
    assert re.search(r"Read as feet; tallest tower 1[23]\.\d m; tallest tree 1[34]\.\d m", capsys.readouterr().out)
    assert not main(["segment", str(source), str(tmp_path / "out.laz"), "--json"])
    assert json.loads(capsys.readouterr().out)["tallest_tower_m"] == pytest.approx(13, abs=0.6)
    for model in ("auto", None):
        with open_survey(source, model=model) as survey:
            sizes = survey.sizes()
        assert (sizes.tallest_tower_m, sizes.tallest_tree_m) == pytest.approx((13, 14), abs=0.6)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("cases/feet_no_crs.laz", "looks like feet.*units=ft"),
        ("cases/utm_heights_in_feet.laz", "heights look like feet.*heights=ft"),
        ("cases/y_up.pcd", "z is not up.*up=y"),
        ("cases/tilted_25.pcd", "z is not up.* 2[456] degrees"),
        ("data/scans/livox_tower_tilted.pcd", "z is not up.* 2[345] degrees"),
    ],
)
def test_every_command_refuses_the_misread_files(data, tmp_path, name, cause):
    source, out = data.parent / name, tmp_path / "out"
    for run in (
        lambda: api.segment_survey(source, out / "a.laz"),
        lambda: api.plan(read_cloud(source), (0, 0, 0), (1, 1, 1), out / "a.csv"),
        lambda: uav_seg.inspect(source, out),
        lambda: uav_seg.route(source, (0, 0), out),
    ):
        with pytest.raises(InputError, match=cause):
            run()
    assert not out.exists()


@pytest.mark.parametrize(
    ("name", "crs"),
    [
        ("crs_in_liblas_and_4224.laz", None),
        ("laz_item_version_4.laz", None),
        ("feet_no_crs.laz", "units=us-ft"),
        ("utm_heights_in_feet.laz", "heights=ft"),
        ("y_up.pcd", "up=y"),
        ("tilted_25.pcd", "up=0.413,-0.019,0.91"),
    ],
)
def test_the_cases_come_out_as_their_control(data, tmp_path, name, crs):
    want = api.segment(data.parent / "cases/control.laz").cloud.classification
    api.segment_survey(data.parent / "cases" / name, tmp_path / name, crs=crs)
    assert (read_cloud(tmp_path / name).classification == want).mean() > 0.98


@pytest.mark.parametrize(
    "pattern",
    ["train/*cliff*", "train/*house*", "no_lines/*", "test/cn_towers/*0[137].laz", "scans/*.laz", "sensors/*.p[cl]*"],
)
def test_real_cliffs_forests_towers_and_rooms_pass_in_a_frame_of_their_own(data, pattern):
    files = list(data.glob(pattern))
    assert files
    for cloud in map(read_cloud, files):
        assert load_cloud(cloud.xyz - np.median(cloud.xyz[cloud.finite], axis=0), None).frame.up is None


def test_a_plan_prints_the_sizes_and_its_velocities_follow_the_files_axes(tmp_path, line_site, capsys):
    write_cloud(source := tmp_path / "a.pcd", Cloud(line_site()[0][:, [0, 2, 1]] * (1, 1, -1)))
    ends = ["--start", "55", "12", "9", "--goal", "55", "12", "-9", "--picture", "none"]
    assert not main(["plan", str(source), *ends, "--crs", "up=y", "--out", str(tmp_path / "a.csv")])
    assert re.search(r"levelled by 90 degrees; tallest tower 1[23]\.\d m; tallest tree 1[34]", capsys.readouterr().out)
    rows = np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)
    assert np.gradient(rows[:, 1:4], rows[:, 0], axis=0) == pytest.approx(rows[:, 4:7], abs=0.05)
    with pytest.raises(InputError, match="no take-off point where z is not up"):
        uav_seg.route(source, (55, 0), crs="up=y", autopilots="live")


def test_evaluate_warns_of_feet_and_leaves_withheld_points_out(tmp_path, line_site, save_las, caplog):
    xyz, codes = line_site()
    source = save_las(tmp_path / "a.laz", xyz / 0.3048, classification=codes, withheld=np.arange(len(xyz)) < 1000)
    assert not main(["evaluate", str(source)])
    assert re.search("looks like feet.*read as it is", caplog.text)
    assert len(read_labelled(source, read_class_map("las")).xyz) == len(xyz) - 1000
