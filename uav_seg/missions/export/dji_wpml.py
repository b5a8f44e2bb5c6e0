"""DJI's WPML 1.0.2: a KMZ with a template, which the apps edit, and the waylines, which the aircraft flies."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from uav_seg.missions.export.fixes import Fix, GlobalMission

NAMESPACES = {"xmlns": "http://www.opengis.net/kml/2.2", "xmlns:wpml": "http://www.dji.com/wpmz/1.0.2"}
# The aircraft, its variant and its camera.
MODELS = {
    "m3e": (77, 0, 66),
    "m3t": (77, 1, 67),
    "m3d": (91, 0, 80),
    "m3td": (91, 1, 81),
    "m30": (67, 0, 52),
    "m30t": (67, 1, 53),
    "m300-h20": (60, 0, 42),
    "m300-h20t": (60, 0, 43),
    "m350-h20": (89, 0, 42),
    "m350-h20t": (89, 0, 43),
    "m350-h30": (89, 0, 82),
    "m350-h30t": (89, 0, 83),
}
NAME_THEIR_LENSES = ("m30", "m30t", "m3d", "m3td")  # at each photograph
STRAIGHT_AND_STOP = "toPointAndStopWithDiscontinuityCurvature"
RELATIVE = "relativeToStartPoint"

# Elements by name, in order. A list repeats its element. KML's own are those with a capital, and `coordinates`.
Tree = dict[str, Any]


def write_kmz(path: Path, flight: GlobalMission, model: str, survey_name: str) -> None:
    author = "".join(filter(str.isprintable, f"uav-seg, from {survey_name}"))  # XML cannot hold the rest
    settings = _settings(flight, model)
    documents = {
        "wpmz/template.kml": {"author": author, "missionConfig": settings, "Folder": _template(flight, model)},
        "wpmz/waylines.wpml": {"missionConfig": settings, "Folder": _waylines(flight, model)},
    }
    with ZipFile(path, "w") as archive:
        for name, document in documents.items():
            root = ElementTree.Element("kml", NAMESPACES)
            _add(root, {"Document": document})
            ElementTree.indent(root)
            archive.writestr(ZipInfo(name), ElementTree.tostring(root, "UTF-8", xml_declaration=True), ZIP_DEFLATED)


def _settings(flight: GlobalMission, model: str) -> Tree:
    aircraft, variant, camera = MODELS[model]
    return {
        "flyToWaylineMode": "safely",
        "finishAction": "goHome",  # straight down: the last waypoint is above it
        "exitOnRCLost": "goContinue",
        "executeRCLostAction": "goBack",
        "takeOffSecurityHeight": flight.mission.return_height_m,
        "globalTransitionalSpeed": flight.mission.limits.speed_m_s,
        "globalRTHHeight": flight.mission.return_height_m,
        "droneInfo": {"droneEnumValue": aircraft, "droneSubEnumValue": variant},
        "payloadInfo": {"payloadEnumValue": camera, "payloadPositionIndex": 0},
    }


def _template(flight: GlobalMission, model: str) -> Tree:
    def placemark(index: int, fix: Fix) -> Tree:
        return {
            **_point(index, fix),
            "ellipsoidHeight": fix.ellipsoid_height_m,
            "height": fix.height_m,
            "useGlobalHeight": 0,
            "useGlobalSpeed": 1,
            "useGlobalHeadingParam": 0,
            "waypointHeadingParam": _heading(fix),
            "useGlobalTurnParam": 1,
            "useStraightLine": 1,
            "gimbalPitchAngle": fix.pitch_deg,
            "actionGroup": _photo(flight, index, model),
        }

    return {
        "templateType": "waypoint",
        "templateId": 0,
        "waylineCoordinateSysParam": {
            "coordinateMode": "WGS84",
            "heightMode": "EGM96" if flight.absolute else RELATIVE,
        },
        "autoFlightSpeed": flight.mission.limits.speed_m_s,
        "globalHeight": flight.mission.return_height_m,
        "gimbalPitchMode": "usePointSetting",
        "globalWaypointHeadingParam": _heading(flight.home),
        "globalWaypointTurnMode": STRAIGHT_AND_STOP,
        "globalUseStraightLine": 1,
        "Placemark": [placemark(index, fix) for index, fix in enumerate(flight.fixes)],
        "payloadParam": {"payloadPositionIndex": 0, "imageFormat": _lenses(model, "visible")},
    }


def _waylines(flight: GlobalMission, model: str) -> Tree:
    def placemark(index: int, fix: Fix) -> Tree:
        return {
            **_point(index, fix),
            "executeHeight": fix.ellipsoid_height_m,
            "waypointSpeed": flight.mission.limits.speed_m_s,
            "waypointHeadingParam": {**_heading(fix), "waypointHeadingAngleEnable": 1},
            "waypointTurnParam": {"waypointTurnMode": STRAIGHT_AND_STOP, "waypointTurnDampingDist": 0},
            "useStraightLine": 1,
            "actionGroup": _photo(flight, index, model),
        }

    return {
        "templateId": 0,
        "executeHeightMode": "WGS84" if flight.absolute else RELATIVE,
        "waylineId": 0,
        # DJI's own files hold these two and `waypointHeadingAngleEnable`, though its reference lists none of them.
        "distance": round(flight.mission.length_m, 1),
        "duration": round(flight.mission.duration_s),
        "autoFlightSpeed": flight.mission.limits.speed_m_s,
        "Placemark": [placemark(index, fix) for index, fix in enumerate(flight.fixes)],
    }


def _point(index: int, fix: Fix) -> Tree:
    return {"Point": {"coordinates": f"{fix.longitude:.7f},{fix.latitude:.7f}"}, "index": index}


def _heading(fix: Fix) -> Tree:
    return {
        "waypointHeadingMode": "smoothTransition",
        "waypointHeadingAngle": fix.heading_deg,
        "waypointHeadingPathMode": "followBadArc",  # the shorter way round
    }


def _lenses(model: str, plain: str) -> str:
    """`plain` is the word for a camera with no choice of lens, which the reference spells in two ways."""
    return plain if model in ("m3e", "m3d") else "wide,zoom" + ",ir" * model.endswith("t")


def _photo(flight: GlobalMission, index: int, model: str) -> list[Tree]:
    """The waypoint's action group, if it has one. The aircraft arrives facing the target, so the gimbal only tilts."""
    fix = flight.fixes[index]
    if not fix.target:
        return []
    actions = {
        "gimbalRotate": {
            "gimbalHeadingYawBase": "north",
            "gimbalRotateMode": "absoluteAngle",
            "gimbalPitchRotateEnable": 1,
            "gimbalPitchRotateAngle": fix.pitch_deg,
            "gimbalRollRotateEnable": 0,
            "gimbalRollRotateAngle": 0,
            "gimbalYawRotateEnable": 0,
            "gimbalYawRotateAngle": 0,
            "gimbalRotateTimeEnable": 0,
            "gimbalRotateTime": 0,
            "payloadPositionIndex": 0,
        },
        "hover": {"hoverTime": 1},
        "takePhoto": {
            "payloadPositionIndex": 0,
            "fileSuffix": re.sub(r"[^A-Za-z0-9-]+", "-", fix.target).strip("-"),  # ends up in a file's name
            "payloadLensIndex": [_lenses(model, "visable")] if model in NAME_THEIR_LENSES else [],
            "useGlobalPayloadLensIndex": 1,
        },
    }
    group = {
        "actionGroupId": sum(bool(earlier.target) for earlier in flight.fixes[:index]),
        "actionGroupStartIndex": index,
        "actionGroupEndIndex": index,
        "actionGroupMode": "sequence",
        "actionTrigger": {"actionTriggerType": "reachPoint"},
        "action": [
            {"actionId": number, "actionActuatorFunc": name, "actionActuatorFuncParam": params}
            for number, (name, params) in enumerate(actions.items())
        ],
    }
    return [group]


def _add(parent: ElementTree.Element, tree: Tree) -> None:
    for name, values in tree.items():
        for value in values if isinstance(values, list) else [values]:
            child = ElementTree.SubElement(
                parent, name if name[0].isupper() or name == "coordinates" else f"wpml:{name}"
            )
            if isinstance(value, dict):
                _add(child, value)
            else:
                child.text = str(value)
