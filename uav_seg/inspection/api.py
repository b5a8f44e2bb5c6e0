"""`uav-seg inspect` as a function."""

from concurrent.futures import Executor
from pathlib import Path

from uav_seg.api.arguments import Source, as_cloud
from uav_seg.cloud.cloud import Cloud
from uav_seg.errors import InputError
from uav_seg.inspection.cautions import cautions
from uav_seg.inspection.coverage import coverage
from uav_seg.inspection.report.geojson import geojson_text
from uav_seg.inspection.report.html import report_html
from uav_seg.inspection.report.tables import FIRST_COLUMNS, TABLES, csv_text
from uav_seg.inspection.result import Inspection
from uav_seg.inspection.survey import check_folder, open_store
from uav_seg.inspection.threats.findings import TALLEST_TREE_M, find_threats
from uav_seg.io.outputs.atomic import all_or_none, atomic_path
from uav_seg.io.outputs.own_files import check_own, starts_as
from uav_seg.lines.find import lines_in
from uav_seg.lines.store import on_cores
from uav_seg.segmentation.survey import Progress

REPORT, GEOJSON = "report.html", "inspection.geojson"
SIGNATURE = b"<title>Line inspection: "  # of every version's report


def inspect(
    source: Source,
    out: str | Path | None = None,
    *,
    clearance_m: float = 5.0,
    trust_labels: bool = False,
    model: str | Path = "auto",
    device: str = "auto",
    crs: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """The lines in a file or a folder of tiles, and what threatens them. The folder `out` gets the report."""
    clearance_m = float(clearance_m)
    if not 0 < clearance_m <= TALLEST_TREE_M:
        raise InputError(f"the clearance must be over 0 and at most {TALLEST_TREE_M:g} m, not {clearance_m:g}")
    if not isinstance(source, (str, Path)):
        source = as_cloud(source, crs)
    if out is not None:
        check_folder(Path(out), (REPORT, GEOJSON, *TABLES), source)
        _check_own(Path(out))
    name = "cloud" if isinstance(source, Cloud) else Path(source).resolve().name
    progress = progress or (lambda *_: None)
    with open_store(source, out, None if trust_labels else model, device, crs, executor, progress) as opened:
        survey, store, sizes = opened
        lines = lines_in(store, progress)
        threats = find_threats(store, lines, clearance_m, progress)
        covered = on_cores(lambda span: coverage(store, span, clearance_m), lines.spans, progress, "Checking the land")
        of_spans = dict(zip(lines.spans, covered, strict=True))
        inspection = Inspection(
            name=name,
            frame=survey.frame,
            points=survey.points,
            sizes=sizes,
            labels="the survey's own" if trust_labels else f"model {Path(model).name}",
            clearance_m=clearance_m,
            lines=lines,
            threats=threats,
            coverage=of_spans,
            cautions=tuple(cautions(lines, threats, of_spans, clearance_m, survey.frame)),
        )
        if out is not None:
            _write(Path(out), inspection, report_html(inspection, store, progress))
    return inspection


def _check_own(out: Path) -> None:
    """Our files are only ever written with a report. An older one had fewer tables, so each shows its header too."""
    has_report = (out / REPORT).is_file() and SIGNATURE in (out / REPORT).read_bytes()
    for file in (REPORT, GEOJSON, *TABLES):
        check_own(out / file, lambda path: has_report and starts_as(path, FIRST_COLUMNS.get(path.name, "")))


def _write(out: Path, inspection: Inspection, report: str) -> None:
    texts = {name: csv_text(table(inspection)) for name, table in TABLES.items()}
    with all_or_none():
        for name, text in {**texts, GEOJSON: geojson_text(inspection), REPORT: report}.items():
            with atomic_path(out / name) as temporary:
                temporary.write_bytes(text.encode(errors="replace"))
