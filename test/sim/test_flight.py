import csv
import gc
import json
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from uav_seg.cli.main import main
from uav_seg.cli.sim import fly_and_draw
from uav_seg.cloud.scan import Scan
from uav_seg.cloud.trajectory import STEP_S, Trajectory
from uav_seg.config import Config, Margins
from uav_seg.errors import InputError
from uav_seg.flight.navigator import Mode, Update
from uav_seg.flight.promise import promise_for
from uav_seg.pipeline import Pipeline
from uav_seg.sim.campaign import ResultLog, read_results, simulate
from uav_seg.sim.flight import Flight, Setup
from uav_seg.sim.labelling import Labels, make_labeller
from uav_seg.sim.results import TIMINGS, Outcome, summarise

HOP = "start: [0, 0, 5]\ngoal: [6, 0, 5]\nfence: [[-15, -15], [15, 15]]\n"
WALL = (
    "start: [-12, 0, 5]\ngoal: [12, 0, 5]\nfence: [[-20, -20], [20, 20]]\n"
    "buildings: [{at: [0, 0], use: block, roof: flat, size_m: [6, 6, 20]}]\n"
)


class Blind:
    """Flies straight to the goal, whatever is in the way."""

    def __init__(self, config, sensor, mount_rotation):
        self.sent, self.navigator = False, SimpleNamespace(promise=promise_for(sensor, mount_rotation, config))

    def warm_up(self):
        pass

    def check_placing(self, scan):
        pass

    def set_waypoints(self, waypoints):
        self.goal = waypoints[-1]

    def seconds(self, length_m):
        return max(4, round(length_m / 3.5))

    def step(self, scan, state, now):
        if self.sent:
            return Update(None, None, Mode.FLYING)
        self.sent, way = True, self.goal - state.position
        seconds = self.seconds(np.linalg.norm(way))
        angle = np.linspace(0, 2 * np.pi, round(seconds / STEP_S) + 1)[:, None]
        rows = (
            (angle - np.sin(angle)) / 2 / np.pi,
            (1 - np.cos(angle)) / seconds,
            np.sin(angle) * 2 * np.pi / seconds**2,
        )
        position, velocity, acceleration = (share * way for share in rows)
        return Update(
            Trajectory(now, state.position + position, velocity, acceleration, 0 * angle[:, 0]), None, Mode.FLYING
        )


def make_setup(folder, text, **options):
    (folder / "site.yaml").write_text(text)
    return Setup(str(folder / "site.yaml"), "vlp16", labels=Labels.DEAD, **options)


def repeatable(result):
    """A kernel that was just compiled rounds otherwise than one from the cache."""
    values = result.model_dump(exclude=TIMINGS)
    return {name: round(value, 6) if isinstance(value, float) else value for name, value in values.items()}


def test_a_blind_pilot_hits_what_the_pipeline_flies_round(tmp_path):
    setup = make_setup(tmp_path, WALL)
    blind, seeing = simulate(replace(setup, pipeline_type=Blind), [1]) + simulate(setup, [1])
    assert blind.outcome is Outcome.COLLIDED
    assert seeing.outcome is Outcome.REACHED
    assert seeing.least_distance_m > 0.7
    assert seeing.tracking_error_m < 0.35
    summary = summarise([blind, seeing])
    assert (summary["flights"], summary["reached"], summary["collisions"]) == (2, 1, 1)


def test_a_forward_sensor_gets_out_of_the_nook_that_it_starts_in():
    """In this seed, the search's lattice has room for one place only."""
    flight = Flight(Setup("city", "avia", labels=Labels.DEAD, conditions="mild"), 40022)
    assert any(np.linalg.norm(flight.step().true_position - flight.world.start) > 4 for _ in range(600))


def test_scans_from_a_leaning_drone_put_the_ground_where_it_is(tmp_path):
    steps = []
    Flight(make_setup(tmp_path, HOP, pipeline_type=Blind, conditions="mild"), 0).run(steps.append)
    assert max(np.degrees(np.arccos(step.scan.rotation[2, 2])) for step in steps) > 10
    assert max(np.percentile(np.abs(step.scan.xyz[:, 2]), 90) for step in steps) < 0.2


def test_a_trajectory_reaches_the_vehicle_only_after_the_latency(tmp_path):
    flight = Flight(make_setup(tmp_path, HOP, pipeline_type=Blind, conditions="mild"), 0)
    sent = flight.step().update.trajectory
    flight.step()
    assert flight.drone.vehicle.trajectory is None
    flight.step()
    assert flight.drone.vehicle.trajectory is sent


@pytest.mark.parametrize(("charged", "scans"), [(False, 2), (True, 4)])
def test_planning_time_delays_the_trajectory_if_it_is_charged(tmp_path, monkeypatch, charged, scans):
    clock = [0.0]
    monkeypatch.setattr("uav_seg.sim.stopwatch.process_time", lambda: clock[0])

    class Slow(Blind):
        def step(self, scan, state, now):
            clock[0] += 0.0 if self.sent else 0.3
            return super().step(scan, state, now)

    flight = Flight(make_setup(tmp_path, HOP, pipeline_type=Slow, conditions="mild", charge_planning=charged), 0)
    flight.step()
    assert [flight.step() and flight.drone.vehicle.trajectory is None for _ in range(5)].index(False) == scans - 1
    result = flight.run()
    assert (result.processor_latency_ms[:2], result.stack_processor_s, result.network_processor_s) == ([300, 0], 0.3, 0)
    assert summarise([result])["stack_load"] == pytest.approx(0.3 / result.duration_s, abs=1e-3)


def test_the_follower_refuses_a_trajectory_beyond_the_limits_that_a_mild_flight_takes(tmp_path):
    class Rash(Blind):
        def seconds(self, length_m):
            return 2

    setup = make_setup(tmp_path, HOP, pipeline_type=Rash)
    harsh, mild = (Flight(replace(setup, conditions=each), 0).run() for each in ("harsh", "mild"))
    assert (harsh.outcome, harsh.follower_refusals, mild.outcome) == (Outcome.STALLED, 1, Outcome.REACHED)
    assert "acceleration_m_s2" in harsh.follower_complaint
    assert harsh.goal_distance_m == pytest.approx(6, abs=0.3)


def test_a_harsh_flight_has_a_fence_only_if_a_file_gives_one(tmp_path):
    def fence(scenario, conditions):
        setup = Setup(scenario, "vlp16", "none", pipeline_type=Blind, conditions=conditions)
        return Flight(setup, 0).config.planner.bounds

    assert fence("city", "harsh") is fence("open", "harsh") is None
    assert fence("city", "mild")
    assert fence(make_setup(tmp_path, HOP).scenario, "harsh")[:2] == (-15, -15)


def test_a_flight_that_arrives_fails_if_it_broke_a_margin(tmp_path):
    text = "start: [0, 0, 15]\ngoal: [30, 0, 15]\nwires: [{ends: [[15, -30, 19], [15, 30, 19]], reflectance: %g}]"
    seen, unseen = (
        Flight(replace(make_setup(tmp_path, text % share, pipeline_type=Blind), sensor="os1"), 0).run()
        for share in (0.2, 0)
    )
    assert seen.outcome is unseen.outcome is Outcome.REACHED
    assert seen.broken_margins == {"wire": pytest.approx(4, abs=0.2)}
    assert (unseen.least_wire_distance_m, unseen.least_returned_wire_distance_m) == (pytest.approx(4, abs=0.2), None)
    assert (seen.failed, unseen.failed) == (True, False)
    summary = summarise([seen, unseen])
    assert (summary["broken_margins"], summary["median_time_to_goal_s"]) == (1, seen.duration_s)
    assert summary["total_time_to_goal_s"] == pytest.approx(2 * seen.duration_s)


def test_a_seed_flies_the_same_alone_and_in_another_process(tmp_path):
    setup = replace(make_setup(tmp_path, HOP), labels=Labels.RANDOM)
    together = simulate(setup, [3, 4], workers=2)
    assert repeatable(Flight(setup, 4).run()) == repeatable(together[1]) != repeatable(together[0])


def test_a_campaign_goes_on_where_it_was_killed(tmp_path):
    setup, flown = make_setup(tmp_path, HOP, pipeline_type=Blind), []
    first = simulate(setup, [0, 1], str(tmp_path))
    log = ResultLog(tmp_path, setup).path
    log.write_bytes(log.read_bytes()[:-40])
    with ThreadPoolExecutor(1) as executor:
        again = simulate(setup, [0, 1, 2], tmp_path, executor, flown.append)
    assert sorted(result.seed for result in flown) == [1, 2]
    assert again[0] == first[0]
    assert repeatable(again[1]) == repeatable(first[1])
    assert sorted(ResultLog(tmp_path, setup).read()) == [0, 1, 2]


def test_a_campaign_keeps_no_map_of_a_flight_that_is_over(tmp_path):
    maps = []

    class Watched(Pipeline):
        def warm_up(self):
            maps.append(weakref.ref(self.map))

    gc.disable()
    try:
        simulate(make_setup(tmp_path, HOP, pipeline_type=Watched), [0])
        assert [each() for each in maps] == [None]
    finally:
        gc.enable()


def test_a_result_of_format_1_opens(tmp_path):
    stored = (
        '{"scenario": "city", "seed": 4, "sensor": "os1", "outcome": "reached", "starts_on_ground": false, '
        '"open_land": false, "goal_rise_m": -24.5, "goal_distance_m": 0.16, "least_distance_m": 2.65, '
        '"least_wire_distance_m": null, "duration_s": 27.5, "path_length_m": 79.08, "known_world_length_m": null, '
        '"tracking_error_m": 0.14, "seconds_in_mode": {"flying": 27.5}, "last_reason": "", '
        '"latency_ms": [149.3, 46.6], "real_time_factor": 1.19}'
    )
    log = ResultLog(tmp_path, Setup("city"))
    log.path.write_text(f"{log.header}\n{stored}\n")
    result = log.read()[4]
    assert result.model_dump(mode="json") == dict.fromkeys(type(result).model_fields) | json.loads(stored)
    assert (result.failed, result.model_copy(update={"least_wire_distance_m": 2.9}).failed) == (False, True)
    assert summarise([result])["stack_load"] is None
    log.path.write_text(f'{{"setup": {{"uav_seg": "0.2.0"}}, "version": 1}}\n{stored}\n')
    assert read_results(log.path) == {4: result}


def test_results_of_different_setups_never_mix(tmp_path):
    setup = make_setup(tmp_path, HOP)
    changes = {"sensor": "os1", "labels": Labels.RANDOM, "pipeline_type": Blind, "known_world": True}
    changes |= {"conditions": "mild", "mount_pitch_deg": 20, "charge_planning": True}
    changes["config"] = Config(margins=Margins(wire_m=6))
    logs = [ResultLog(tmp_path, each) for each in (setup, *(replace(setup, **{k: v}) for k, v in changes.items()))]
    logs.append(ResultLog(tmp_path, make_setup(tmp_path, WALL)))  # the same file, edited
    assert len({log.path for log in logs}) == 10
    logs[0].path.write_text(logs[1].header + "\n")
    with pytest.raises(InputError, match="other settings"):
        logs[0].read()
    for text, cause in (('{"version": 2, "run": 1}\n', "is of version 2"), ("notes\n", "is not a campaign's")):
        logs[0].path.write_text(text)
        with pytest.raises(InputError, match=cause):
            logs[0].read()
    logs[0].path.write_text(logs[0].header + "\n{}\n")
    with pytest.raises(InputError, match="line 2"):
        logs[0].read()


@pytest.mark.parametrize(
    ("mode", "arrivals"),
    [(Labels.DEAD, []), (Labels.RANDOM, range(2, 21)), (Labels.NETWORK, range(2, 21)), (Labels.LATE, [15, 20])],
)
def test_labels_arrive_on_the_simulations_clock(mode, arrivals):
    labeller, xyz = make_labeller(mode, "auto", 0), np.random.default_rng(0).uniform(-5, 5, (50, 3))
    times = np.arange(1, 201) * 0.1
    found = {round(t, 1): labeller.step(Scan(t, xyz, np.zeros(3), np.eye(3)), t) for t in times}
    assert [time for time, labelled in found.items() if labelled] == list(arrivals)


def test_the_command_names_the_margin_that_a_flight_broke(tmp_path):
    scenario = "start: [-12, 0, 5]\ngoal: [12, 0, 5]\nwires: [{ends: [[0, -30, 7], [0, 30, 7]]}]\n"
    setup = replace(make_setup(tmp_path, scenario), pipeline_type=Blind, conditions="mild")
    report = fly_and_draw(setup, 0, tmp_path / "flight")
    assert report["failed"] and report["broke_margin_at_m"] == {"wire": pytest.approx(2, abs=0.3)}


def test_the_command_traces_and_draws_one_flight_and_resumes_a_campaign(tmp_path, capsys):
    command = ["sim", make_setup(tmp_path, HOP).scenario, "--model", "none", "--sensor", "vlp16", "--json"]
    command += ["--out", str(tmp_path / "out"), "--jobs", "1"]
    assert main(command) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["flights"], result["reached"], result["collisions"]) == (1, 1, 0)
    assert 0 < result["latency_ms"]["p50"] <= result["latency_ms"]["p99"]
    assert (tmp_path / "out/site-0.png").read_bytes().startswith(b"\x89PNG")
    *_, last = csv.DictReader((tmp_path / "out/site-0.csv").read_text().splitlines())
    assert float(last["x"]) == pytest.approx(6, abs=1)

    reports = [(main([*command, "--flights", "2"]), capsys.readouterr()) for _ in range(2)]
    assert reports[0][1].out == reports[1][1].out
    assert "2 of these flights are already" in reports[1][1].err


@pytest.mark.parametrize(
    "words",
    [
        ["desert"],
        ["desert", "--flights", "2", "--jobs", "1"],
        ["city", "--sensor", "os9"],
        ["city", "--labels", "good"],
        ["city", "--conditions", "stormy"],
        ["city", "--mount-pitch", "nan"],
        ["city", "--flights", "0"],
        ["city", "--seed", "-1"],
        ["city", "--model", "missing.safetensors"],
        ["city", "--config", "missing.yaml"],
    ],
)
def test_bad_input_is_refused_in_one_line_and_nothing_is_written(words, tmp_path, capsys):
    assert main(["sim", *words, "--out", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_the_demo_crosses_a_line_with_the_real_network(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["reached"], result["collisions"]) == (1, 0)
    assert 5 < result["least_wire_distance_m"] < 12
    assert (tmp_path / "flight.png").stat().st_size > 100_000
