import json

import numpy as np
import pytest

from uav_seg.bags.examine import examine_bag
from uav_seg.cli.main import main
from uav_seg.sensing import diagnosis
from uav_seg.sensing.diagnosis import diagnose
from uav_seg.sensing.messages import CLOUD, ODOMETRY
from uav_seg.sensing.observations import Observations


def faults(findings):
    return {each.check: f"{each.level}: {each.text}: {each.fix}" for each in findings if each.level != "ok"}


@pytest.mark.parametrize(
    "options, check, words",
    [
        ({"static": False}, "transform", ["error", "--frame-id base_link --child-frame-id lidar"]),
        ({"poses": None}, "pose", ["error", "no pose"]),
        ({"clock": 2000.0}, "clock", ["error", "2000.", "1760000000.", "--time-offset 1759998000."]),
        ({"scans": 0}, "cloud", ["error", "no point clouds"]),
    ],
)
def test_each_fault_of_a_bag_is_named_alone_with_its_fix(tmp_path, scripted, options, check, words):
    found = faults(examine_bag(scripted(rings=4).bag(tmp_path / "a.mcap", **options)))
    assert list(found) == [check] and all(word in found[check] for word in words)


def test_the_command_passes_a_sound_bag_and_fails_a_slow_one(tmp_path, scripted, capsys):
    rig = scripted(rings=4)
    assert main(["doctor", str(rig.bag(tmp_path / "a.bag", poses="tf", frames=("map", "body"))), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["ok"] and {each["check"] for each in result["findings"] if each["level"] != "ok"} <= {"gpu"}
    messages = rig.messages(scans=21)
    assert main(["doctor", str(rig.write(tmp_path / "b.bag", messages[:-21] + messages[-21::10]))]) == 2
    assert "1.0 Hz" in capsys.readouterr().err


def heard(messages, late_s=0.0, **graph):
    seen = Observations(["/points"], "/odometry")
    vars(seen).update(graph)
    for topic, message, time in sorted(messages, key=lambda message: message[2]):
        seen.add(topic, message.__msgtype__, message, time + late_s)
    return faults(diagnose(seen))


def test_faults_of_a_live_graph(scripted, tmp_path, monkeypatch):
    messages = scripted(rings=4).messages()
    assert not heard(messages)
    assert "error" in heard(messages, late_s=2.0)["clock"] and "use_sim_time" in heard(messages, late_s=1e6)["clock"]
    assert "transient local" in heard(messages, volatile={"/tf_static"})["qos"]
    (tmp_path / "limit").write_text("212992")
    monkeypatch.setattr(diagnosis, "SOCKET_LIMIT", tmp_path / "limit")
    assert "rmem_max" in heard(scripted(rings=128).messages(scans=2), best_effort={"/points"})["qos"]

    types = {"/ouster/points": CLOUD, "/Odometry": ODOMETRY}
    elsewhere = heard([], types=types, published=set(types))
    assert "/ouster/points" in elsewhere["cloud"] and "/Odometry" in elsewhere["pose"]
    assert "no cloud arrived" in heard([], published={"/points"})["cloud"]
    assert "xfer_format" in heard([], types={"/points": "livox_ros_driver2/msg/CustomMsg"})["cloud"]
    for _, message, _ in messages[-6:]:
        message.point_step = 2
    assert "point_step" in heard(messages)["cloud"]


def test_clouds_of_one_repeated_point_are_an_error(scripted):
    messages = scripted(rings=1).messages()
    for topic, message, _ in messages:
        if topic == "/points":
            message.data = np.ones(len(message.data) // 4, "f4").view("u1")
    assert heard(messages)["cloud"].startswith("error: /points: 6 clouds in 'lidar', of about 1 return:")
