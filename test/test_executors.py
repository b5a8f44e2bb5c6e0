"""A Dask scheduler and its workers, as processes on loopback."""

import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager

import numpy as np
import pytest

from uav_seg import api, executors
from uav_seg.cli.main import main
from uav_seg.errors import UavSegError
from uav_seg.executors import cluster
from uav_seg.models.compiled_lite import CompiledLite
from uav_seg.runtime.threads import in_order
from uav_seg.sim.campaign import simulate
from uav_seg.sim.flight import Setup
from uav_seg.sim.labelling import Labels
from uav_seg.sim.results import TIMINGS

distributed = pytest.importorskip("distributed")

PATIENCE_S = 600
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask_process(kind, *arguments):
    process = subprocess.Popen([sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *map(str, arguments)])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until(condition):
    end = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


@contextmanager
def scheduler(folder):
    with dask_process("scheduler", "--port", 0, "--scheduler-file", folder / "scheduler.json") as process:
        file = folder / "scheduler.json"
        wait_until(lambda: file.exists() and file.read_text().endswith("\n}"))
        with distributed.Client(scheduler_file=str(file), timeout=PATIENCE_S, set_as_default=False) as client:
            yield process, client


@contextmanager
def worker(client, folder):
    """Yields its process and its address."""
    before, options = set(client.nthreads()), ["--no-nanny", "--nthreads", 1, "--memory-limit", 0]
    with dask_process("worker", client.scheduler.address, "--local-directory", folder, *options) as process:
        wait_until(lambda: set(client.nthreads()) - before)
        yield process, *set(client.nthreads()) - before


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with scheduler(folder) as (_, client), worker(client, folder):
        yield client


class Unlucky(Executor):
    """The cluster's executor, except that a second worker does the first job and is killed while it holds the next."""

    def __init__(self, client, executor, victim, address):
        self.client, self.executor, self.victim, self.address, self.futures = client, executor, victim, address, []
        self.to_victim = client.get_executor(pure=False, workers=[address], allow_other_workers=True)

    def submit(self, *job):
        if len(self.futures) == 1:
            assert wait(self.futures, PATIENCE_S).done
            self.victim.send_signal(signal.SIGSTOP)
        self.futures.append((self.to_victim if len(self.futures) < 2 else self.executor).submit(*job))
        if len(self.futures) == 2:
            wait_until(lambda: any(self.client.processing([self.address]).values()))
            self.victim.kill()
        return self.futures[-1]


@pytest.fixture
def unlucky(client, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_S", PATIENCE_S)
    with worker(client, tmp_path_factory.mktemp("victim")) as (victim, address):
        with cluster(client.scheduler.address) as executor:
            yield Unlucky(client, executor, victim, address)
        assert victim.wait(PATIENCE_S) == -signal.SIGKILL
    wait_until(lambda: address not in client.nthreads())


def test_tiles_come_out_the_same_though_a_worker_is_killed(client, unlucky, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(CompiledLite, "tile_voxels", 15_000)
    rng = np.random.default_rng(0)
    ground, crowns = rng.uniform(0, (300, 30, 0.05), (30_000, 3)), rng.uniform(0, (300, 30, 9), (9000, 3))
    np.save(source := tmp_path / "in.npy", np.vstack([ground, crowns]))
    api.segment_survey(source, tmp_path / "here.npy", device="cpu")
    api.segment_survey(source, tmp_path / "killed.npy", device="cpu", executor=unlucky)
    options = ["--device", "cpu", "--scheduler", client.scheduler.address, "--json"]
    assert main(["segment", str(source), str(tmp_path / "command.npy"), *options]) == 0
    assert json.loads(capsys.readouterr().out)["points"] == 39_000
    assert len(unlucky.futures) >= 2
    assert len({(tmp_path / f"{name}.npy").read_bytes() for name in ("here", "killed", "command")}) == 1


def test_flights_come_out_the_same_though_a_worker_is_killed(client, unlucky, tmp_path, monkeypatch, capsys):
    (tmp_path / "hop.yaml").write_text("start: [0, 0, 5]\ngoal: [2, 0, 5]\nfence: [[-8, -8], [8, 8]]\n")
    setup = Setup(str(tmp_path / "hop.yaml"), "vlp16", labels=Labels.DEAD)
    here, there = simulate(setup, [1])[0], simulate(setup, [0, 1], workers=unlucky)[1]
    assert here.model_dump(exclude=TIMINGS) == there.model_dump(exclude=TIMINGS)

    monkeypatch.chdir(tmp_path)  # which is not the worker's folder
    assert main(f"sim hop.yaml --sensor vlp16 --labels dead --scheduler {client.scheduler.address} --json".split()) == 0
    assert json.loads(capsys.readouterr().out)["flights"] == 1


def test_a_lost_scheduler_ends_the_job(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_S", 3)
    with scheduler(tmp_path) as (process, client):
        address = client.scheduler.address
        client.close()
        with pytest.raises(UavSegError, match="scheduler"), cluster(address) as executor:
            future = executor.submit(abs, 1)
            process.kill()
            future.result(PATIENCE_S)


def test_an_address_with_no_scheduler_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(executors, "CONNECT_S", 0.2)
    with socket.socket() as held:  # bound and not listening, so that nothing else has this port
        held.bind(("127.0.0.1", 0))
        assert main(["segment", "a.laz", "b.laz", "--scheduler", f"tcp://127.0.0.1:{held.getsockname()[1]}"]) == 2
    assert "no Dask scheduler answers" in capsys.readouterr().err


def test_only_a_few_items_are_taken_ahead():
    items = iter(range(100))
    with ThreadPoolExecutor(2) as pool:
        results = in_order(pool, abs, items, 3)
        assert [next(results), next(results), next(items)] == [0, 1, 4]
