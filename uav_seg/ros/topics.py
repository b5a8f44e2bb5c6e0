"""Names of topics. Launch files import this, and may not see the libraries from pip."""

MAX_LIDARS = 8
SIM_FENCE = "sim_fence"  # the low and the high corner of a simulated world


def cloud_topic(lidar: int) -> str:
    """`points`, `points_2`, and so on, for LiDARs counted from 0."""
    return f"points_{lidar + 1}" if lidar else "points"


def listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
