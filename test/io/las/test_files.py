"""LAS and LAZ, streamed: laspy and its compressor are the reference."""

import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from uav_seg.errors import InputError
from uav_seg.io import parts
from uav_seg.io.clouds import read_cloud, write_cloud
from uav_seg.io.summary import summarise


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_POINTS", 30_000)  # their ends are not those of the chunks, of 50,000


def random_las(count, point_format, seed=0):
    """Every field is random, and there are extra bytes and, from LAS 1.4 on, extended records."""
    rng = np.random.default_rng(seed)
    header = laspy.LasHeader(point_format=point_format)
    header.add_extra_dim(laspy.ExtraBytesParams("width", "2u2"))
    header.vlrs.append(laspy.VLR("surveyor", 7, "a note", b"flown in May"))
    las = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(count, header=header))
    for name in las.points.array.dtype.names:
        if not name.startswith(("wavepacket", "return_point", "x_t", "y_t", "z_t")):
            las.points.array[name] = rng.integers(0, 256, las.points.array[name].shape)
    if point_format > 5:
        las.header.global_encoding.wkt = True
        las.evlrs = VLRList([laspy.VLR("surveyor", 8, "", b"long" * 9), laspy.VLR("LASF_Spec", 65535, "", b"waves")])
    return las


def reclassify(source, out, codes, crs=None):
    def changes():
        start = 0
        for _, _, part in parts.read_parts(source, crs, False):
            yield part, {"classification": codes[start : start + len(part.records)]}
            start += len(part.records)

    frame = read_cloud(source, crs).frame if crs else None
    parts.write_parts(out, source, crs, ["classification"], changes(), frame)


def patch(path, at, form, value):
    data = bytearray(path.read_bytes())
    struct.pack_into(form, data, at, value)
    path.write_bytes(data)


@pytest.mark.parametrize("suffixes", [(".laz", ".laz"), (".laz", ".las"), (".las", ".LAZ")])
@pytest.mark.parametrize("point_format", range(11))
def test_every_point_format_keeps_all_but_its_classes(tmp_path, point_format, suffixes):
    las, (source, out) = random_las(300, point_format), (tmp_path / f"{n}{end}" for n, end in enumerate(suffixes))
    las.write(source)
    codes = np.random.default_rng(1).integers(0, 32, 300, np.uint8)
    reclassify(source, out, codes)
    las.classification, written = codes, laspy.read(out)
    assert written.points.array.tobytes() == las.points.array.tobytes()
    assert written.header.are_points_compressed == (out.suffix != ".las")
    assert written.vlrs.get_by_id("surveyor")[0].record_data == b"flown in May"
    if point_format > 5:
        waveforms = written.header.start_of_waveform_data_packet_record
        assert written.evlrs[0].record_data == b"long" * 9
        assert out.read_bytes()[waveforms + 60 :] == b"waves"


@pytest.mark.parametrize("point_format", [9, 10])
def test_waveforms_of_several_scanner_channels_survive_compression(tmp_path, point_format):
    las, source, out = random_las(300, point_format), tmp_path / "in.las", tmp_path / "out.laz"
    las.wavepacket_index[:], las.wavepacket_size[:], las.wavepacket_offset = 1, 100, np.arange(300) * 100
    las.write(source)
    codes = np.array(las.classification)
    for write in (lambda: reclassify(source, out, codes), lambda: write_cloud(out, read_cloud(source))):
        write()
        assert laspy.read(out).points == las.points


def test_the_output_does_not_point_at_an_index_that_was_appended_to_the_input(tmp_path):
    las = random_las(300, 6)
    las.evlrs = VLRList()
    las.write(source := tmp_path / "in.laz")
    plain = source.read_bytes()
    source.write_bytes(plain + struct.pack("<H16sHQ32s", 0, b"LAStools", 30, 4, b"") + b"LASX")
    at = plain.index(b"laszip encoded") + 68
    patch(source, at, "<q", 1)
    patch(source, at + 8, "<q", len(plain))
    reclassify(source, tmp_path / "out.laz", np.array(las.classification))
    assert (tmp_path / "out.laz").read_bytes() == plain


def test_laz_that_was_written_as_a_stream(tmp_path):
    las = random_las(500, 7)
    las.evlrs = VLRList()
    las.write(source := tmp_path / "in.laz")
    data, start = source.read_bytes(), laspy.read(source).header.offset_to_point_data
    source.write_bytes(data + data[start : start + 8])
    patch(source, start, "<q", -1)
    reclassify(source, tmp_path / "out.laz", codes := np.arange(500).astype(np.uint8), "EPSG:28992")
    las.classification, written = codes, laspy.read(tmp_path / "out.laz")
    assert written.points.array.tobytes() == las.points.array.tobytes()
    assert written.vlrs.get("WktCoordinateSystemVlr")[0].string.startswith('PROJCS["Amersfoort')  # WKT 1


@pytest.mark.parametrize(("name", "point_format"), [("a.las", 1), ("a.las", 6), ("a.laz", 1), ("a.laz", 6)])
def test_a_false_count_of_points_is_refused(tmp_path, name, point_format):
    las = random_las(1, point_format)
    las.points = las.points[np.zeros(50_100, int)]
    las.write(path := tmp_path / name)
    # In LAZ of the old formats, nothing counts the last chunk's points.
    for count in (0, 1000, 150_000, 2**32 - 1, *([] if (name, point_format) == ("a.laz", 1) else [50_099, 50_101])):
        patch(path, *((247, "<Q") if point_format > 5 else (107, "<I")), count)
        with pytest.raises(InputError, match=f"{name}: is (damaged|cut off)"):
            parts.open_members([path], None)


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_padding_is_no_fault_and_a_cut_off_extended_record_is(tmp_path, name):
    random_las(10, 1).write(path := tmp_path / name)
    path.write_bytes(path.read_bytes() + bytes(512))
    assert len(read_cloud(path)) == 10
    random_las(10, 6).write(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut off"):
        read_cloud(path)


def test_a_false_size_of_a_layer_never_reaches_the_decompressor(tmp_path):
    random_las(10, 6).write(path := tmp_path / "a.laz")
    header = laspy.read(path).header
    patch(path, header.offset_to_point_data + 8 + header.point_format.size + 4, "<I", 2**32 - 1)
    with pytest.raises(InputError, match="chunks do not match"):
        parts.open_members([path], None)


def test_damage_that_shows_only_when_the_output_is_written_names_the_input(tmp_path):
    las = random_las(300, 6)
    las.evlrs = VLRList()
    las.write(source := tmp_path / "in.laz")
    data, header = source.read_bytes(), laspy.read(source).header
    at = header.offset_to_point_data + 8 + header.point_format.size + 4
    sizes = struct.unpack_from("<13I", data, at)  # of the layers; the ninth is of the times
    patch(source, at + 4 * len(sizes) + sum(sizes[:8]), f"{sizes[8]}s", b"\xff" * sizes[8])
    with pytest.raises(InputError, match=r"in\.laz is damaged"):
        reclassify(source, tmp_path / "out.laz", np.zeros(300, np.uint8))


def test_a_false_size_of_the_chunks_is_refused(tmp_path):
    las = random_las(1, 6)
    las.points = las.points[np.zeros(50_100, int)]
    las.write(path := tmp_path / "a.laz")
    at = path.read_bytes().index(b"laszip encoded") + 64
    for size in (49_999, 60_000):
        patch(path, at, "<I", size)
        with pytest.raises(InputError, match="chunks do not match"):
            parts.open_members([path], None)


def test_changes_to_a_cloud_from_las_are_written(tmp_path):
    random_las(20, 3).write(tmp_path / "in.las")
    cloud = read_cloud(tmp_path / "in.las")
    for changed in (
        replace(cloud, coordinates=cloud.coordinates + 5),
        replace(cloud, fields={**cloud.fields, "intensity": np.arange(20)}),
        replace(cloud, coordinates=cloud.coordinates[:3], fields={"intensity": cloud.fields["intensity"][:3]}),
    ):
        write_cloud(tmp_path / "out.las", changed)
        written = read_cloud(tmp_path / "out.las")
        np.testing.assert_allclose(written.coordinates, changed.coordinates, atol=1e-4)
        assert all(np.array_equal(written.fields[name], values) for name, values in changed.fields.items())


def test_new_values_of_its_own_fields_cost_a_file_nothing_else(tmp_path):
    """As when a labelled file, which has `fine_class` already, is labelled again."""
    las = random_las(20, 3)
    las.write(tmp_path / "in.las")
    cloud = read_cloud(tmp_path / "in.las")
    changes = {name: cloud.fields[name][::-1] for name in ("width", "intensity", "return_number")}
    write_cloud(tmp_path / "out.las", replace(cloud, fields={**cloud.fields, **changes}))
    for name, values in changes.items():
        las[name] = values
    written = laspy.read(tmp_path / "out.las")
    assert written.points.array.tobytes() == las.points.array.tobytes()
    assert written.vlrs.get_by_id("surveyor")[0].record_data == b"flown in May"


@pytest.mark.parametrize(("point_format", "crs"), [(3, "EPSG:2994"), (6, "EPSG:3857")])
def test_a_streamed_summary_is_that_of_the_whole_cloud(tmp_path, monkeypatch, point_format, crs):
    monkeypatch.setattr(parts, "PART_POINTS", 300)
    las = random_las(1000, point_format)
    las.header.add_crs(CRS(crs))
    las.write(path := tmp_path / "a.laz")
    summary, cloud = summarise(path), read_cloud(path)
    assert summary["classification"] == dict(zip(*np.unique(cloud.classification, return_counts=True), strict=True))
    assert (summary["points"], summary["fields"]) == (1000, list(cloud.fields))
    np.testing.assert_allclose([summary["min"], summary["max"]], [las.xyz.min(0), las.xyz.max(0)])
    np.testing.assert_allclose(summary["extent_m"], np.ptp(cloud.xyz, axis=0), atol=1e-3)
