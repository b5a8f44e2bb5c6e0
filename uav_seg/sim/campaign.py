"""Many flights in parallel, with results that are kept as they come."""

import gc
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from uav_seg.errors import InputError, UavSegError
from uav_seg.io.outputs.atomic import atomic_path, check_output
from uav_seg.io.outputs.claims import claim
from uav_seg.models.catalogue import SHIPPED
from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.results import Result
from uav_seg.sim.workers import process_pool

FORMAT_VERSION = 1


def simulate(
    setup: Setup,
    seeds: Sequence[int],
    out: str | Path | None = None,
    workers: int | Executor = 1,
    on_result: Callable[[Result], object] = lambda result: None,
) -> list[Result]:
    """Fly each seed, in this process, in that many processes, or on any executor.

    Seeds that this setup already has in the folder `out` are not flown again. `on_result` gets the ones that are.
    """
    log, seeds = ResultLog(Path(out), setup) if out else None, [int(seed) for seed in seeds]
    with claim(log.path if log else None):
        results = log.read() if log else {}
        for result in _fly_all(setup, [seed for seed in dict.fromkeys(seeds) if seed not in results], workers):
            results[result.seed] = result
            if log:
                log.append(result)
            on_result(result)
    return [results[seed] for seed in seeds]


def fly(setup: Setup, seed: int) -> Result:
    result = Flight(setup, seed).run()
    gc.collect()  # its map is in a cycle, and Python counts objects, not bytes: a campaign's would pile up
    return result


def _fly_all(setup: Setup, seeds: list[int], workers: int | Executor) -> Iterator[Result]:
    with ExitStack() as stack:
        if isinstance(workers, int):
            if min(workers, len(seeds)) <= 1:
                yield from (fly(setup, seed) for seed in seeds)
                return
            workers = stack.enter_context(process_pool(workers))
        futures = [workers.submit(fly, setup, seed) for seed in seeds]
        for future in futures:
            stack.callback(future.cancel)
        try:
            yield from (future.result() for future in as_completed(futures))
        except BrokenExecutor as error:
            raise UavSegError("a worker was killed, perhaps for lack of memory: run again with fewer jobs") from error


class ResultLog:
    """JSON lines: the format's version and the setup, then a line for each flight. Each setup has its own file."""

    def __init__(self, folder: Path, setup: Setup) -> None:
        self.header = json.dumps({"version": FORMAT_VERSION, "setup": _describe(setup)}, sort_keys=True)
        self.path = folder / f"{Path(setup.scenario).stem}-{_digest(self.header.encode())}.jsonl"

    def read(self) -> dict[int, Result]:
        """The results so far, by seed."""
        if not self.path.exists():
            check_output(self.path)
            return {}
        header, ended, _ = self.path.read_bytes().partition(b"\n")
        if not ended or header.strip() != self.header.encode():
            fault = _format_fault(header) or "holds the results of other settings"
            raise InputError(f"{self.path} {fault}: move it, or choose another folder")
        return read_results(self.path)

    def append(self, result: Result) -> None:
        if not self.path.exists():
            with atomic_path(self.path) as new:
                new.write_text(self.header + "\n", encoding="utf-8")
        with self.path.open("rb+") as file:
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":  # the last run was killed while it wrote
                file.truncate(file.seek(self.path.read_bytes().rindex(b"\n") + 1))
            file.write(result.model_dump_json().encode() + b"\n")


def read_results(path: Path) -> dict[int, Result]:
    """A campaign's results by seed, whatever its setup and release. A last line that was cut short is left out."""
    header, *lines = path.read_bytes().split(b"\n")
    if fault := _format_fault(header):
        raise InputError(f"{path} {fault}")
    results = {}
    for number, line in enumerate(lines[:-1], 2):
        try:
            result = Result.model_validate_json(line)
        except ValidationError as error:
            raise InputError(f"{path}: line {number} is not a flight's result; delete it to go on") from error
        results[result.seed] = result
    return results


def _format_fault(header: bytes) -> str:
    try:
        stated = json.loads(header)["version"]
    except (ValueError, LookupError, TypeError):
        return "is not a campaign's results"
    if stated != FORMAT_VERSION:
        return f"is of version {stated!r:.20}, and this release reads version {FORMAT_VERSION}"
    return ""


def _describe(setup: Setup) -> dict[str, Any]:
    return {
        "uav_seg": version("uav_seg"),
        "scenario": _name_or_content(setup.scenario),
        "sensor": setup.sensor,
        "model": _weights(setup.model) if setup.labels.need_a_model else None,
        "labels": setup.labels.value,
        "config": setup.config.model_dump(mode="json"),
        "known_world": setup.known_world,
        "pipeline": setup.pipeline_type.__qualname__,
        "conditions": setup.conditions.value,
        "mount_pitch_deg": setup.mount_pitch_deg,
        "charge_planning": setup.charge_planning,
    }


def _weights(model: str) -> list[str]:
    return [_name_or_content(str(name)) for name in (model, *SHIPPED.values())]


def _name_or_content(name: str) -> str:
    """A file counts by what it holds, so that an edit starts a new campaign."""
    return _digest(Path(name).read_bytes()) if Path(name).is_file() else name


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]
