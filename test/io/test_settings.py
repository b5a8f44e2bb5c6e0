import pytest
from pydantic import create_model

from uav_seg.config import Config, Drone, Limits, Settings
from uav_seg.errors import InputError
from uav_seg.io.settings import read_settings, validate_settings


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "settings.yaml").write_bytes(text.encode())
        return read_settings(tmp_path / "settings.yaml", Config)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "version: 1\nmargins:\n  wire_m: 10\n",
        "\ufeff---\r\nmargins:\r\n\twire_m:\u00a010.0\r\n",
        "margins: {wire_m: 010}\nlimits:\n  # speed_m_s: 3\n",
        '{"margins": {"wire_m": 1e1}}',
    ],
)
def test_settings_as_people_type_them(read, text):
    assert read(text) == Config(margins={"wire_m": 10})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("margins: {wir_m: 6}", "'margins.wir_m'; the nearest valid one is 'margins.wire_m'"),
        ("Limits: {speed_m_s: 6}", "nearest valid one is 'limits'"),
        ("wire_m: 6", "nearest valid one is 'margins.wire_m'"),
        ("margins: {wire_m: -1}", "margins.wire_m: should be greater than 0"),
        ("limits: {speed_m_s: .nan}", "limits.speed_m_s"),
        ("margins: {wire_m: yes}", "but is 'yes'"),
        ("margins:\n  wire_m: 5,5", "but is '5,5'"),
        ("margins:\n  wire_m:\n", "'margins.wire_m' has no value"),
        ("margins: {wire_m: 9}\nmargins: {tower_m: 4}", "line 2: .*'margins' is given twice"),
        ("margins: {wire_m: 5 m}", "should be a number, with a decimal point and no unit"),
        ("margins: 5", "margins: should be a group of"),
        ("map: {window_m: [90, 90]}", "'map.window_m' has too few values"),
        ("drone: {radius_m: 400}", "less than or equal to 100"),
        ("2: a\n02: b", "'02' is given twice"),
        ("a: !!timestamp x", "not valid YAML"),
        ("version: 2", "version 2 is not supported"),
        ("- 1", "key: value"),
        ("margins: [", "not valid YAML"),
        ("a: !!python/name:os.getcwd", "not valid YAML"),
    ],
)
def test_bad_settings_are_named_in_one_line(read, text, cause):
    with pytest.raises(InputError, match=rf"settings\.yaml: .*{cause}") as caught:
        read(text)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("value", [-1, 0, float("nan"), float("inf"), 1e9, "", [1]])
def test_every_distance_and_limit_refuses_an_unsafe_value(value):
    for group, keys in Config().model_dump(exclude={"planner"}).items():
        for key in keys:
            with pytest.raises(InputError, match=key):
                validate_settings({group: {key: [value] * 3 if key == "window_m" else value}}, Config, "config")


def test_settings_that_contradict_each_other():
    Config().check_clearance(), Config().check_window()
    with pytest.raises(InputError, match=r"less than the drone's radius and tracking error, 1\.2 m"):
        Config(drone={"radius_m": 0.9}).check_clearance()
    with pytest.raises(InputError, match="twice the largest margin, 50 m"):
        Config(margins={"wire_m": 50}).check_window()


def test_a_mistyped_key_is_found_under_the_users_own_names():
    model = create_model("Fleet", __base__=Settings, drones=(dict[str, Drone], {}), modes=(list[Limits], []))
    with pytest.raises(InputError, match=r"nearest valid one is 'drones\.big\.radius_m'"):
        validate_settings({"drones": {"big": {"radius": 1}}}, model, "config")
    with pytest.raises(InputError, match=r"nearest valid one is 'modes\.1\.speed_m_s'"):
        validate_settings({"modes": [{}, {"speed": 1}]}, model, "config")


def test_a_comment_in_another_encoding_does_no_harm(tmp_path):
    (tmp_path / "a.yaml").write_bytes("limits: {yaw_rate_deg_s: 45}  # °/s".encode("cp1252"))
    assert read_settings(tmp_path / "a.yaml", Config).limits.yaw_rate_deg_s == 45


def test_an_empty_file_gives_the_defaults_and_says_so(read, caplog):
    assert read("") == Config() and "holds no settings" in caplog.text
