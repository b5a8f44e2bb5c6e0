"""The commands that work on files, as functions. Positions are in the cloud's own coordinates and units."""

from uav_seg.api.arguments import load_config
from uav_seg.api.clouds import info, segment, segment_survey
from uav_seg.api.plans import plan, plan_queries

__all__ = ["info", "load_config", "plan", "plan_queries", "segment", "segment_survey"]
