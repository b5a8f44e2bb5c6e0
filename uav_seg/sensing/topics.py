"""Which topics are the LiDAR's and the odometry's, given every topic's type."""

from collections.abc import Mapping

from uav_seg.sensing.messages import CLOUD, ODOMETRY, is_livox
from uav_seg.sensing.px4 import PX4_ODOMETRY, is_px4_estimate

_OUR_OUTPUTS = ("segmented_points", "occupancy")
_PACKET_TYPES = ("Packet", "VelodyneScan", "PandarScan", "UdpFrame")


def cloud_topics(types: Mapping[str, str]) -> list[str]:
    clouds = (name for name, kind in types.items() if kind == CLOUD or is_livox(kind))
    return sorted(name for name in clouds if name.rpartition("/")[2] not in _OUR_OUTPUTS)


def odometry_topics(types: Mapping[str, str]) -> list[str]:
    return sorted(name for name, kind in types.items() if kind == ODOMETRY)


def px4_odometry_topics(types: Mapping[str, str]) -> list[str]:
    return sorted(name for name, kind in types.items() if kind == PX4_ODOMETRY and is_px4_estimate(name))


def why_no_clouds(types: Mapping[str, str]) -> tuple[str, str]:
    """What there is in place of a cloud topic, and what to do about it."""
    packets = [f"{name} ({kind})" for name, kind in types.items() if any(word in kind for word in _PACKET_TYPES)]
    if packets:
        return (
            f"no point clouds, only raw LiDAR packets on {', '.join(packets)}",
            "run the packets through the LiDAR's driver, which makes PointCloud2 of them",
        )
    return (
        f"no point clouds among the topics {', '.join(sorted(types)[:20])}",
        "the LiDAR's driver must publish PointCloud2",
    )
