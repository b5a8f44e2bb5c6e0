import numpy as np
import pytest

from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud, write_cloud
from uav_seg.io.queries import read_queries

POINTS = [[298477.378, 2800304.34, -4.5], [298455.694, 2800305.0, 1997.513]]
A, B = "298477.378,2800304.34,-4.5", "298455.694,2800305,1997.513"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}",
        f"\ufeffX,Y,Z\r\n{A}\r\n\r\n,,\r\n{B}\r\n",
        f"x,y,z\r{A}\r{B}\r",
        f"Survey of 12 03 2024\nSheet 1,,\n\nx,y,z\n{A}\n{B}\n",
        f"Exported 12 03 2024\n{A}\n{B}\n".replace(",", " "),
        f"2\n{A},7\n{B},9\n".replace(",", " "),
        f"//X Y Z\n2\n{A}\n{B}\n".replace(",", " "),
        f"//X,Y,Z\n{A}\n# moved\n{B}\n",
        f"x,y,z\n{A}\nx,y,z\n{B}\n",
        f"x,y,z\nm,m,m\n{A}\n{B}\n",
        f"Easting (m),Northing [m],Height_m\n{A}\n{B}\n",
        f"  {A}  \n\t{B}\n".replace(",", "   "),
        f"x (m),y (m),z (m)\n{A}\n{B}\n".replace(",", " "),
        f"{A}\n{B}\n".replace(",", ", "),
        f"{A}\n{B}\n".replace(",", "\t"),
        f"{A}\n{B}\n".replace(",", "|"),
        f"sep=;\n{A}\n{B}\n".replace(",", ";").replace(".", ","),
        f"{A}\n{B}\n".replace(",", " ").replace(".", ","),
        "298.477,378;2.800.304,34;-4,5\n298.455,694;2.800.305;1.997,513\n",
        "298 477,378;2 800 304,34;−4,5\n298 455,694;2 800 305;1 997,513\n",
        '"298,477.378","2,800,304.34",-4.5\n"298,455.694","2,800,305","1,997.513"\n',
        "2.98477378E+05,2800304.34,-4.5\n+298455.694,2800305,1997.513\n",
        "z,id,y,x\n-4.5,1,2800304.34,298477.378\n1997.513,2,2800305,298455.694\n",
        f"pole a,{A}\npole b,{B}\n",
        f",x,y,z\n0,{A}\n1,{B}\n",
        f'note,x,y,z\n"two\nlines, a comma",{A}\n,{B}\n',
        f"x,y,z,Höhe\n{A},1\n{B}\n".encode("cp1252"),
    ],
)
def test_text_as_people_save_it_gives_the_same_points(saved, text):
    assert read_cloud(saved(text)).xyz.tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"x,y,z\n{A}\n\n1,oops,3\n", "line 4: y 'oops' is not a number"),
        (f"1.5,2.5,oops\n{A}\n{B}\n", "line 1: z 'oops'"),
        (f"x,y,z\n#N/A,2,3\n{A}\n", "line 2: x '#N/A'"),
        (f"{A}\n{B}\n298455.6,28", "line 3: z is empty"),
        (f"x,y,z\n{A}\n1,5,2,5,3,5\n", "line 3: has 6 cells where 3"),
        (f"{A}\n{B}\n1,5,2,5,3,5\n", "line 3: has 6 cells where 3"),
        ("1,234;5,678;9,012\n", "could be a decimal or thousands"),
        ("1,5;2,5;3,5\n1.25;2;3\n", "line 2: x '1.25' is not a number with a decimal comma"),
        (f"1,{A}\n2,{B}\n", "may be a row number"),
        (f"a,b,c,d\n{A},1\n{B},1\n", "must name the columns x, y, z"),
        (f"y,x,level\n{A}\n{B}\n", "must name the columns x, y, z"),
        (f"x,y,z,Z\n{A},1\n", "more than one column called z"),
        (f'x,y,z,note\n{A},"open\n{B},b\n', "quote that is not closed"),
        (f"x,y,z\n298\n{A}\n", "line 2: y is empty"),
        ("x,y,z\n", "no rows of 3 numbers"),
        (f"{A}\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_is_broken_or_ambiguous_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(InputError, match=rf"table\.csv: .*{cause}"):
        read_cloud(saved(text))


def test_units_in_the_header_are_honoured(saved):
    assert np.allclose(read_cloud(saved("x (ft),y (ft),z (mm)\n10,20,3000\n")).xyz, [[3.048, 6.096, 3.0]])


def test_longitude_and_latitude_are_projected(saved):
    xyz = read_cloud(saved("lat,lon,alt,n\n60,10,5,1\n60,10.001,5,3\n")).xyz
    assert xyz[1] - xyz[0] == pytest.approx([55.8, 0, 0], abs=0.01)


def test_other_columns_survive_and_text_stays_text(saved, tmp_path):
    cloud = read_cloud(saved('id;x;y;z;gain;note\n007;1;2;3,5;0,25;"a, b"\n008;4;5;6;;=1+1\n'))
    write_cloud(tmp_path / "out.csv", cloud)
    assert (tmp_path / "out.csv").read_text() == 'x,y,z,id,gain,note\n1,2,3.5,007,0.25,"a, b"\n4,5,6,008,nan,\'=1+1\n'


def test_a_spaced_header_has_as_many_cells_as_a_row(saved, tmp_path):
    write_cloud(tmp_path / "out.xyz", read_cloud(saved("x,y,z,k\n1,2,3,4\n")))
    assert (tmp_path / "out.xyz").read_text() == "#x y z k\n1 2 3 4\n"


def test_a_ragged_file_longer_than_a_chunk_keeps_its_rows_together(saved):
    cloud = read_cloud(saved("x,y,z,k\n" + "1,2,3\n" * 25_000 + "4,5,6,7\n"))
    assert (len(cloud), cloud.xyz[-1].tolist(), cloud.fields["k"][-1]) == (25_001, [4, 5, 6], 7)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,3,4,5,6\n",
        "1.5,2,3,4,5,6,99\n",
        "name;GX;GY;GZ;SX;SY;SZ;best\nfirst;4;5;6;1,5;2;3;7,25\n",
        "Start X,Start Y,Start Z,goal_x,goal_y,goal_z\n1.5,2,3,4,5,6\n",
        "# sx sy sz gx gy gz\n1.5 2 3 4 5 6\n",
    ],
)
def test_queries(saved, text):
    assert read_queries(saved(text), Frame()).tolist() == [[[1.5, 2, 3], [4, 5, 6]]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,2,3,4,5,6\n1,2,nan,4,5,6\n", "line 2"),
        ("sx,sy,sz (ft),gx,gy,gz\n1,2,3,4,5,6\n", "units"),
        ("start lat,start lon,sz,gx,gy,gz\n1,2,3,4,5,6\n", "units"),
        pytest.param("1,2,3,4,5,6\n" * 100_001, "limit", id="many"),
    ],
)
def test_bad_queries(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_queries(saved(text), Frame())
