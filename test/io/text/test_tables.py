import numpy as np
import pytest

from uav_seg.cloud.frame import Frame
from uav_seg.errors import InputError
from uav_seg.io.clouds import read_cloud, write_cloud
from uav_seg.io.text.queries import read_queries
from uav_seg.io.text.waypoints import read_waypoints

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
        f"name,x,y,z\n#12 tower,{A}\npole,{B}\n",
        f"#12 tower,{A}\npole,{B}\n",
        f"#,x,y,z\n#1,{A}\n#2,{B}\n",
        f"#1,{A}\n#2,{B}\n".replace(",", " "),
        f'name,x,y,z\n"#a",{A}\n# b,1,2,3\n#no numbers, here\nc,{B}\n',
        f"#1.5,2,3\n{A}\n#4,5,6\n{B}\n",
        f"# columns: x, y and z in metres, thinned to 5 cm at the tower foot\n{A}\n{B}\n",
        "N,E,U\n2800304.34,298477.378,-4.5\n2800305,298455.694,1997.513\n",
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
        (f"1,{A}\n2,{B}\n4,{A}\n", "may be a row number"),
        ("107,1,2,3\n12,4,5,6\n", "may be a row number"),
        (f"7,{A}\n7,{B}\n", "may be a row number"),
        (f"x,y,yaw\n{A}\n", "line 1: .* must name the columns x, y, z"),
        (f"# x y yaw\n{A}\n", "must name the columns x, y, z"),
        (f"N,E,D\n{A}\n", "must name the columns x, y, z"),
        (f"Nord,Ost,Höhe\n{A}\n", "must name the columns x, y, z"),
        (f"Northing,Easting,Ortho,Height\n{A}\n".replace(",", " "), "one cell for each column"),
        (f"Point,ID,X,Y,Z,Code\n1,{A},7\n".replace(",", " "), "may be a row number"),
        (f"x,y,height,elevation\n{A},9\n", "both elevation and height"),
        (f"id,x,y,z\n1,{A}\n#2,{B}\n", "line 3: may be a row or a comment"),
        (f"#old,{A}\nnew,{B}\n", "line 1: may be a row or a comment"),
        (f"name,x,y,z\na,{A}\n#12 tower,1,oops,3\n", "line 3: y 'oops'"),
        (f"name,x,y,z\na,{A}\nAverage:,{A}\nb,{B}\n", "line 3: is a row of 'Average'"),
        ("name,x,y,z\na,1,2,3\nb,4,5,6\nGesamt,5,7,9\n", "line 4: is the total"),
        ("1,2,3\n4,5,6\n1,1,2\n6,8,11\n", "line 4: is the total"),
        (f"x (yd),y (yd),z (yd)\n{A}\n", r"unit of 'x \(yd\)' is not clear"),
        (f"x,y,z (0.01 m)\n{A}\n", "is not clear"),
        (f"x (m),y (m),z (m)\nft,ft,ft\n{A}\n", "is not clear"),
        (f"x,y,z (ft)\n{A}\n", "unit of z but not of x and y"),
        (f"Units: US survey feet\nx,y,z\n{A}\n", "title speaks of usft"),
        ("230.069;562.708;18\n", "'230.069' could be a decimal or thousands"),
        ("x,y,z\n1,(2),3\n", "no rows of 3 numbers .* line 2 has 2"),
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


@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize(
    ("unit", "metres"),
    [
        *((unit, 1200 / 3937) for unit in ("(sft)", "(Foot_US)", "[U.S. Survey Feet]", "(ftUS)", "(us-ft)")),
        *((unit, 0.3048) for unit in ("(ft NAVD88)", "(NAVD88, feet)", "(ift)", "(International Foot)")),
        ("(millimetres)", 0.001),
        ("(Centimeter)", 0.01),
        ("(m above sea level)", 1.0),
    ],
)
def test_units_as_they_are_spelt(saved, unit, metres, separator):
    names = [f'"{axis} {unit}"' if separator == "," else f"{axis} {unit}" for axis in "xyz"]
    cloud = read_cloud(saved(separator.join(names) + "\n" + separator.join("123")))
    assert cloud.frame.metres_per_unit == (metres,) * 3


@pytest.mark.parametrize("head", ["x,y,z\nsft,sft,sft NAVD88", "x_sft,y_sft,z_sft", "x (sft),y (sft),z (sft)\n-,-,-"])
def test_units_in_other_places(saved, head):
    assert read_cloud(saved(f"{head}\n1,2,3\n")).frame.metres_per_unit == (1200 / 3937,) * 3


@pytest.mark.parametrize(
    ("text", "points"),
    [
        ("1,1,0.5,9\n1,2,0.5,9\n", [[1, 1, 0.5], [1, 2, 0.5]]),
        ("12.345;67.890;1.500\n", [[12.345, 67.89, 1.5]]),
        ("0,0,5\n10,0,5\n10,0,10\n", [[0, 0, 5], [10, 0, 5], [10, 0, 10]]),
        ("n,e,u,yaw\n2,1,3,90\n", [[1, 2, 3]]),
    ],
)
def test_waypoints_that_only_seem_doubtful(saved, text, points):
    assert read_waypoints(saved(text)).tolist() == points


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
        ("In feet\nsx,sy,sz,gx,gy,gz\n1,2,3,4,5,6\n", "title speaks of ft"),
        ("sx,sy,sz (sft),gx,gy,gz\n1,2,3,4,5,6\n", "units"),
        ("name,sx,sy,sz,gx,gy,gz\na,1,2,3,4,5,6\nTotal,1,2,3,4,5,6\n", "line 3: is a row of 'Total'"),
        ("n/a,n/a,n/a,4,5,6\n1,2,3,4,5,6\n", "line 1: sx 'n/a'"),
        ("start lat,start lon,sz,gx,gy,gz\n1,2,3,4,5,6\n", "units"),
        pytest.param("1,2,3,4,5,6\n" * 100_001, "limit", id="many"),
    ],
)
def test_bad_queries(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_queries(saved(text), Frame())
