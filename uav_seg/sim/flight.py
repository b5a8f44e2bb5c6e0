"""One closed-loop flight: sweep, scan, pilot, trajectory, vehicle, and a judge."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import perf_counter

import numpy as np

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
from uav_seg.sim.harsh import Severity, harshen
from uav_seg.sim.judge import MOVER, Judge
from uav_seg.sim.known_world import known_world_length_m
from uav_seg.sim.labelling import Labels, make_labeller
from uav_seg.sim.results import Outcome, Result
from uav_seg.sim.stopwatch import Stopwatch
from uav_seg.sim.termination import Termination
from uav_seg.sim.vehicle.links import Offboard
from uav_seg.sim.world.model import World
from uav_seg.sim.worlds import make_world

LATENCY_S = 0.1  # from the end of a sweep until the vehicle has the trajectory
TRANSPORT_S = 0.04  # the part of that which is not planning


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
    conditions: Severity = Severity.HARSH
    mount_pitch_deg: float | None = None  # positive looks down; None: as the scenario says, or level
    charge_planning: bool = False  # slow planning delays the trajectory, so a seed no longer repeats exactly

    def __post_init__(self) -> None:
        if self.sensor is not None and self.sensor not in SENSORS:
            raise InputError(f"unknown sensor {self.sensor!r}: choose from {', '.join(SENSORS)}")
        if self.labels not in list(Labels):
            raise InputError(f"labels must be one of {', '.join(Labels)}, not {self.labels!r}")
        if self.conditions not in list(Severity):
            raise InputError(f"conditions must be one of {', '.join(Severity)}, not {self.conditions!r}")
        if self.mount_pitch_deg is not None:
            if not -90 <= self.mount_pitch_deg <= 90:
                raise InputError(f"the mount's pitch must be -90 to 90 degrees, not {self.mount_pitch_deg}")
            object.__setattr__(self, "mount_pitch_deg", float(self.mount_pitch_deg))
        object.__setattr__(self, "conditions", Severity(self.conditions))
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
        world, harsh = world or make_world(setup.scenario, seed), setup.conditions is Severity.HARSH
        if setup.mount_pitch_deg is not None:
            world = replace(world, conditions=replace(world.conditions, mount_pitch_deg=setup.mount_pitch_deg))
        world = harshen(world, seed) if harsh else world
        self.config = fenced(setup.config, world.bounds) if world.states_bounds or not harsh else setup.config
        self._offboard = Offboard(self.config) if harsh else None
        self.drone = SimulatedDrone(world, setup.sensor_for(seed), seed, offboard=self._offboard)
        self.world = self.drone.world
        self.judge = Judge(self.world, self.config.drone.radius_m, self.config.margins)
        self._planning, self._following_up, self._network = Stopwatch(), Stopwatch(), Stopwatch()
        self.pipeline = setup.pipeline_type(self.config, self.drone.lidar.sensor, self.drone.mount[:3, :3])
        self.pilot = Pilot.from_parts(self.pipeline, make_labeller(setup.labels, setup.model, seed, self._network))
        self.outcome: Outcome | None = None
        self.true_path = [self.world.start]

        self._termination = Termination(self.world.goal)
        self._steps_in_mode: Counter[str] = Counter()
        self._tracking_error_m = self._busy_s = 0.0
        self._last_reason = ""

        self.pipeline.warm_up()
        spare = SimulatedDrone(self.world, setup.sensor_for(seed), seed).step()  # loads the simulator's kernels
        assemble_scan(spare.sweep.xyz, None, spare.stamp, self.drone.heard.poses, self.drone.mount, 0.0)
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
        now, heard, sweep, mount = self.drone.time, self.drone.heard, frame.sweep, self.drone.mount
        state = heard.state(now)
        with self._planning:
            scan = assemble_scan(sweep.xyz, sweep.time, frame.stamp, heard.poses, mount, self.config.drone.radius_m)
            update = self.pilot.plan(scan, state, now)
        if update.trajectory is not None:
            charged_s = self._planning.processor_s[-1] if self.setup.charge_planning else 0.0
            self.drone.follow(update.trajectory, max(LATENCY_S, TRANSPORT_S + charged_s))
        with self._following_up:
            labelled = self.pilot.follow_up(scan, elapsed_s=now)

        self.judge.count_returns(now, sweep.struck)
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
        wire, tower, mover = (judge.approaches[kind] for kind in ("wire", "tower", MOVER))
        network_s = sum(self._network.processor_s)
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
            known_world_length_m=known_world_length_m(world, fenced(self.config, world.bounds)) if compare else None,
            tracking_error_m=self._tracking_error_m,
            seconds_in_mode={mode: round(steps * period_s, 6) for mode, steps in self._steps_in_mode.items()},
            last_reason=self._last_reason,
            latency_ms=_milliseconds(self._planning.wall_s),
            real_time_factor=self.drone.time / self._busy_s if self._busy_s else 0.0,
            conditions=self.setup.conditions.value,
            labels=self.setup.labels.value,
            mount_pitch_deg=world.conditions.mount_pitch_deg or 0.0,
            promised_wire_distance_m=self.pilot.promise.distance_m,
            least_tower_distance_m=_finite(tower.least_m),
            least_mover_distance_m=_finite(mover.least_m),
            least_returned_wire_distance_m=_finite(wire.least_returned_m),
            least_returned_tower_distance_m=_finite(tower.least_returned_m),
            broken_margins=judge.broken_margins(self.config.drone.tracking_error_m),
            follower_refusals=self._offboard.refusals if self._offboard else None,
            follower_complaint=self._offboard.complaint if self._offboard else None,
            processor_latency_ms=_milliseconds(self._planning.processor_s),
            stack_processor_s=sum(self._planning.processor_s) + sum(self._following_up.processor_s) - network_s,
            network_processor_s=network_s,
        )


def _milliseconds(seconds: list[float]) -> list[float]:
    return [round(1e3 * each, 1) for each in seconds]


def _finite(distance: float) -> float | None:
    return distance if math.isfinite(distance) else None
