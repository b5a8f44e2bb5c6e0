"""One closed-loop flight: sweep, scan, pilot, trajectory, vehicle, and a judge."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter

import numpy as np

from uav_seg.cloud.poses import PoseBuffer
from uav_seg.cloud.scan import Scan, assemble_scan
from uav_seg.cloud.sensors import SENSORS
from uav_seg.cloud.trajectory import State
from uav_seg.config import Config
from uav_seg.errors import InputError, PlanningError
from uav_seg.flight.fence import fenced
from uav_seg.flight.navigator import Update
from uav_seg.pilot import Pilot
from uav_seg.pipeline import Pipeline
from uav_seg.segmentation.schedule import Labelled
from uav_seg.sim.drone import Frame, SimulatedDrone
from uav_seg.sim.judge import Judge
from uav_seg.sim.known_world import known_world_length_m
from uav_seg.sim.labelling import Labels, make_labeller
from uav_seg.sim.results import Outcome, Result
from uav_seg.sim.termination import Termination
from uav_seg.sim.world.model import World
from uav_seg.sim.worlds import make_world

LATENCY_S = 0.1  # from the end of a sweep until the vehicle has the trajectory


@dataclass(frozen=True)
class Setup:
    """All that decides a flight, but for the seed."""

    scenario: str
    sensor: str | None = None  # None: the presets take turns, by seed
    model: str = "auto"  # "none" is the same as dead labels
    labels: Labels = Labels.NETWORK
    config: Config = field(default_factory=Config)
    known_world: bool = False  # also plan with the whole world known, to compare lengths
    pipeline_type: type[Pipeline] = Pipeline

    def __post_init__(self) -> None:
        if self.sensor is not None and self.sensor not in SENSORS:
            raise InputError(f"unknown sensor {self.sensor!r}: choose from {', '.join(SENSORS)}")
        if self.labels not in list(Labels):
            raise InputError(f"labels must be one of {', '.join(Labels)}, not {self.labels!r}")
        no_network = self.model == "none" and Labels(self.labels).need_a_model
        object.__setattr__(self, "labels", Labels.DEAD if no_network else Labels(self.labels))
        object.__setattr__(self, "scenario", str(self.scenario))

    def sensor_for(self, seed: int) -> str:
        return self.sensor or list(SENSORS)[seed % len(SENSORS)]


@dataclass(frozen=True)
class Step:
    """One period of the LiDAR, for whoever watches the flight."""

    time: float
    true_position: np.ndarray
    state: State  # as measured
    scan: Scan
    labelled: Labelled | None  # the labels that arrived
    update: Update
    frame: Frame  # what the sensors gave


class Flight:
    """Call `run`, or `step` until there is an `outcome`. `world` stands in for the setup's scenario."""

    def __init__(self, setup: Setup, seed: int, world: World | None = None) -> None:
        self.setup, self.seed = setup, seed
        self.world = world or make_world(setup.scenario, seed)
        self.config = fenced(setup.config, self.world.bounds)
        self.drone = SimulatedDrone(self.world, setup.sensor_for(seed), seed)
        self.judge = Judge(self.world, self.config.drone.radius_m)
        self.pipeline = setup.pipeline_type(self.config, self.drone.lidar.sensor, self.drone.mount[:3, :3])
        self.pilot = Pilot.from_parts(self.pipeline, make_labeller(setup.labels, setup.model, seed))
        self.outcome: Outcome | None = None
        self.true_path = [self.world.start]

        self._termination = Termination(self.world.goal)
        self._poses = PoseBuffer()
        first = self.drone.vehicle.odometry
        self._poses.add(first.stamp, first.position, first.quaternion)
        self._steps_in_mode: Counter[str] = Counter()
        self._latency_ms: list[float] = []
        self._tracking_error_m = self._busy_s = 0.0
        self._last_reason = ""

        self.pipeline.warm_up()
        spare = SimulatedDrone(self.world, setup.sensor_for(seed), seed).step()  # loads the simulator's kernels
        assemble_scan(spare.sweep.xyz, None, first.stamp, self._poses, self.drone.mount, 0.0)
        try:
            self.pilot.set_waypoints(self.world.goal[None])
        except PlanningError as error:
            self.outcome, self._last_reason = Outcome.REFUSED, str(error)

    def run(self, watch: Callable[[Step], object] = lambda step: None) -> Result:
        while self.outcome is None:
            watch(self.step())
        return self._result(self.outcome)

    def step(self) -> Step:
        began = perf_counter()
        frame = self.drone.step()
        now, state = self.drone.time, frame.odometry[-1].state()
        for pose in frame.odometry:
            self._poses.add(pose.stamp, pose.position, pose.quaternion)

        received = perf_counter()
        sweep, mount = frame.sweep, self.drone.mount
        scan = assemble_scan(sweep.xyz, sweep.time, frame.stamp, self._poses, mount, self.config.drone.radius_m)
        update = self.pilot.plan(scan, state, now)
        self._latency_ms.append(round(1e3 * (perf_counter() - received), 1))
        if update.trajectory is not None:
            self.drone.follow(update.trajectory, LATENCY_S)
        labelled = self.pilot.follow_up(scan, elapsed_s=now)

        self.judge.watch([pose.stamp for pose in frame.odometry], frame.true_positions)
        self.outcome = Outcome.COLLIDED if self.judge.collided else self._termination.outcome(now, state)
        self.true_path.append(frame.true_positions[-1])
        self._tracking_error_m = max(self._tracking_error_m, frame.tracking_error_m)
        self._steps_in_mode[update.mode.name.lower()] += 1
        self._last_reason = update.reason or self._last_reason
        self._busy_s += perf_counter() - began
        return Step(now, self.true_path[-1], state, scan, labelled, update, frame)

    def _result(self, outcome: Outcome) -> Result:
        world, judge, period_s = self.world, self.judge, self.drone.lidar.period_s
        compare = self.setup.known_world and outcome is Outcome.REACHED
        return Result(
            scenario=self.setup.scenario,
            seed=self.seed,
            sensor=self.setup.sensor_for(self.seed),
            outcome=outcome,
            starts_on_ground=world.starts_on_ground,
            open_land=world.open_land,
            goal_rise_m=world.goal[2] - world.start[2],
            goal_distance_m=math.dist(self.true_path[-1], world.goal),
            least_distance_m=_finite(judge.least_distance_m),
            least_wire_distance_m=_finite(judge.least_wire_distance_m),
            duration_s=round(self.drone.time, 6),
            path_length_m=judge.path_length_m,
            known_world_length_m=known_world_length_m(world, self.config) if compare else None,
            tracking_error_m=self._tracking_error_m,
            seconds_in_mode={mode: round(steps * period_s, 6) for mode, steps in self._steps_in_mode.items()},
            last_reason=self._last_reason,
            latency_ms=self._latency_ms,
            real_time_factor=self.drone.time / self._busy_s if self._busy_s else 0.0,
        )


def _finite(distance: float) -> float | None:
    return distance if math.isfinite(distance) else None
