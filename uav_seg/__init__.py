"""Power-line-aware LiDAR segmentation and trajectory planning for drones."""

from importlib import import_module
from typing import Any

from uav_seg.runtime.kernel_cache import ensure_writable_cache

ensure_writable_cache()

# Each name is imported when it is first used, so that importing the package loads neither torch nor Numba.
_HOMES = {
    "info": "api",
    "segment": "api",
    "plan": "api",
    "plan_queries": "api",
    "segment_survey": "api",
    "inspect": "inspection.api",
    "route": "missions.route",
    "train": "training.loop",
    "evaluate": "training.evaluation",
    "simulate": "sim.campaign",
    "Pilot": "pilot",
    "Setup": "sim.flight",
    "read_cloud": "io.clouds",
    "write_cloud": "io.clouds",
    "Cloud": "cloud.cloud",
    "Label": "cloud.classes",
    "Config": "config",
    "Failure": "errors",
    "InputError": "errors",
    "PlanningError": "errors",
    "UavSegError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uav_seg' has no attribute '{name}'")
    return getattr(import_module(f"uav_seg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
