"""A multirotor with a stand-in autopilot, in wind, on an endless slalom of walls, where things are made to fail.

Its clock waits for each setpoint and each scan, so a slow machine changes little.
"""

import contextlib
import math
import subprocess
from dataclasses import dataclass

import numpy as np
from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from rigs.stand_ins import AUTOPILOTS, TICK_S
from rigs.wall_bench import RAYS, Listener, ranges, started, wall_distance
from uav_seg.ros.messages import build
from uav_seg.ros.node import LATCHED
from uav_seg.ros.stack import STACKS, processes
from uav_seg.sensing.messages import seconds
from uav_seg.sim.vehicle.quadrotor import Vehicle

START, GOAL, START_TIME = np.array([0.0, 0.0, 6.0]), np.array([5000.0, 0.0, 6.0]), 1000.0
SPACING_M, FULL_SPEED_M_S = 60.0, 7.8
ANSWER_S = 30.0  # only a lost message waits this long
NAVIGATION, SEGMENTATION, AUTOPILOT = "navigation_node", "segmentation_node", "autopilot_node"
XYZ = np.dtype([(axis, "f4") for axis in "xyz"])
BACKWARD = Rotation.from_euler("yz", [20, 180], degrees=True)  # and tilted down
FEWER_RAYS = RAYS.reshape(512, 64, 3)[::2].reshape(-1, 3)


@dataclass(frozen=True)
class Fault:
    stops: bool  # else the drone goes on
    node: str = ""  # whose diagnostic names the cause
    says: str = ""


FAULTS = {
    f"kill {AUTOPILOT}": Fault(True),
    f"kill {NAVIGATION}": Fault(True, AUTOPILOT, "navigation_node finishes no scans"),
    f"kill {SEGMENTATION}": Fault(False, NAVIGATION, "no labels from segmentation_node"),
    "cut points": Fault(True, NAVIGATION, "no cloud on /points"),
    "cut odometry": Fault(True, AUTOPILOT, "the odometry has stopped"),
    "cut the autopilot's pose": Fault(True, AUTOPILOT, "does not report its position"),
    "cut the autopilot's mode": Fault(True, AUTOPILOT, "does not report its mode"),
    "cover the LiDAR": Fault(True, NAVIGATION, "is it covered?"),
    "the pilot takes over": Fault(True, AUTOPILOT, "standby"),
    "the odometry jumps": Fault(False),
    "the odometry restarts": Fault(True, NAVIGATION, "the goal was dropped"),
    "the autopilot's estimate jumps": Fault(False),
    "cut the second LiDAR": Fault(True, NAVIGATION, "no cloud on /rear"),
}


@dataclass(frozen=True)
class Result:
    speed_m_s: float  # when the fault came
    stopped_after_m: float | None
    least_distance_m: float  # to a wall or the ground, until full speed was regained
    recovered_s: float  # from the repair to full speed


def nearest_wall(x):
    """Each blocks the straight way, and they leave the shorter way round on alternate sides."""
    number = max(round(x / SPACING_M), 1)
    middle = 6.0 * (-1) ** number
    return np.array([[number * SPACING_M, middle - 8, 0.0], [number * SPACING_M + 1, middle + 8, 40.0]])


@contextlib.contextmanager
def slalom(autopilot, labels=False, lidars=1):
    """The drone's own stack, with the drone handed over and hovering. A second LiDAR faces backward."""
    kind = AUTOPILOTS[autopilot].kind
    arguments = {
        "points": "points,rear" if lidars == 2 else "points",
        "autopilot": kind,
        "sensor": "os1",
        "use_sim_time": "true",
        "mount": "0 0 0 0 0 0",
    }
    table = processes(STACKS["drone"], arguments | ({} if labels else {"model": "none"}))
    table = [row for row in table if labels or row.executable != SEGMENTATION]
    with started(table) as running, contextlib.closing(Slalom(table, running, autopilot, lidars)) as bench:
        bench.await_nodes()
        bench.fly_until(bench.hand_over)
        yield bench
        assert bench.autopilot.faults == []


class Slalom(Listener):
    def __init__(self, table, running, autopilot, lidars):
        super().__init__(running)
        self.rows, self.processes = {row.executable: row for row in table}, running
        self.vehicle = Vehicle(START, 0.0, landed=False, seed=0, time=START_TIME)
        self.autopilot = AUTOPILOTS[autopilot](self.vehicle)
        self.autopilot.connect(self.node)
        self.fault, self.ticks, self.odometry_shift = "", 0, np.zeros(3)
        self.least_distance_m, self._answered, self._is_streaming = math.inf, 0.0, False
        publisher = self.node.create_publisher
        self.points, self.odometry = publisher(PointCloud2, "points", 1), publisher(Odometry, "odometry", 10)
        self.goal, self.clock = publisher(PoseStamped, "goal_pose", 1), publisher(Clock, "/clock", 1)
        self.rear = publisher(PointCloud2, "rear", 1) if lidars == 2 else None
        self.tf_static = publisher(TFMessage, "/tf_static", LATCHED)
        self.tf_static.publish(build.tf(build.header(0, "base_link"), "rear", np.zeros(3), BACKWARD.as_quat()))
        self.node.create_subscription(Header, "scan_done", self._on_scan_done, 10)

    @property
    def time(self):
        return START_TIME + self.ticks * TICK_S

    @property
    def position(self):
        return self.vehicle.truth.position

    @property
    def speed(self):
        return float(np.linalg.norm(self.vehicle.truth.velocity))

    def _on_scan_done(self, head):
        self._answered = seconds(head.stamp)

    def await_nodes(self):
        self.until(
            lambda: self.says(AUTOPILOT) and all(self.says(n, "ready") == "true" for n in {*self.rows} - {AUTOPILOT})
        )
        self.fly_until(lambda: self._answered > self.time - 0.2, patient=False)

    def send_goal(self, goal=GOAL):
        """Until it is heard: a new node's subscription may not be matched yet."""

        def is_heard():
            if self.ticks % 50 == 0:
                self.goal.publish(build.pose(goal + self.odometry_shift, build.header(0, "odom")))
            return self.speed > 1.0

        self.fly_until(is_heard)

    def hand_over(self):
        """The pilot tries the switch. Returns whether the autopilot is in our mode."""
        if self._is_streaming or self.autopilot.our_mode == "GUIDED":
            self.autopilot.select(self.autopilot.our_mode)
        return self.autopilot.mode == self.autopilot.our_mode

    def fly_until(self, done, patient=True, within_s=60.0):
        deadline = self.time + within_s
        self.until(lambda: self.time > deadline or done(), lambda: self.tick(patient))
        assert self.time <= deadline, (self.position, self.status)

    def fly_for(self, duration_s):
        end = self.time + duration_s
        self.fly_until(lambda: self.time >= end)

    def tick(self, patient=True):
        self.ticks += 1
        self.vehicle.advance(self.time)
        truth, autopilot, head = self.vehicle.truth, self.autopilot, build.header(self.time, "odom")
        distance = min(float(wall_distance(truth.position, nearest_wall(truth.position[0]))), truth.position[2])
        self.least_distance_m, heard = min(self.least_distance_m, distance), autopilot.heard
        if self.fault != "cut the autopilot's mode":
            autopilot.send_mode(self.ticks)
        if self.fault != "cut the autopilot's pose":
            autopilot.send_pose()
        if self.fault != "cut odometry" and self.ticks % 5 == 0:  # with each scan, as FAST-LIO's
            pose = truth.position + self.odometry_shift, truth.quaternion, truth.velocity, truth.angular_velocity
            self.odometry.publish(build.odometry(head, "base_link", *pose))
        self.clock.publish(Clock(clock=head.stamp))

        if self._is_streaming and self.fault != f"kill {AUTOPILOT}":
            may_end = self.fault == "cut the autopilot's mode" or autopilot.mode == "LOITER"  # ArduPilot's
            self.spin(lambda: autopilot.heard > heard, 1.0 if may_end else ANSWER_S)
        else:
            self.executor.spin_once(timeout_sec=0.002)
        if self.fault != "cut points" and self.ticks % 5 == 0:
            self._send_scan(self.points, "lidar", Rotation.identity(), patient)
            if self.rear and self.fault != "cut the second LiDAR":
                self._send_scan(self.rear, "rear", BACKWARD, patient)
        self._is_streaming = autopilot.heard > heard

    def _send_scan(self, publisher, frame, mount, patient):
        truth = self.vehicle.truth
        if publisher is self.rear and patient:  # its stamp has been answered once already
            self._answered = 0.0
        rays = (Rotation.from_quat(truth.quaternion) * mount).apply(FEWER_RAYS)
        distance = ranges(truth.position, rays, nearest_wall(truth.position[0] + 15.0))[:, None]
        points = (FEWER_RAYS * distance * (self.fault != "cover the LiDAR")).astype(np.float32).view(XYZ).ravel()
        publisher.publish(build.cloud(points, build.header(self.time, frame)))
        if self.fault not in ("cut odometry", f"kill {NAVIGATION}"):
            self.spin(lambda: self._answered > self.time - 1e-3, ANSWER_S if patient else 0.5)

    def survive(self, name):
        """Makes one thing fail at full speed, waits for the outcome and its diagnostic, and then repairs it."""
        fault = FAULTS[name]
        self.fly_until(lambda: self.speed > FULL_SPEED_M_S)
        speed, place, self.least_distance_m = self.speed, self.position, math.inf
        self._break(name)
        stopped_after_m = None
        if fault.stops:
            self.fly_until(lambda: self.speed < 0.3)
            stopped_after_m, place = math.dist(place, self.position), self.position
            self.fly_for(1.0)
            assert math.dist(place, self.position) < 1.0, "it did not stay"
        else:
            self.fly_for(6.0 if fault.node else 3.0)
        self.until(lambda: fault.says in self.says(fault.node))
        repaired_at = self.time
        self._repair(name)
        self.fly_until(lambda: self.hand_over() and self.speed > FULL_SPEED_M_S)
        return Result(speed, stopped_after_m, self.least_distance_m, self.time - repaired_at)

    def _break(self, name):
        self.fault = name
        if name.startswith("kill"):
            process = self.processes[list(self.rows).index(name.split()[1])]
            process.kill()
            process.wait()
            self.running = [other for other in self.processes if other is not process]
        elif name == "the pilot takes over":
            self.autopilot.select(self.autopilot.pilot_mode)
        elif name == "the odometry jumps":
            self.odometry_shift = self.odometry_shift + np.array([2.0, -3.0, 0.0])
        elif name == "the odometry restarts":
            self.odometry_shift = -self.position
        elif name == "the autopilot's estimate jumps":
            self.autopilot.origin = self.autopilot.origin + np.array([-4.0, 3.0, 2.0])

    def _repair(self, name):
        if name == "the pilot takes over":
            self.autopilot.stick = np.array([-2.0, 0.0, 0.0])
            self.fly_for(1.5)
            self.autopilot.stick = np.zeros(3)
            self.fly_for(1.0)
        self.fault = ""
        if name == "the odometry restarts":
            self.send_goal()
        if name.startswith("kill"):
            node = name.split()[1]
            self.spin(lambda: False, 0.1)  # the last words of the dead
            self.status.pop(node)
            self.processes[list(self.rows).index(node)] = subprocess.Popen(self.rows[node].command_line())
            self.running = self.processes
            self.await_nodes()
            if node == AUTOPILOT:  # at real time, so that the goal does not go stale while topics are discovered
                self.until(lambda: self._is_streaming, self._idle_tick)
            if node == NAVIGATION:
                self.send_goal()
            if node == SEGMENTATION:
                self.until(lambda: self.says(SEGMENTATION, "segmented_points"), self._idle_tick)
                self.until(lambda: "no labels" not in self.says(NAVIGATION), self._idle_tick)

    def _idle_tick(self):
        """Leaves the processor to the nodes."""
        self.tick()
        self.spin(lambda: False, TICK_S)
