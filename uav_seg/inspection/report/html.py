"""The report: one HTML file that needs no network."""

from collections import defaultdict
from datetime import date
from typing import Any

import jinja2
import numpy as np

from uav_seg.inspection.report import tables
from uav_seg.inspection.report.drawings import WIDTH, overview, profile
from uav_seg.inspection.report.implied_wires import implied_wires
from uav_seg.inspection.result import Inspection
from uav_seg.inspection.threats.findings import BORDERLINE_M
from uav_seg.lines.model import Span
from uav_seg.lines.store import PointStore, on_cores
from uav_seg.segmentation.survey import Progress


def report_html(inspection: Inspection, store: PointStore, progress: Progress) -> str:
    findings, conductors = tables.rows(tables.findings(inspection)), tables.rows(tables.conductors(inspection))
    marks = list(zip(inspection.listed, findings, strict=True))[::-1]  # the worst is drawn last, on top
    marks_of, conductors_of, implied_of = defaultdict(list), defaultdict(list), defaultdict(list)
    for finding, row in marks:
        marks_of[finding.span.name].append((finding, row))
    for row in conductors:
        conductors_of[row["span"]].append(row)
    for row in tables.rows(tables.envelopes(inspection)):
        implied_of[row["span"]].append(row)
    totals = dict(zip(inspection.lines.spans, tables.rows(tables.spans(inspection)), strict=True))

    def section(span: Span) -> dict[str, Any]:
        own, covered = marks_of[span.name], inspection.coverage[span]
        return {
            "span": span,
            "totals": totals[span],
            "profile": profile(store, span, covered, [finding for finding, _ in own], inspection.clearance_m),
            "marks": own,
            "conductors": conductors_of[span.name],
            "implied": implied_of[span.name],
        }

    # Every value is escaped, so a name from a file stays text.
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # each page is rendered once
    )
    pages.filters["fixed"] = _fixed
    return pages.get_template("report.html").render(
        inspection=inspection,
        findings=findings,
        towers=tables.rows(tables.towers(inspection)),
        conductors=conductors,
        spans=list(on_cores(section, inspection.lines.spans, progress, "Drawing")),
        marks=marks,
        implied=implied_wires(inspection.lines),
        checked_percent=tables.percent(inspection.checked_share),
        map=overview(store, inspection.lines),
        width=WIDTH,
        borderline_m=BORDERLINE_M,
        today=date.today().isoformat(),
        as_rows=np.atleast_2d,
    )


def _fixed(value: Any, digits: int = 2) -> str:
    return "–" if value is None else f"{value:.{digits}f}"
