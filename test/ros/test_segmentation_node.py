"""The node in this process, with its callbacks called directly."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs rclpy: run scripts/test")

import torch
from rclpy.parameter import Parameter

from uav_seg import models
from uav_seg.cloud.scan import Scan
from uav_seg.ros.messages import read_labels
from uav_seg.ros.node import OK, WARN
from uav_seg.ros.segmentation_node import SegmentationNode

pytestmark = pytest.mark.usefixtures("ros")

FIELD = np.random.default_rng(0).uniform((-8, -8, -5), (8, 8, -4.95), (2000, 3))
WEIGHTS = sorted((Path(models.__file__).parent / "weights").glob("*.safetensors"))


@pytest.fixture
def start():
    nodes = []

    def start(model):
        nodes.append(SegmentationNode(parameter_overrides=[Parameter("segmentation.model", value=model)]))
        nodes[-1]._output = Mock()
        return nodes[-1]

    yield start
    for node in nodes:
        node.destroy_node()


def labels_after_a_scan(node, stamp):
    node._output.reset_mock()
    node.process(Scan(stamp, FIELD, np.zeros(3), np.eye(3)), np.eye(4))
    node._job.result()
    return [read_labels(call.args[0], "odom")[1] for call in node._output.publish.call_args_list]


@pytest.mark.parametrize("model", [*(file.stem for file in WEIGHTS), pytest.param(str(WEIGHTS[0]), id="a file")])
def test_every_model_gives_labels_that_navigation_takes(start, model):
    node = start(model)
    node.warm_up()
    (labels,) = labels_after_a_scan(node, 100.0)
    assert len(labels) > 1000
    assert labels.all()
    assert node.progress()[0] == OK


def test_the_cpu_takes_over_from_a_gpu_that_is_out_of_memory(start):
    node = start("auto")
    node._segmenter = Mock(**{"segment.side_effect": torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to")})
    assert labels_after_a_scan(node, 100.0) == []
    assert len(labels_after_a_scan(node, 102.0)) == 1
    level, message, _ = node.progress()
    assert (level, "CUDA out of memory" in message) == (WARN, True)
