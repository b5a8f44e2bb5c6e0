"""What the live map remembers of each LiDAR: its field of view, its last scans, and whether it works."""

from collections import deque

from uav_seg.cloud.scan import Scan
from uav_seg.cloud.sensors import SensorModel
from uav_seg.mapping.live.clearing import ENOUGH_SURFACES
from uav_seg.mapping.live.free_space import SILENT_SCANS, Clearance
from uav_seg.mapping.live.inferred_view import INFERRED, InferredView

SILENCE_S = 1.0  # while another LiDAR goes on
_USUAL_PERIOD_S, _LONGEST_PERIOD_S = 0.1, 0.5
TICK_S = 0.004  # between scans of one instant; cells hold times in single precision, which resolves this for hours
_FEW_RETURNS = 50  # with ENOUGH_SURFACES in view; in proportion with fewer


class LidarState:
    def __init__(self, sensor: SensorModel | None, name: str) -> None:
        """With no `sensor`, the field of view is inferred from the returns."""
        self.sensor, self.name = sensor or INFERRED, name
        self._inferred = None if sensor else InferredView()
        self.reset()

    def reset(self) -> None:
        self.views: deque[Clearance] = deque(maxlen=SILENT_SCANS - 1)
        self.has_echoed = False
        self._previous: Scan | None = None
        self._clock = 0.0
        self._covered: str | None = None

    def advance(self, scan: Scan, clock: float) -> float:
        """The map's `clock` after this scan. A stamp that jumps or repeats cannot upset it."""
        elapsed = scan.stamp - self._previous.stamp if self._previous else 0.0
        step = min(max(elapsed, 0.01), _LONGEST_PERIOD_S) if elapsed > 0 else _USUAL_PERIOD_S
        if clock - self._clock > SILENCE_S:
            self.views.clear()
        self._clock = max(self._clock + step, clock + TICK_S)
        if self._inferred:
            self.sensor = self._inferred.widened(scan, self._previous or scan)
        self._previous = scan
        return self._clock

    def is_working(self, returns: int, expected: int) -> bool:
        """Takes the count of a scan's returns, and that of the known cells which should have given some."""
        self.has_echoed |= returns > 0
        covered = returns < _FEW_RETURNS * expected // ENOUGH_SURFACES
        self._covered = f"gave {returns} returns with known surfaces in view: is it covered?" if covered else None
        return self.has_echoed and not covered

    def fault(self, clock: float) -> str | None:
        if clock - self._clock > SILENCE_S:
            return f"{self.name} has sent no scan for {clock - self._clock:.0f} s"
        return self._covered and f"{self.name} {self._covered}"
