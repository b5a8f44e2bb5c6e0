"""What is wrong with the inputs, and how to fix it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uav_seg.cloud.motion_limits import JUMP_M
from uav_seg.sensing.locator import CLOCK_FIX, CLOCK_GAP_S, OTHER_CLOCK_S, STALE_POSE_S
from uav_seg.sensing.messages import WORLD_FRAMES, is_livox, is_static
from uav_seg.sensing.observations import Observations, SeenCloud
from uav_seg.sensing.topics import cloud_topics, odometry_topics, px4_odometry_topics, why_no_clouds

OK, WARNING, ERROR = "ok", "warning", "error"
LEAST_RATE_HZ = 8.0  # the top speed allows for a scan every 0.1 s
FEW_RETURNS = 50
LARGE_CLOUD_BYTES = 500_000
FASTEST_M_S = 30.0
SOCKET_LIMIT = Path("/proc/sys/net/core/rmem_max")


@dataclass(frozen=True)
class Finding:
    level: str
    check: str  # cloud, qos, rate, pose, clock, transform, gpu or bag
    text: str
    fix: str = ""


def diagnose(seen: Observations) -> list[Finding]:
    findings = [
        Finding(ERROR, "cloud" if topic in seen.clouds else "pose", f"{topic}: {cause}", "fix or replace its publisher")
        for topic, cause in seen.refused.items()
    ]
    for topic in seen.clouds:
        if clouds := seen.seen.get(topic):
            findings += [*_contents(topic, clouds), _rate(topic, [cloud.stamp for cloud in clouds])]
            findings += _transport(seen, topic, clouds)
            findings += [_clocks(seen, topic, clouds), _transform(seen, topic, clouds[-1].frame)] if seen.poses else []
        elif topic not in seen.refused:
            findings.append(_no_cloud(seen, topic))
    return [*findings, *_poses(seen)]


def check_gpu() -> Finding:
    import torch

    if torch.cuda.is_available():
        return Finding(OK, "gpu", torch.cuda.get_device_name())
    cause = "finds no CUDA device" if torch.version.cuda else "was built without CUDA"
    fix = "none is needed to fly; for the larger networks, install NVIDIA's driver and a CUDA build of PyTorch"
    return Finding(WARNING, "gpu", f"no GPU: PyTorch {cause}, so empower-lite runs on the CPU", fix)


def _no_cloud(seen: Observations, topic: str) -> Finding:
    if is_livox(kind := seen.types.get(topic, "")):
        fix = "start Livox's driver with xfer_format 0, which sends PointCloud2"
        return Finding(ERROR, "cloud", f"{topic} carries {kind}, which is read only from bags", fix)
    if topic in seen.published:
        fix = "check the LiDAR's power and link; large best-effort clouds also need config/large-messages.xml"
        return Finding(ERROR, "cloud", f"{topic} has a publisher, but no cloud arrived", fix)
    if others := [name for name in cloud_topics(seen.types) if name in seen.published]:
        fix = f"name the LiDAR's topic, with --topic here and points:= at launch: {', '.join(others)}"
        return Finding(ERROR, "cloud", f"nothing publishes {topic}", fix)
    text, fix = why_no_clouds({name: kind for name, kind in seen.types.items() if name in seen.published})
    return Finding(ERROR, "cloud", f"there are {text}", f"{fix}, on this ROS_DOMAIN_ID" if seen.live else fix)


def _contents(topic: str, clouds: list[SeenCloud]) -> Iterator[Finding]:
    returns = int(np.median([cloud.returns for cloud in clouds]))
    text = f"{topic}: {len(clouds)} clouds in '{clouds[-1].frame}', of about {returns:,} return{'s' * (returns != 1)}"
    if returns < FEW_RETURNS:
        fix = "uncover the LiDAR, give it something to see, and turn off any filter in its driver"
        yield Finding(WARNING if returns > 1 else ERROR, "cloud", text, fix)
        return
    yield Finding(OK, "cloud", text)
    if not any(cloud.has_times for cloud in clouds) and clouds[-1].frame not in WORLD_FRAMES:
        fix = "choose the driver's point type with a time field, on the header's clock, unless it deskews already"
        yield Finding(WARNING, "cloud", f"{topic}: points have no usable times, so motion will smear them", fix)


def _rate(name: str, stamps: list[float]) -> Finding:
    steps, fix = np.diff(stamps), "raise it to 10 Hz or more, and check for a full CPU, network or disk"
    if not len(steps):
        return Finding(ERROR, "rate", f"{name}: only one message", fix)
    if (steps < -1.0).any() or not (steps > 0).any():
        return Finding(ERROR, "clock", f"{name}: its stamps go back or stand still", CLOCK_FIX)
    rate = 1 / steps.mean()
    text = f"{name}: {rate:.1f} Hz, with a longest gap of {steps.max():.2f} s"
    if rate < LEAST_RATE_HZ or steps.max() > STALE_POSE_S:
        return Finding(ERROR if rate < 1 / STALE_POSE_S else WARNING, "rate", text, fix)
    return Finding(OK, "rate", text)


def _transport(seen: Observations, topic: str, clouds: list[SeenCloud]) -> Iterator[Finding]:
    if not seen.live:
        return
    size = max(cloud.size for cloud in clouds)
    if topic not in seen.best_effort:
        yield Finding(OK, "qos", f"{topic} is reliable, and the nodes will match that")
    elif size > LARGE_CLOUD_BYTES and SOCKET_LIMIT.exists() and int(SOCKET_LIMIT.read_text()) < 2 * size:
        text = f"{topic} is best effort, and sockets cannot hold its {size / 1e6:.1f} MB clouds, so some may be lost"
        fix = "give the driver config/large-messages.xml too, or run sudo sysctl net.core.rmem_max=33554432"
        yield Finding(WARNING, "qos", text, fix)
    else:
        yield Finding(OK, "qos", f"{topic} is best effort, and the nodes will match that; a reliable listener is deaf")


def _clocks(seen: Observations, topic: str, clouds: list[SeenCloud]) -> Finding:
    arrived, stamps = np.array(seen.poses)[:, :2].T
    gap = float(np.median(stamps - arrived) - np.median([cloud.end - cloud.arrived for cloud in clouds]))
    if abs(gap) <= CLOCK_GAP_S:
        return Finding(OK, "clock", f"{topic} and the poses agree within {abs(gap):.2f} s")
    text = f"{topic} is stamped {clouds[-1].end:.3f} s when the poses are stamped {clouds[-1].end + gap:.3f} s"
    return Finding(ERROR, "clock", text, CLOCK_FIX + ("" if seen.live else f"; replay with --time-offset {gap:.3f}"))


def _transform(seen: Observations, topic: str, frame: str) -> Finding:
    tree, world, body = seen.locator.tree, seen.locator.odometry_frame, seen.locator.body_frame
    if seen.locator.knows(frame):
        kind = "on board" if frame != world and tree.carries(body, frame) else "a world frame"
        return Finding(OK, "transform", f"{topic}: '{frame}' is {kind}")
    fix = (
        "publish it, with the measured numbers: ros2 run tf2_ros static_transform_publisher --x 0 --y 0 --z 0 "
        f"--roll 0 --pitch 0 --yaw 0 --frame-id {body} --child-frame-id {tree.ancestry(frame)[-1]}"
    )
    if frame in WORLD_FRAMES:
        fix = f"use the odometry that is given in '{frame}', or publish the transform from it to '{world}'"
    else:
        fix += "; or launch with mount:=" if seen.live else "; or replay with --mount"
    return Finding(ERROR, "transform", f"{topic}: no transform joins '{frame}' to '{body}' or '{world}'", fix)


def _poses(seen: Observations) -> Iterator[Finding]:
    world, body = seen.locator.odometry_frame, seen.locator.body_frame
    if any(map(is_static, seen.volatile)):
        text = "a publisher of /tf_static is volatile, so the nodes do not hear it"
        yield Finding(WARNING, "qos", text, "publish it transient local, as StaticTransformBroadcaster does")
    if not seen.poses:
        topics = odometry_topics(seen.types) + px4_odometry_topics(seen.types)
        others = [name for name in topics if name in seen.published and name != seen.odometry]
        links = "; ".join(" ".join(link) for link in seen.locator.tree.moving_links()[:10])
        fix = "run an odometry, such as FAST-LIO or the autopilot's" + ("" if seen.live else ", and record it")
        fix = f"name the frames, with --frames here and frames.odometry and frames.body: {links}" if links else fix
        fix = f"name its topic, with --odometry here and odometry:= at launch: {', '.join(others)}" if others else fix
        yield Finding(ERROR, "pose", f"no pose: no odometry, and /tf does not move '{body}' in '{world}'", fix)
        return
    source = seen.odometry if seen.locator.hears_odometry else "/tf"
    poses = np.array(seen.poses)
    steps = np.linalg.norm(np.diff(poses[:, 2:], axis=0), axis=1)
    if (jumps := steps > JUMP_M + FASTEST_M_S * np.abs(np.diff(poses[:, 1]))).any():
        fix = "use a continuous odometry, not a pose that loop closure or GNSS corrects: each jump resets the map"
        yield Finding(WARNING, "pose", f"{source} jumps by up to {steps[jumps].max():.1f} m", fix)
    else:
        yield Finding(OK, "pose", f"{source} gives '{body}' in '{world}'")
    if fault := seen.upright.fault(world):
        yield Finding(ERROR, "pose", *fault)
    yield _rate(str(source), poses[:, 1].tolist())
    late = float(np.median(poses[:, 0] - poses[:, 1]))
    if seen.live and abs(late) > STALE_POSE_S:
        text = f"poses are stamped {poses[-1, 1]:.3f} s when this computer's ROS clock reads {poses[-1, 0]:.3f} s"
        fix = "give every node the same use_sim_time, and synchronise the computers, as with chrony"
        yield Finding(ERROR if 0 < late < OTHER_CLOCK_S else WARNING, "clock", text, fix)
