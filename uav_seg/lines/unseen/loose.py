"""The hits that no conductor explains."""

import numpy as np

from uav_seg.lines.catenary import Wire
from uav_seg.lines.groups import near, tree_of
from uav_seg.lines.measured.hits import Hits
from uav_seg.lines.measured.traces import Trace
from uav_seg.lines.model import Span, Tower
from uav_seg.lines.unseen.stays import REACH_SHARE
from uav_seg.lines.unseen.untraced import untraced_rows

_ON_WIRE_M = 1.5
_LONGEST_ARM_M = 8.0  # of a pole
_LOOSE_SHARE = 0.2  # of a row's hits
_MOST_RUN_ON_M = 10.0


class Loose:
    """Rows are those of `hits`."""

    def __init__(self, hits: Hits, traces: list[Trace], spans: list[Span]) -> None:
        curves = np.concatenate([hits.xyz[:0], *(one.curve(1.0) for span in spans for one in span.conductors)])
        is_loose, in_a_row = ~near(hits.xyz, curves, _ON_WIRE_M), np.zeros(len(hits.xyz), bool)
        for trace in traces:
            in_a_row[trace.rows] = trace.length_m > _LONGEST_ARM_M
        self.xyz, self._rows = hits.xyz, np.flatnonzero(is_loose & hits.in_open_air)
        self._plan, self._of_wires = tree_of(hits.xyz[self._rows, :2]), hits.labelled | in_a_row
        self.labelled = hits.xyz[self._rows[hits.labelled[self._rows]]]  # (L, 3) in open air
        self.arms = tree_of(hits.xyz[is_loose & hits.labelled & ~in_a_row])  # those that may be steel after all
        self.wires = tuple(self._run_on(trace) for trace in traces if is_loose[trace.rows].mean() > _LOOSE_SHARE)
        self.is_stray = np.zeros(len(hits.xyz), bool)  # set for those that turn out to be in a span

    def rows_around(self, place: np.ndarray, reach_m: float) -> np.ndarray:
        """Of those in open air, in plan."""
        return self._rows[self._plan.query_ball_point(place, reach_m)]

    def around(self, place: np.ndarray, reach_m: float) -> np.ndarray:
        """(N, 3): those of them that are from wires, by their label or by their row."""
        rows = self.rows_around(place, reach_m)
        return self.xyz[rows[self._of_wires[rows]]]

    def untraced(self, towers: list[Tower]) -> list[np.ndarray]:
        """The rows of each long group. Stays, jumpers and birds make none."""
        wanted = self._of_wires.copy()
        for tower in towers:
            wanted[self.rows_around(tower.position[:2], REACH_SHARE * tower.height_m)] = False
        rows = self._rows[wanted[self._rows]]
        return [rows[own] for own in untraced_rows(self.xyz[rows])]

    def _run_on(self, trace: Trace) -> Wire:
        """A wire does not end at its last return."""
        gaps = np.diff(np.sort(trace.wire.stations(self.xyz[trace.rows])))
        gap = min(float(np.quantile(gaps, 0.9)), _MOST_RUN_ON_M)
        return trace.wire._replace(first=trace.wire.first - gap, last=trace.wire.last + gap)
