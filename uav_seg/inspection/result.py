"""All that an inspection found."""

from dataclasses import dataclass

from uav_seg.cloud.frame import Frame
from uav_seg.inspection.coverage import Coverage
from uav_seg.inspection.threats.findings import Finding, Threats
from uav_seg.lines.model import Lines, Span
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
    coverage: dict[Span, Coverage]
    cautions: tuple[str, ...]  # where "no finding" does not mean "clear"

    @property
    def listed(self) -> tuple[Finding, ...]:
        return self.threats.findings + self.threats.borderline + self.threats.fall_risks

    @property
    def checked_share(self) -> float:
        """Of the length of all spans."""
        length = sum(span.length_m for span in self.coverage)
        return sum(span.length_m * own.checked_share for span, own in self.coverage.items()) / (length or 1.0)
