"""All that an inspection found."""

from dataclasses import dataclass

from uav_seg.cloud.frame import Frame
from uav_seg.inspection.findings import Finding, Threats
from uav_seg.lines.model import Lines
from uav_seg.segmentation.sizes import Sizes


@dataclass(frozen=True)
class Inspection:
    """Positions are in the metres of `frame`; `frame.from_metres` gives the file's own coordinates."""

    name: str  # of the file or folder
    frame: Frame
    points: int
    sizes: Sizes
    labels: str  # where they came from
    clearance_m: float
    lines: Lines
    threats: Threats
    cautions: tuple[str, ...]  # where "no finding" does not mean "clear"

    @property
    def listed(self) -> tuple[Finding, ...]:
        return self.threats.findings + self.threats.borderline + self.threats.fall_risks
