"""QGroundControl's .plan, for a PX4 or ArduPilot multirotor."""

import json
from pathlib import Path
from typing import Any

from uav_seg.missions.export.fixes import Fix, GlobalMission

# MAVLink's MAV_AUTOPILOT, MAV_TYPE, MAV_FRAME and MAV_CMD, and QGroundControl's altitude modes.
FIRMWARE = {"px4": 12, "ardupilot": 3}
QUADROTOR = 2
OVER_SEA_LEVEL, NO_POSITION, OVER_HOME = 0, 2, 3
WAYPOINT, LAND, TAKEOFF, DELAY, CONDITION_YAW = 16, 21, 22, 93, 115
CHANGE_SPEED, MOUNT_CONTROL, IMAGE_START_CAPTURE = 178, 205, 2000
ALTITUDE_MODE = {OVER_HOME: 1, OVER_SEA_LEVEL: 2}
GROUND_SPEED, MAVLINK_TARGETING = 1, 2

HOLD_S = 2  # with none, both autopilots round the corner; ArduPilot keeps only whole seconds
ACCEPTANCE_M = 0.5
TURN_S = 4  # half a turn at ArduPilot's default 60°/s

Item = dict[str, Any]


def write_plan(path: Path, flight: GlobalMission, autopilot: str) -> None:
    """Ends with its own legs home and a landing, since a plan cannot set the height of a return to launch."""
    frame, speed = OVER_SEA_LEVEL if flight.absolute else OVER_HOME, flight.mission.limits.speed_m_s
    items = [_place(TAKEOFF, frame, flight.fixes[0], 0, 0, 0, None), _action(CHANGE_SPEED, GROUND_SPEED, speed, -1)]
    for fix in flight.fixes:
        stop = _place(WAYPOINT, frame, fix, HOLD_S, ACCEPTANCE_M, 0, fix.heading_deg % 360)
        items += _photo(fix, stop, autopilot) if fix.target else [stop]
    items.append(_place(LAND, frame, flight.home, 0, 0, 0, None))
    # Only for display: the autopilot takes its home from where it is armed.
    home_height = flight.home.height_m if flight.absolute else round(float(flight.mission.take_off[2]), 2)
    plan = {
        "fileType": "Plan",
        "version": 1,
        "groundStation": "uav-seg",
        "geoFence": {"version": 2, "circles": [], "polygons": []},
        "rallyPoints": {"version": 2, "points": []},
        "mission": {
            "version": 2,
            "firmwareType": FIRMWARE[autopilot],
            "vehicleType": QUADROTOR,
            "globalPlanAltitudeMode": ALTITUDE_MODE[frame],
            "cruiseSpeed": speed,
            "hoverSpeed": speed,
            "plannedHomePosition": [flight.home.latitude, flight.home.longitude, home_height],
            "items": [{**item, "doJumpId": number} for number, item in enumerate(items, 1)],
        },
    }
    path.write_text(json.dumps(plan, indent=1, allow_nan=False) + "\n")


def _photo(fix: Fix, stop: Item, autopilot: str) -> list[Item]:
    # The gimbal moves on the way. PX4 refuses the newer gimbal command from a sender that has not claimed control.
    items = [_action(MOUNT_CONTROL, fix.pitch_deg, 0, 0, 0, 0, 0, MAVLINK_TARGETING), stop]
    if autopilot == "ardupilot":  # it ignores a waypoint's heading, and turns while the next navigation item runs
        items += [_action(CONDITION_YAW, fix.heading_deg % 360), _action(DELAY, TURN_S, -1, -1, -1)]
    return [*items, _action(IMAGE_START_CAPTURE, 0, 0, 1), _action(DELAY, 1, -1, -1, -1)]


def _place(command: int, frame: int, fix: Fix, *params: float | None) -> Item:
    return {
        **_action(command, *params, fix.latitude, fix.longitude, fix.height_m),
        "frame": frame,
        "Altitude": fix.height_m,
        "AltitudeMode": ALTITUDE_MODE[frame],
        "AMSLAltAboveTerrain": None,
    }


def _action(command: int, *params: float | None) -> Item:
    """Unused parameters are 0: null means NaN, which ArduPilot accepts only as a heading."""
    padded = [*params, *[0] * (7 - len(params))]
    return {"type": "SimpleItem", "command": command, "frame": NO_POSITION, "params": padded, "autoContinue": True}
