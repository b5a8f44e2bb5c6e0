"""A coordinate system is read wherever writers put it, and written where the LAS version says."""

import laspy
import numpy as np
import pytest
from pyproj import CRS

from uav_seg import api
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud, write_cloud

FEET = CRS("EPSG:2260+6360")
CUSTOM = "+proj=tmerc +lon_0=-74.4 +lat_0=38.8 +x_0=150000 +ellps=GRS80 +units=us-ft"
XYZ = np.random.default_rng(0).uniform((600_000, 1_400_000, 0), (600_050, 1_400_050, 1), (50, 3))


def save(path, version, point_format, crs=None, records=()):
    header = laspy.LasHeader(version=version, point_format=point_format)
    if crs:
        header.add_crs(CRS(crs))
    header.vlrs.extend(laspy.VLR(user, number, "", text.encode() + b"\0") for user, number, text in records)
    las = laspy.LasData(header)
    las.x, las.y, las.z = XYZ.T
    las.write(path)
    return path


def stored(path):
    header = laspy.read(path).header
    keys = {key.id: key.value_offset for record in header.vlrs for key in getattr(record, "geo_keys", [])}
    return str(header.version), header.global_encoding.wkt, keys, bool(header.vlrs.get("WktCoordinateSystemVlr"))


@pytest.mark.parametrize("label", [api.segment, api.segment_survey])
def test_las_1_2_gets_geotiff_keys(tmp_path, label):
    label(save(tmp_path / "a.las", "1.2", 1, "EPSG:32618"), tmp_path / "out.laz", crs="EPSG:2260+6360")
    version, wkt_bit, keys, has_wkt = stored(tmp_path / "out.laz")
    assert (version, wkt_bit, has_wkt) == ("1.2", False, False)
    assert keys.items() >= {1024: 1, 3072: 2260, 3076: 9003, 4096: 6360, 4099: 9003}.items()
    assert read_cloud(tmp_path / "out.laz").frame.crs == FEET


@pytest.mark.parametrize("label", [api.segment, api.segment_survey])
@pytest.mark.parametrize("crs", [CUSTOM, "EPSG:32618 heights=ft", "units=ft"])
def test_a_system_that_keys_cannot_hold_raises_the_version(tmp_path, label, crs):
    source = save(tmp_path / "a.las", "1.2", 1)
    label(source, tmp_path / "out.laz", crs=crs)
    assert stored(tmp_path / "out.laz") == ("1.4", True, {}, True)
    want, got = read_cloud(source, crs), read_cloud(tmp_path / "out.laz")
    assert got.frame.metres_per_unit == pytest.approx(want.frame.metres_per_unit)
    assert np.array_equal(got.coordinates, want.coordinates)


@pytest.mark.parametrize("name", ["out.las", "out.laz"])
def test_the_wkt_bit_is_set_from_format_6_on_even_with_no_system(tmp_path, name):
    api.segment_survey(save(tmp_path / "a.laz", "1.4", 6), tmp_path / name)
    assert stored(tmp_path / name) == ("1.4", True, {}, False)
    write_cloud(tmp_path / name, Cloud(XYZ))
    assert stored(tmp_path / name) == ("1.4", True, {}, False)
    write_cloud(tmp_path / name, read_cloud(save(tmp_path / "a.las", "1.2", 1)).with_classification(np.full(50, 64)))
    assert stored(tmp_path / name) == ("1.4", True, {}, False)


@pytest.mark.parametrize(("version", "point_format"), [("1.2", 3), ("1.4", 6)])
@pytest.mark.parametrize(
    ("flat", "record"),
    [
        (None, ("liblas", 2112)),
        (None, ("LASF_Projection", 4224)),
        (None, ("LASF_Projection", 2112)),
        (2260, ("liblas", 2112)),
    ],
)
def test_a_system_in_another_record_is_read_and_written_in_the_standard_one(
    tmp_path, version, point_format, flat, record
):
    source = save(tmp_path / "a.laz", version, point_format, flat, [(*record, FEET.to_wkt())])
    assert read_cloud(source).frame.crs == FEET
    api.segment_survey(source, tmp_path / "out.laz")
    _, wkt_bit, keys, has_wkt = stored(tmp_path / "out.laz")
    assert (wkt_bit, has_wkt, keys.get(4096)) == ((True, True, None) if point_format == 6 else (False, False, 6360))
    assert read_cloud(tmp_path / "out.laz").frame.crs == FEET


def test_a_stale_record_does_not_override_the_standard_one(tmp_path):
    source = save(tmp_path / "a.las", "1.4", 6, "EPSG:32618", [("liblas", 2112, FEET.to_wkt())])
    assert read_cloud(source).frame.metres_per_unit == (1, 1, 1)


@pytest.mark.parametrize("name", ["out.copc.laz", "OUT.COPC.LAZ", "out.e57"])
def test_a_format_that_is_only_read_is_refused_as_an_output(tmp_path, name):
    source = save(tmp_path / "a.las", "1.4", 6)
    for write in (api.segment_survey, api.segment, lambda source, out: write_cloud(out, read_cloud(source))):
        with pytest.raises(InputError, match="is read but not written"):
            write(source, tmp_path / name)
    assert list(tmp_path.iterdir()) == [source]


def test_laz_with_no_chunks(data, tmp_path):
    source = data.parent / "cases/unchunked.laz"
    assert api.segment_survey(source, tmp_path / "out.laz").points == 213_093
    assert np.array_equal(laspy.read(tmp_path / "out.laz").xyz, laspy.read(source).xyz)
    (tmp_path / "cut.laz").write_bytes(source.read_bytes()[:300_000])
    with pytest.raises(InputError, match="cut off"):
        read_cloud(tmp_path / "cut.laz")


def test_padding_among_the_keys_is_not_written_as_a_key(data, tmp_path):
    source = data / "formats/feet_autzen.laz"
    write_cloud(tmp_path / "out.las", read_cloud(source))
    keys = stored(source)[2]
    assert 0 in keys and stored(tmp_path / "out.las")[2] == {key: value for key, value in keys.items() if key}
