"""A world as SDF, with the simulator's quadrotor under Gazebo's own rotor model and velocity controller."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from uav_seg.cloud.classes import COLOURS, Label
from uav_seg.cloud.sensors import SensorModel
from uav_seg.io.outputs.atomic import all_or_none, atomic_path
from uav_seg.io.outputs.claims import claim
from uav_seg.io.outputs.own_files import check_own, starts_as
from uav_seg.sim.drone import LIDAR_HEIGHT_M, start_yaw
from uav_seg.sim.vehicle import airframe
from uav_seg.sim.world.meshes import meshes_by_label, write_stl
from uav_seg.sim.world.model import World

WORLD, DRONE, PAD = "uav_seg", "drone", "pad"
POINTS_TOPIC, POSE_TOPIC = f"/{DRONE}/lidar/points", f"/{DRONE}/odometry"
CONTACTS_TOPIC, TWIST_TOPIC = f"/{DRONE}/contacts", f"/{DRONE}/twist"

PHYSICS_STEP_S = 0.004
LIDAR_PERIOD_S = 0.1
LIDAR_ROWS, LIDAR_COLUMNS = 64, 512
RANGE_NOISE_M = 0.02
WIND_M_S = (2.0, 2.0, 0.0)
VELOCITY_GAIN_PER_S = 2.0
BODY_HEIGHT_M = 0.2
ROTOR_MASS_KG = 0.01
MAX_ROTOR_RAD_S = 1000.0
FORCE_CONSTANT = airframe.MAX_THRUST_N / MAX_ROTOR_RAD_S**2  # newtons per (rad/s)²

# An element: a key is a child's tag, or an attribute if it starts with @. A list repeats the tag, a tuple is a vector.
Element = dict[str, Any]


def export_world(world: World, sensor: SensorModel, radius_m: float, folder: Path) -> Path:
    """Write world.sdf and one mesh for each class into the folder. Moving objects are left out."""
    meshes, sdf = meshes_by_label(world), folder / "world.sdf"
    files = {label: folder / f"{label.name.lower()}.stl" for label in meshes}
    check_own(sdf, lambda path: starts_as(path, f'.*<world name="{WORLD}">'))
    for file in files.values():
        check_own(file, lambda path: sdf.exists() and f">{path.name}<" in sdf.read_text(errors="replace"))
    models = [_scenery(label) for label in meshes]
    content = {
        "@name": WORLD,
        "physics": {"@type": "dart", "max_step_size": PHYSICS_STEP_S, "real_time_factor": 1.0},
        "gravity": (0, 0, -airframe.GRAVITY_M_S2),
        "wind": {"linear_velocity": WIND_M_S},
        "plugin": [
            _system("physics", "Physics"),
            _system("contact", "Contact"),
            _system("scene-broadcaster", "SceneBroadcaster"),
            _system("sensors", "Sensors", render_engine="ogre2"),
        ],
        "light": {"@name": "sun", "@type": "directional", "direction": (-0.4, 0.2, -0.9)},
        "model": [*models, *([_pad(world)] if world.starts_on_ground else []), _drone(world, sensor, radius_m)],
    }
    tree = ElementTree.ElementTree(_xml("sdf", {"@version": "1.10", "world": content}))
    ElementTree.indent(tree)
    with claim(sdf, *files.values()), all_or_none():
        for label, corners in meshes.items():
            with atomic_path(files[label]) as path:
                write_stl(path, corners)
        with atomic_path(sdf) as path:
            tree.write(path, encoding="utf-8", xml_declaration=True)
    return sdf


def _scenery(label: Label) -> Element:
    name = label.name.lower()
    geometry, colour = {"mesh": {"uri": f"{name}.stl"}}, (*(COLOURS[label] / 255).round(2), 1)
    visual = {"@name": name, "geometry": geometry, "material": {"ambient": colour, "diffuse": colour}}
    link = {"@name": name, "visual": visual, "collision": {"@name": name, "geometry": geometry}}
    return {"@name": name, "static": "true", "link": link}


def _pad(world: World) -> Element:
    """A level place to stand, since the drone has no legs to take up a slope."""
    collision = {"@name": PAD, "geometry": {"box": {"size": (0.5, 0.5, 0.1)}}}
    pose = (*(world.start - (0, 0, BODY_HEIGHT_M / 2 + 0.05)), 0, 0, 0)
    return {"@name": PAD, "static": "true", "pose": pose, "link": {"@name": PAD, "collision": collision}}


def _drone(world: World, sensor: SensorModel, radius_m: float) -> Element:
    rotors = [f"rotor_{number}" for number in range(len(airframe.ROTORS))]
    body = {
        "@name": "body",
        "inertial": _inertial(airframe.MASS_KG - len(rotors) * ROTOR_MASS_KG, airframe.INERTIA_KG_M2),
        "collision": {"@name": "body", "geometry": {"cylinder": {"radius": radius_m, "length": BODY_HEIGHT_M}}},
        "visual": {"@name": "body", "geometry": {"box": {"size": (0.3, 0.3, 0.06)}}},
        "sensor": [
            _lidar(sensor),
            {"@name": "contact", "@type": "contact", "contact": {"collision": "body", "topic": CONTACTS_TOPIC}},
        ],
    }
    links = [
        {
            "@name": name,
            "pose": (x * airframe.ROTOR_OFFSET_M, y * airframe.ROTOR_OFFSET_M, 0, 0, 0, 0),
            "inertial": _inertial(ROTOR_MASS_KG, (2e-5, 2e-5, 4e-5)),
        }
        for name, (x, y, _) in zip(rotors, airframe.ROTORS, strict=True)
    ]
    joints = [
        {"@name": f"{name}_joint", "@type": "revolute", "parent": "body", "child": name, "axis": {"xyz": (0, 0, 1)}}
        for name in rotors
    ]
    pose = _system(
        "odometry-publisher",
        "OdometryPublisher",
        dimensions=3,
        odom_topic=POSE_TOPIC,
        odom_publish_frequency=1 / PHYSICS_STEP_S,
    )
    return {
        "@name": DRONE,
        "pose": (*world.start, 0, 0, start_yaw(world)),
        "link": [body, *links],
        "joint": joints,
        "plugin": [*(_motor(number, name) for number, name in enumerate(rotors)), _controller(rotors), pose],
    }


def _lidar(sensor: SensorModel) -> Element:
    """The preset's field of view and range, as an even grid of rays."""
    side = np.radians(sensor.azimuth_span_deg) / 2 * (1 - 1 / LIDAR_COLUMNS)
    low, high = np.radians([sensor.min_elevation_deg, sensor.max_elevation_deg])
    return {
        "@name": "lidar",
        "@type": "gpu_lidar",
        "pose": (0, 0, LIDAR_HEIGHT_M, 0, 0, 0),
        "topic": POINTS_TOPIC.removesuffix("/points"),
        "update_rate": 1 / LIDAR_PERIOD_S,
        "lidar": {
            "scan": {
                "horizontal": {"samples": LIDAR_COLUMNS, "min_angle": -side, "max_angle": side},
                "vertical": {"samples": LIDAR_ROWS, "min_angle": low, "max_angle": high},
            },
            "range": {"min": max(sensor.min_range_m, 0.3), "max": sensor.max_range_m},
            "noise": {"type": "gaussian", "mean": 0.0, "stddev": RANGE_NOISE_M},
        },
    }


def _motor(number: int, name: str) -> Element:
    return _system(
        "multicopter-motor-model",
        "MulticopterMotorModel",
        robotNamespace=DRONE,
        jointName=f"{name}_joint",
        linkName=name,
        actuator_number=number,
        turningDirection="ccw" if airframe.ROTORS[number][2] > 0 else "cw",
        motorType="velocity",
        commandSubTopic="motor_speed",
        timeConstantUp=airframe.MOTOR_LAG_S,
        timeConstantDown=airframe.MOTOR_LAG_S,
        maxRotVelocity=MAX_ROTOR_RAD_S,
        motorConstant=FORCE_CONSTANT,
        momentConstant=airframe.TORQUE_PER_THRUST_M,
        # Gazebo's drag is this, times a rotor's speed, times the airspeed across it.
        rotorDragCoefficient=airframe.ROTOR_DRAG_PER_S * airframe.MASS_KG / (4 * MAX_ROTOR_RAD_S * 0.5**0.5),
        rollingMomentCoefficient=0.0,
        rotorVelocitySlowdownSim=10,
    )


def _controller(rotors: list[str]) -> Element:
    rate_gains = np.multiply(airframe.RATE_GAINS_PER_S, airframe.INERTIA_KG_M2)
    configuration = [
        {
            "jointName": f"{name}_joint",
            "forceConstant": FORCE_CONSTANT,
            "momentConstant": airframe.TORQUE_PER_THRUST_M,
            "direction": int(spin),
        }
        for name, (_, _, spin) in zip(rotors, airframe.ROTORS, strict=True)
    ]
    return _system(
        "multicopter-control",
        "MulticopterVelocityControl",
        robotNamespace=DRONE,
        commandSubTopic=TWIST_TOPIC.rpartition("/")[2],
        comLinkName="body",
        velocityGain=(VELOCITY_GAIN_PER_S * airframe.MASS_KG,) * 3,
        attitudeGain=tuple(rate_gains * airframe.ATTITUDE_GAINS_PER_S),
        angularRateGain=tuple(rate_gains * (1, 1, 0.4)),  # it has no limit on yaw torque, which saturates first
        rotorConfiguration={"rotor": configuration},
    )


def _inertial(mass_kg: float, moments: tuple[float, ...]) -> Element:
    return {"mass": mass_kg, "inertia": dict(zip(("ixx", "iyy", "izz"), moments, strict=True))}


def _system(library: str, name: str, **settings: Any) -> Element:
    return {"@filename": f"gz-sim-{library}-system", "@name": f"gz::sim::systems::{name}", **settings}


def _xml(tag: str, content: Any) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if not isinstance(content, dict):
        element.text = " ".join(map(str, content)) if isinstance(content, tuple) else str(content)
        return element
    for key, value in content.items():
        if key.startswith("@"):
            element.set(key[1:], value)
        else:
            element.extend([_xml(key, item) for item in (value if isinstance(value, list) else [value])])
    return element
