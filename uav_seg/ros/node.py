"""What every node has: checked parameters, diagnostics, and a life that no message can end."""

import atexit
import contextlib
import gc
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from uav_seg.errors import UavSegError
from uav_seg.ros.settings import from_parameters, to_parameters
from uav_seg.ros.stack import REFUSED_SETTINGS, dds_environment

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
ANY_RELIABILITY = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides.")
PROBLEM_SHOWN_S = 5.0
LONGEST_PROBLEM = 500  # characters; a problem may quote a message's own text
STOP_WITHIN_S = 2


class StackNode(Node):
    """Callbacks run on a thread of their own and only store things. `work` runs on the main thread."""

    stopping = False  # the process has been told to end

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        given: dict[str, Any] = self.get_parameters_by_prefix("")
        self.settings = from_parameters({key: given[key].value for key in given if not key.startswith(ROS_PARAMETERS)})
        for key, value in to_parameters(self.settings).items():
            if key not in given:
                self.declare_parameter(key, value)
        self.add_on_set_parameters_callback(_refuse_changes)

        self._problems: dict[str, tuple[str, float, float]] = {}  # source: its text, when last seen, when last logged
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.every(0.5, self.publish_diagnostics)

    def work(self) -> int:
        """The node's job, until it is done or `stopping`. Returns the exit status."""
        while not self.stopping:
            time.sleep(0.1)
        return 0

    def now(self) -> float:
        return self.get_clock().now().nanoseconds * 1e-9

    def status(self) -> tuple[bytes, str, dict[str, Any]]:
        """A diagnostic level, a line of text, and named values."""
        raise NotImplementedError

    def every(self, period_s: float, callback: Callable[[], None]) -> None:
        """A timer that also ticks while simulated time stands still."""
        self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def listen(self, kind: type, topic: str, callback: Callable[[Any], None], qos: QoSProfile | int = 10) -> Any:
        return self.create_subscription(kind, topic, self.guard(topic)(callback), qos)

    def serve(self, name: str, action: Callable[[], str]) -> None:
        """A service that answers with what the action says it did, or with why it failed."""

        def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            with self.guard(name):
                response.message, response.success = action(), True
                self.get_logger().info(f"{name}: {response.message}")
            if not response.success:
                response.message = self._problems[name][0]
            return response

        self.create_service(Trigger, name, answer)

    @contextlib.contextmanager
    def guard(self, source: str) -> Iterator[None]:
        """Turns an error into a diagnostic and a log line, and carries on."""
        try:
            yield
        except UavSegError as error:
            self._report(source, str(error))
        except Exception as error:
            if _interrupted(error):
                raise
            self._report(source, f"{type(error).__name__}: {error}", "\n" + traceback.format_exc())

    def _report(self, source: str, text: str, detail: str = "") -> None:
        now, text = time.monotonic(), text[:LONGEST_PROBLEM]
        logged = self._problems[source][2] if source in self._problems else now - PROBLEM_SHOWN_S
        if logged <= now - PROBLEM_SHOWN_S:
            self.get_logger().error(f"{source}: {text}{detail}")
            logged = now
        self._problems[source] = text, now, logged

    def publish_diagnostics(self) -> None:
        level, message, values = self.status()
        since = time.monotonic() - PROBLEM_SHOWN_S
        problems = [f"{source}: {text}" for source, (text, seen, _) in self._problems.copy().items() if seen > since]
        status = DiagnosticStatus(
            level=ERROR if problems else level,
            name=self.get_fully_qualified_name().lstrip("/"),
            hardware_id="uav_seg",
            message="; ".join([*problems, message]),
            values=[KeyValue(key=key, value=as_text(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)


def suited_reliability(node: Node, topic: str) -> ReliabilityPolicy | None:
    """Best effort hears every publisher but can lose large clouds; reliable loses none but hears only its like."""
    offered = {publisher.qos_profile.reliability for publisher in node.get_publishers_info_by_topic(topic)}
    if not offered:
        return None
    return ReliabilityPolicy.RELIABLE if offered == {ReliabilityPolicy.RELIABLE} else ReliabilityPolicy.BEST_EFFORT


def _interrupted(error: BaseException | None) -> bool:
    """Ctrl-C within a Numba call comes out as the cause of a SystemError."""
    return error is not None and (isinstance(error, KeyboardInterrupt) or _interrupted(error.__cause__))


def as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def _refuse_changes(_: list[Parameter]) -> SetParametersResult:
    """A margin that seemed to change but did not would be worse than a refusal, and use_sim_time stops setpoints."""
    return SetParametersResult(successful=False, reason="parameters are read once, at start")


def _ask_to_stop(*_: object) -> None:
    """An exception within a Numba call can crash the process, so it is for a node that does not stop by itself."""
    if not StackNode.stopping:
        StackNode.stopping = True
        signal.alarm(STOP_WITHIN_S)


def run(make_node: Callable[[], StackNode]) -> int:
    """A node's whole process. Returns the exit status."""
    os.environ.update(dds_environment())
    atexit.register(gc.freeze)  # taking Numba apart can outlast the 5 s that `ros2 launch` gives a node to stop
    signal.signal(signal.SIGINT, _ask_to_stop)
    signal.signal(signal.SIGTERM, _ask_to_stop)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # a crash would be restarted, for ever
        get_logger("uav_seg").fatal(f"ROS cannot read the arguments or the parameter file: {error}")
        return REFUSED_SETTINGS
    try:
        node = make_node()
        with spinning(node):
            return node.work()
    except UavSegError as error:
        get_logger("uav_seg").fatal(str(error))
        return REFUSED_SETTINGS
    except BaseException as error:
        if not _interrupted(error):
            raise
        return 0
    finally:
        rclpy.shutdown()


@contextlib.contextmanager
def spinning(node: StackNode) -> Iterator[None]:
    executor, done = SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            with node.guard("middleware"):  # such as text that is not UTF-8, which fails before any callback
                executor.spin_once(timeout_sec=0.2)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        done.set()
        thread.join(2.0)
        node.destroy_node()
