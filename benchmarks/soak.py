"""The drone's nodes at the sensor's rate, on the wall clock: clouds mapped, cloud in to trajectory out, and memory.

scripts/with-ros python benchmarks/soak.py [--seconds 1200]

A drone flies to and fro beside a power line, on the trajectories that come back. Its 131,072-point clouds, in an
Ouster's layout, are simulated beforehand along the way, and are only shifted to where it is, so that they cost little.
On a busy machine, `chrt --rr 1` in front gives the publisher and navigation, but no other node, real-time priority.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from nav_msgs.msg import Path as PathMessage
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from rigs.wall_bench import LEVEL, Listener, started
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from trajectory_msgs.msg import MultiDOFJointTrajectory

from uav_seg.cloud.fine_classes import Fine
from uav_seg.cloud.trajectory import State
from uav_seg.ros.messages import build, read_trajectory
from uav_seg.ros.stack import STACKS, dds_environment, processes
from uav_seg.sensing.messages import seconds
from uav_seg.sim.drivers import LAYOUTS
from uav_seg.sim.lidar import Lidar
from uav_seg.sim.worlds import make_world

SCENARIO = """
start: [-80, 0, 14]
goal: [80, 0, 14]
terrain: {relief_m: 2}
lines: [{family: multi_circuit, route: [[-260, 24], [-30, 24], [200, 24]], arm_height_m: 22}]
woods: [{area: [[-130, -60], [20, -14]], trees_per_hectare: 80}]
buildings: [{at: [45, -22], use: house}, {at: [75, -30], use: house}]
"""
LASERS, COLUMNS, SPACING_M = 64, 2048, 2.0
TICK_S, TICKS_PER_SWEEP = 0.02, 5
SWEEP_S = TICK_S * TICKS_PER_SWEEP
NAVIGATION = "navigation_node"


def simulate() -> tuple[np.ndarray, list[np.ndarray]]:
    """Places along the way, and the returns from each as (3, lasers, columns) in the world."""
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        file.write(SCENARIO)
        file.flush()
        world = make_world(file.name, 0)
    places = np.linspace(world.start, world.goal, round(np.linalg.norm(world.goal - world.start) / SPACING_M) + 1)
    lidar, scans = Lidar("os1", 0), []
    for place in places:
        halves = []
        for half in range(2):  # the preset has 1024 columns
            pose = np.eye(4)
            pose[:3, :3], pose[:3, 3] = Rotation.from_euler("z", half * 2 * np.pi / COLUMNS).as_matrix(), place
            sweep = lidar.sweep(world, 0.0, np.array([pose, pose]))
            sweep.xyz[sweep.fine == Fine.STRAY] = np.nan  # sent again and again, dust would be a lasting obstacle
            halves.append((sweep.xyz @ pose[:3, :3].T + place).T)
        scan = np.stack([half.reshape(3, -1, LASERS) for half in halves], axis=2).reshape(3, COLUMNS, LASERS)
        scans.append(np.ascontiguousarray(scan.transpose(0, 2, 1), np.float32))
    return places, scans


class Drone(Listener):
    def __init__(self, running: list[subprocess.Popen], places: np.ndarray, scans: list[np.ndarray]) -> None:
        super().__init__(running)
        self.places, self.scans = places, scans
        self.state, self.trajectory = State(places[0], np.zeros(3), np.zeros(3), 0.0), None
        self.sent, self.flown_m, self.latencies = 0, 0.0, []
        self._sent_at: dict[int, float] = {}
        self._trajectory_at = 0.0

        self._times = np.arange(COLUMNS, dtype=np.float32) * np.float32(SWEEP_S / COLUMNS)
        points = np.zeros((LASERS, COLUMNS), LAYOUTS["os1"])
        points["t"] = self._times * 1e9
        self._cloud = bytearray(serialize_message(build.cloud(points, build.header(0, "base_link"))))
        offset = self._cloud.index(points.nbytes.to_bytes(4, "little"), 100) + 4
        self._points = np.ndarray(points.shape, points.dtype, self._cloud, offset)
        self._stamp = np.ndarray(2, "<u4", self._cloud, 4)

        self.points = self.node.create_publisher(PointCloud2, "points", qos_profile_sensor_data)
        self.odometry = self.node.create_publisher(Odometry, "odometry", qos_profile_sensor_data)
        self.waypoints = self.node.create_publisher(PathMessage, "waypoints", 1)
        self.node.create_subscription(MultiDOFJointTrajectory, "trajectory", self._on_trajectory, 1, raw=True)
        self.node.create_subscription(Header, "scan_done", self._on_scan_done, 10)

    def _on_trajectory(self, data: bytes) -> None:
        self._trajectory_at = time.time()
        self.trajectory = read_trajectory(deserialize_message(data, MultiDOFJointTrajectory))

    def _on_scan_done(self, head: Header) -> None:
        sent_at = self._sent_at.pop(round(seconds(head.stamp) / TICK_S), np.inf)
        if self._trajectory_at > sent_at:
            self.latencies.append(self._trajectory_at - sent_at)
        self._trajectory_at = 0.0

    def fly(self, duration_s: float) -> None:
        first = int(time.time() / SWEEP_S + 1) * TICKS_PER_SWEEP
        for tick in range(first, first + round(duration_s / TICK_S)):
            stamp, before = tick * TICK_S, self.state
            while (left := stamp - time.time()) > 0:
                self.executor.spin_once(timeout_sec=left)
            self.state = self.trajectory.sample(stamp) if self.trajectory else before
            self.flown_m += np.linalg.norm(self.state.position - before.position)
            pose = self.state.position, LEVEL, self.state.velocity, np.zeros(3)  # it sees all round, so need not turn
            self.odometry.publish(build.odometry(build.header(stamp, "odom"), "base_link", *pose))
            if tick % TICKS_PER_SWEEP == 0:
                self._send_cloud(tick - TICKS_PER_SWEEP)

    def _send_cloud(self, tick: int) -> None:
        position, velocity = self.state.position, self.state.velocity
        scan = self.scans[np.argmin(np.abs(self.places[:, 0] - position[0]))]
        origins = (position[:, None] + velocity[:, None] * (self._times - SWEEP_S)).astype(np.float32)
        for axis, name in enumerate("xyz"):
            np.subtract(scan[axis], origins[axis], out=self._points[name])
        self._stamp[:] = divmod(tick * round(TICK_S * 1e9), 10**9)
        data = bytes(self._cloud)
        self._sent_at[tick], self.sent = time.time(), self.sent + 1
        self.points.publish(data)

    def count_mapped(self) -> int:
        self.spin(lambda: False, 1.5)  # for the diagnostics to catch up
        return int(self.says(NAVIGATION, "scans"))


def usage(process: subprocess.Popen) -> tuple[float, float]:
    """Resident megabytes, shared pages included, and seconds of processor time."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6, ticks / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--model", default="auto")
    options = parser.parse_args()
    os.environ.update(dds_environment())
    rclpy.init()
    table = processes(STACKS["drone"], {"sensor": "os1", "model": options.model, "autopilot": "mavros"})
    with started(table) as running:
        for row, process in zip(table, running, strict=True):
            if row.executable != NAVIGATION:
                os.sched_setscheduler(process.pid, os.SCHED_OTHER, os.sched_param(0))
        drone = Drone(running, *simulate())
        drone.until(lambda: all(drone.says(node, "ready") == "true" for node in (NAVIGATION, "segmentation_node")))
        drone.fly(1.0)
        mapped, drone.sent, before = drone.count_mapped(), 0, np.array([usage(process) for process in running])
        ends = np.tile(drone.places[[-1, 0]], (options.seconds // 20 + 1, 1))
        drone.waypoints.publish(build.path(ends, build.header(0, "odom")))

        print("| After, s | " + " | ".join(f"{row.executable}, MB" for row in table) + " | All, MB |")
        print("| --- " * (len(table) + 2) + "|")
        for part in range(10):
            drone.fly(options.seconds / 10)
            used = np.array([usage(process) for process in running])
            figures = (part + 1) * options.seconds / 10, *used[:, 0], used[:, 0].sum()
            print("| " + " | ".join(f"{figure:.0f}" for figure in figures) + " |", flush=True)
        mapped = drone.count_mapped() - mapped
        p50, p99 = 1e3 * np.percentile(drone.latencies, [50, 99])
        print(f"\nMapped {mapped:,} of {drone.sent:,} clouds ({mapped / drone.sent:.2%}) in {drone.flown_m:,.0f} m")
        print(f"Cloud in to trajectory out, {len(drone.latencies):,} times: p50 {p50:.1f} ms, p99 {p99:.1f} ms")
        print(f"The sensor's period is {1e3 * SWEEP_S:.0f} ms; the targets are a third of it, and all of it")
        cores = (used[:, 1] - before[:, 1]) / options.seconds
        print("Cores: " + ", ".join(f"{row.executable} {share:.2f}" for row, share in zip(table, cores, strict=True)))
        print(
            "Last segmentation: {segmented_points} points in {segmentation_ms} ms".format(
                **drone.status["segmentation_node"]
            )
        )
        drone.close()


if __name__ == "__main__":
    main()
