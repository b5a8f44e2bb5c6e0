"""Reads exported missions as their autopilots would. Written from the formats' rules; it imports nothing of uav_seg.

Each reader gives a Flown, and fails an assertion where a file breaks a rule.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

SPACES = {"": "http://www.opengis.net/kml/2.2", "w": "http://www.dji.com/wpmz/1.0.2"}


@dataclass
class Flown:
    datum: str  # of the heights: home, egm96 or ellipsoid
    climb: float  # the height to which the drone first goes straight up, wherever it stands
    stops: list  # longitude, latitude, height
    photos: list  # the stop's index, degrees from true north, degrees of pitch
    speed: float
    return_height: float | None = None  # over home, if the file sets one


def read_plan(path):
    plan = json.loads(Path(path).read_text())
    mission = plan["mission"]
    assert (plan["fileType"], plan["version"], mission["version"], mission["vehicleType"]) == ("Plan", 1, 2, 2)
    assert plan["groundStation"] and plan["geoFence"]["version"] == plan["rallyPoints"]["version"] == 2
    assert len(mission["plannedHomePosition"]) == 3 and mission["cruiseSpeed"] > 0 and mission["hoverSpeed"] > 0
    is_px4, items = {12: True, 3: False}[mission["firmwareType"]], mission["items"]
    assert len(items) < 500 and [item["doJumpId"] for item in items] == list(range(1, len(items) + 1))
    assert (items[0]["command"], items[-1]["command"]) == (22, 21)
    (frame,) = {item["frame"] for item in items if item["command"] in (16, 21, 22)}
    assert mission["globalPlanAltitudeMode"] == {3: 1, 0: 2}[frame]

    flown = Flown({3: "home", 0: "egm96"}[frame], items[0]["params"][6], [], [], math.nan)
    heading = pitch = turn = None
    for item, following in zip(items, [*items[1:], None], strict=True):
        command, params = item["command"], item["params"]
        assert item["type"] == "SimpleItem" and item["autoContinue"] is True and len(params) == 7
        assert None not in params[:3] + params[4:] and (params[3] is not None or command in (16, 21, 22))
        if command in (16, 21, 22):
            assert (item["Altitude"], item["AltitudeMode"]) == (params[6], mission["globalPlanAltitudeMode"])
            assert "AMSLAltAboveTerrain" in item
        else:
            assert item["frame"] == 2  # PX4 takes these in no other
        if command == 16:
            assert int(params[0]) >= 1  # or the corner is cut
            flown.stops.append((params[5], params[4], params[6]))
            heading = params[3] if is_px4 else None
        elif command == 21:  # it flies level to there, and then down
            assert (params[5], params[4]) == flown.stops[-1][:2]
        elif command == 178:
            assert params[0] == 1 and params[2] == -1
            flown.speed = params[1]
        elif command == 205:
            assert params[1:3] == [0, 0] and params[6] == 2
            pitch = params[0]
        elif command == 115:
            assert not is_px4 and 0 <= params[0] <= 360 and params[3] == 0
            turn = params[0]
        elif command == 93:
            assert params[0] > 0 and params[1:4] == [-1, -1, -1]
            heading, turn = heading if turn is None else turn, None
        elif command == 2000:
            assert params[1:3] == [0, 1] and heading is not None and pitch is not None
            assert following["command"] == 93  # or it is taken while flying off
            flown.photos.append((len(flown.stops) - 1, heading, pitch))
        else:
            assert command == 22 and (params[5], params[4]) == tuple(mission["plannedHomePosition"][1::-1])
    return flown


def read_kmz(path, part="waylines.wpml"):
    """The aircraft flies the waylines; an app that saves the mission makes them again from `template.kml`."""
    with ZipFile(path) as archive:
        assert sorted(archive.namelist()) == ["wpmz/template.kml", "wpmz/waylines.wpml"]
        root = ElementTree.fromstring(archive.read(f"wpmz/{part}"))
    settings, (folder,) = root.find("Document/w:missionConfig", SPACES), root.findall("Document/Folder", SPACES)

    def text(element, name):
        return element.find(f".//w:{name}", SPACES).text

    def number(element, name):
        return float(text(element, name))

    assert (text(settings, "flyToWaylineMode"), text(settings, "finishAction")) == ("safely", "goHome")
    assert text(settings, "exitOnRCLost") in ("goContinue", "executeLostAction") and text(folder, "templateId") == "0"
    assert number(settings, "droneEnumValue") in (60, 67, 77, 89, 91) and number(settings, "payloadEnumValue")
    assert 0 < number(settings, "globalTransitionalSpeed") <= 15 and 20 <= number(settings, "globalRTHHeight") <= 1500
    if is_template := part == "template.kml":
        assert (text(folder, "templateType"), text(folder, "coordinateMode")) == ("waypoint", "WGS84")
        datum = {"relativeToStartPoint": "home", "EGM96": "egm96"}[text(folder, "heightMode")]
    else:
        datum = {"relativeToStartPoint": "home", "WGS84": "ellipsoid"}[text(folder, "executeHeightMode")]
    flown = Flown(datum, math.nan, [], [], number(folder, "autoFlightSpeed"), number(settings, "globalRTHHeight"))

    for index, mark in enumerate(folder.findall("Placemark", SPACES)):
        assert number(mark, "index") == index and text(mark, "waypointHeadingMode") == "smoothTransition"
        if is_template:
            assert [text(mark, f"useGlobal{name}") for name in ("Height", "HeadingParam", "TurnParam")] == list("001")
        turn = text(folder, "globalWaypointTurnMode") if is_template else text(mark, "waypointTurnMode")
        assert turn == "toPointAndStopWithDiscontinuityCurvature"
        longitude, latitude = map(float, mark.find("Point/coordinates", SPACES).text.split(","))
        flown.stops.append((longitude, latitude, number(mark, "height" if is_template else "executeHeight")))
        heading = number(mark, "waypointHeadingAngle")
        assert -180 <= heading <= 180 and (is_template or text(mark, "waypointHeadingAngleEnable") == "1")
        for group in mark.findall("w:actionGroup", SPACES):
            assert number(group, "actionGroupStartIndex") == number(group, "actionGroupEndIndex") == index
            assert number(group, "actionGroupId") == len(flown.photos)
            assert text(group, "actionTriggerType") == "reachPoint"
            names = [text(action, "actionActuatorFunc") for action in group.findall("w:action", SPACES)]
            assert names.index("gimbalRotate") < names.index("takePhoto")
            assert [text(group, f"gimbal{axis}RotateEnable") for axis in ("Pitch", "Yaw")] == ["1", "0"]
            assert number(settings, "droneEnumValue") not in (67, 91) or text(group, "payloadLensIndex")
            flown.photos.append((index, heading, number(group, "gimbalPitchRotateAngle")))
    # "safely": up to the first waypoint's height, or to the safe take-off height if that is more.
    security = number(settings, "takeOffSecurityHeight")
    assert security == flown.return_height
    flown.climb = max(flown.stops[0][2], security) if datum == "home" else flown.stops[0][2]
    return flown
