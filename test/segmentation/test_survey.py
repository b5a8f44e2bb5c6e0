"""Files and folders, streamed. Parts and tiles are made small, so that a small survey has many."""

import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import laspy
import numpy as np
import pytest
from pyproj import CRS

from uav_seg import api
from uav_seg.cloud.classes import Label
from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.las_codes import LABEL_OF_CODE
from uav_seg.errors import InputError
from uav_seg.io import parts
from uav_seg.io.clouds import read_cloud
from uav_seg.models.compiled_lite import CompiledLite
from uav_seg.segmentation import tile_jobs
from uav_seg.segmentation.segmenter import Segmentation, Segmenter, load_segmenter
from uav_seg.segmentation.survey import open_survey

CORNER = np.array([155_000, 463_000, 0])


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(parts, "PART_POINTS", 7000)
    monkeypatch.setattr(CompiledLite, "tile_voxels", 15_000)
    monkeypatch.setattr(tile_jobs, "MOST_UNMERGED", 5000)


@pytest.fixture(scope="module")
def site():
    """Sloping ground, a roof across its middle, three wires and a tree, sorted along x."""
    rng = np.random.default_rng(0)
    ground = rng.uniform((0, 0, 0), (200, 30, 0.05), (30_000, 3))
    ground[:, 2] += 7 * ((abs(ground[:, 0] - 100) < 8) & (abs(ground[:, 1] - 8) < 6))
    x = np.arange(0, 200, 0.25)
    wires = [np.column_stack([x, 0 * x + y, 17 + ((x - 100) / 50) ** 2]) for y in (18, 22, 26)]
    xyz = np.vstack([ground, *wires, rng.normal((40, 8, 6), 1.5, (1500, 3))])
    xyz[:, 2] += 0.02 * xyz[:, 0]
    return (xyz[np.argsort(xyz[:, 0])] + CORNER).round(2) + 0.005  # on no cell's face


def write_las(path, xyz, crs="EPSG:28992", point_format=3, scale=0.005):
    header = laspy.LasHeader(version="1.4" if point_format > 5 else "1.2", point_format=point_format)
    header.offsets, header.scales = np.median(xyz, axis=0).round() if len(xyz) else [0] * 3, [scale] * 3
    header.add_extra_dim(laspy.ExtraBytesParams("number", np.uint32))
    if crs:
        header.add_crs(CRS(crs))
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    las.number, las.synthetic, las.gps_time = np.arange(len(xyz)), np.arange(len(xyz)) % 2, xyz[:, 0] / 7
    path.parent.mkdir(exist_ok=True)
    las.write(path)
    return path


def codes(*paths):
    return np.concatenate([laspy.read(path).classification for path in paths])


@pytest.fixture(scope="module")
def untiled(site):
    return Segmenter(load_segmenter(device="cpu").network, tile_voxels=10**7).segment(site).labels


@pytest.mark.parametrize("point_format", [3, 6])
def test_only_the_classification_changes(site, untiled, tmp_path, point_format):
    source = write_las(tmp_path / "in.laz", site, point_format=point_format)
    summary = api.segment_survey(source, tmp_path / "out.laz")
    before, after = laspy.read(source), laspy.read(tmp_path / "out.laz")
    for name in set(before.point_format.dimension_names) - {"classification"}:
        assert np.array_equal(before[name], after[name]), name
    assert (after.header.parse_crs().to_epsg(), after.point_format.id) == (28992, point_format)
    labels = LABEL_OF_CODE[after.classification]
    assert (labels == untiled).mean() > 0.998
    assert summary.counts["wire"] == (labels == Label.WIRE).sum() > 2000
    assert summary.points == sum(summary.counts.values()) == len(site)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.laz", "out.laz"]
    assert np.array_equal(api.segment(source).cloud.classification, after.classification)


def test_point_order_files_units_and_a_far_stray_change_nothing(site, untiled, tmp_path):
    order = np.random.default_rng(0).permutation(len(site))
    write_las(tmp_path / "shuffled.las", np.vstack([site[order], site[0] + (5e6, 0, 0)]))
    api.segment_survey(tmp_path / "shuffled.las", tmp_path / "out.las")
    found = LABEL_OF_CODE[codes(tmp_path / "out.las")]
    assert len(found) == len(site) + 1
    assert (found[:-1] == untiled[order]).mean() > 0.998

    middle = np.searchsorted(site[:, 0], CORNER[0] + 100)  # through the roof
    for name, xyz in (("a.laz", site[:middle]), ("b.LAS", site[middle:]), ("c.laz", site[:0])):
        write_las(tmp_path / "feet" / name, xyz / 0.3048, None, scale=0.001)
    (tmp_path / "feet" / "readme.txt").write_text("Flown in May")
    api.segment_survey(tmp_path / "feet", tmp_path / "labelled", crs="EPSG:2994")
    written = sorted((tmp_path / "labelled").iterdir())
    assert [path.name for path in written] == ["a.laz", "b.LAS", "c.laz"]
    assert (LABEL_OF_CODE[codes(*written)] == untiled).mean() > 0.998


@pytest.mark.parametrize(("stated", "point_format"), [(None, 3), ("EPSG:32610", 3), ("EPSG:32610", 6)])
@pytest.mark.parametrize("label", [api.segment, api.segment_survey])
def test_the_output_names_the_system_that_was_given(site, tmp_path, stated, point_format, label):
    source = write_las(tmp_path / "in.las", site[:100], stated, point_format)
    label(source, tmp_path / "out.laz", crs="EPSG:2994+5703")
    frame = read_cloud(tmp_path / "out.laz").frame
    assert (frame.crs, frame.metres_per_unit) == (CRS("EPSG:2994+5703"), (0.3048, 0.3048, 1.0))


def test_a_flat_system_does_not_change_the_unit_of_heights(site, tmp_path):
    source = write_las(tmp_path / "in.las", site[:100], "EPSG:2991+6360", 6)
    with pytest.raises(InputError, match="z in US survey feet, so --crs needs a height system too"):
        api.segment_survey(source, tmp_path / "out.laz", crs="EPSG:2991")


def test_vegetation_is_coded_by_height_and_fine_classes_are_written(tmp_path, monkeypatch):
    def by_rule(self, tiles, own):
        x, _, z = np.vstack([tile.centres for tile in tiles]).T
        height = z - 0.1 * x
        labels = np.select([height < 0.05, height < 15], [Label.GROUND, Label.VEGETATION], Label.WIRE)
        return Segmentation(labels, np.ones(len(x)), np.where(labels == Label.WIRE, Fine.SHIELD_WIRE, 0))

    monkeypatch.setattr(Segmenter, "label_tiles", by_rule)
    monkeypatch.setattr(tile_jobs.segmenter_of(tile_jobs.Model.of("auto", "cpu", "cpu")), "has_fine", True)
    x, y = np.indices((20, 20)).reshape(2, -1) + 0.9
    plants = [(4.2, 5.2, 0.42 + height) for height in (0.3, 1.0, 9.0, 20.0)]
    source = write_las(tmp_path / "in.las", np.vstack([np.column_stack([x, y, 0.1 * x]), plants]) / 0.3048, "EPSG:2994")
    for out in (tmp_path / "out.laz", tmp_path / "out.ply", tmp_path / "again.las"):
        summary = api.segment_survey(tmp_path / "out.laz" if out.stem == "again" else source, out, device="cpu")
        cloud = read_cloud(out)
        assert cloud.classification[-5:].tolist() == [2, 3, 4, 5, 13]
        assert cloud.fields["fine_class"][-2:].tolist() == [0, Fine.SHIELD_WIRE]
        assert np.array_equal(cloud.fields["number"], np.arange(404))
        assert summary.fine_counts == {"shield_wire": 1}
    api.segment(source, tmp_path / "held.las", device="cpu")
    assert laspy.read(tmp_path / "held.las").fine_class[-1] == Fine.SHIELD_WIRE


class Counting(ThreadPoolExecutor):
    jobs = 0

    def submit(self, *arguments):
        self.jobs += 1
        return super().submit(*arguments)


@pytest.mark.parametrize("stage", ["Labelling", "Writing"])
def test_a_stopped_job_goes_on_and_a_changed_input_starts_afresh(site, tmp_path, monkeypatch, caplog, stage):
    def stop(done, total, now):
        if now == stage:
            raise KeyboardInterrupt

    def jobs_of(name):
        with Counting(1) as executor:
            api.segment_survey(source, tmp_path / name, executor=executor)
        return executor.jobs

    monkeypatch.setattr(CompiledLite, "tile_voxels", 9000)
    source = write_las(tmp_path / "in.laz", site)
    whole = jobs_of("whole.laz")
    with pytest.raises(KeyboardInterrupt):
        api.segment_survey(source, tmp_path / "out.laz", progress=stop)
    assert not (tmp_path / "out.laz").exists()
    with caplog.at_level(logging.WARNING):
        assert jobs_of("out.laz") == (whole - 1 if stage == "Labelling" else 0)
    assert whole >= 2
    assert "going on from the stopped job" in caplog.text
    assert (tmp_path / "out.laz").read_bytes() == (tmp_path / "whole.laz").read_bytes()
    assert len(list(tmp_path.iterdir())) == 3

    with pytest.raises(KeyboardInterrupt):
        api.segment_survey(source, tmp_path / "out.laz", progress=stop)
    write_las(source, site[:100])
    assert (jobs_of("out.laz"), len(codes(tmp_path / "out.laz"))) == (1, 100)


def test_a_long_file_that_was_read_is_kept_before_any_tile_is_labelled(site, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(tile_jobs, "label_job", stop)
    with pytest.raises(KeyboardInterrupt):
        api.segment_survey(write_las(tmp_path / "in.las", site[:8000]), tmp_path / "out.las")
    assert (tmp_path / ".uav-seg-work-out.las" / "0.json").exists()


def test_an_input_that_changes_during_the_job_is_refused(site, tmp_path):
    def change(done, total, stage):
        if stage == "Labelling":
            write_las(source, site[1000:1200], point_format=6)

    source = write_las(tmp_path / "in.laz", site[:100], point_format=6)
    with pytest.raises(InputError, match=r"in\.laz: was changed"):
        api.segment_survey(source, tmp_path / "out.laz", progress=change)
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("xyz", [[(1, 2, 3)], [(1, 2, 3)] * 500, [(1, 2, 3), (1, 2, 5e6), (-5e6, 2, 3)]])
def test_one_point_identical_points_and_strays_are_labelled(tmp_path, xyz):
    source = write_las(tmp_path / "in.laz", np.array(xyz, float), point_format=6)
    assert api.segment_survey(source, tmp_path / "out.laz").points == len(xyz)
    assert codes(tmp_path / "out.laz").all()
    assert np.allclose(laspy.read(tmp_path / "out.laz").xyz, xyz)


def test_cells_too_far_out_for_32_bits_are_kept_apart(site):
    near = site[:3000] - CORNER
    labels = api.segment(np.vstack([near, near + np.array([2**31, 0, 0])])).labels
    assert (labels[3000:] == labels[:3000]).mean() > 0.99


def test_a_files_own_labels_can_be_trusted(site, tmp_path):
    las = laspy.read(write_las(tmp_path / "in.las", site))
    with pytest.raises(InputError, match="no labels to trust"), open_survey(tmp_path / "in.las", model=None):
        pass
    las.classification = np.resize([2, 9, 4, 13, 15, 7], len(site))
    las.write(tmp_path / "in.las")
    with open_survey(tmp_path / "in.las", model=None) as survey:
        chunks = list(survey.chunks())
    assert np.abs(np.vstack([chunk.xyz for chunk in chunks]) - site).max() < 1e-6
    assert chunks[0].labels[:6].tolist() == [2, 2, Label.VEGETATION, Label.WIRE, Label.TOWER, Label.OTHER]


@pytest.mark.parametrize(
    ("fault", "out", "cause"),
    [
        ("cut off", "new/out", r"b\.laz: is damaged or cut off"),
        ("other system", "new/out", r"b\.laz: is in WGS 84 / UTM zone 31N .*--crs"),
        ("no system", "out", r"b\.laz: is in no named system"),
        ("no points", "out", "has no points"),
        ("no files", "out", "holds no point cloud files"),
        ("same name", "out", "would both become"),
        (None, "tiles", "also the input"),
        (None, "out.laz", "name a folder"),
    ],
)
def test_a_bad_folder_is_named_and_leaves_nothing(site, tmp_path, fault, out, cause):
    xyz, folder = site[: 0 if fault == "no points" else 100], tmp_path / "tiles"
    first = write_las(folder / "a.laz", xyz)
    crs = {"other system": "EPSG:32631", "no system": None}.get(fault, "EPSG:28992")
    second = write_las(folder / ("a.copc.laz" if fault == "same name" else "b.laz"), xyz, crs)
    if fault == "cut off":
        second.write_bytes(second.read_bytes()[:-200])
    if fault == "no files":
        first.unlink(), second.unlink()
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=cause):
        api.segment_survey(folder, tmp_path / out)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_folder_of_the_users_is_never_taken_for_the_working_copy(site, tmp_path):
    source = write_las(tmp_path / "in.las", site[:100])
    with pytest.raises(InputError, match="in the way"), open_survey(source, tmp_path):
        pass
    assert source.exists()


def test_labelling_on_a_cpu_never_imports_torch(site, tmp_path):
    line = ["segment", str(write_las(tmp_path / "in.las", site[:100])), str(tmp_path / "out.las"), "--device", "cpu"]
    code = f"import sys; from uav_seg.cli.main import main; sys.exit(main({line}) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "name", ["copc_lonestar.copc.laz", "degrees_autzen.las", "extrabytes.las", "mixedunits_bmx.las", "feet_autzen.laz"]
)
def test_real_files_keep_all_but_their_classes(data, tmp_path, monkeypatch, name):
    monkeypatch.setattr(parts, "PART_POINTS", 100_000)
    monkeypatch.setattr(CompiledLite, "tile_voxels", 10**6)
    api.segment_survey(data / "formats" / name, tmp_path / "out.laz")
    before, after = read_cloud(data / "formats" / name), read_cloud(tmp_path / "out.laz")
    assert np.array_equal(before.coordinates, after.coordinates)
    assert (before.frame.crs, before.frame.metres_per_unit) == (after.frame.crs, after.frame.metres_per_unit)
    for field in before.fields.keys() - {"classification"}:
        assert np.array_equal(before.fields[field], after.fields[field]), field
