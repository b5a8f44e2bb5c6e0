"""Files that release 0.1.0 read, which between them use all of its keys, open with every value. Never edit them."""

from dataclasses import asdict
from pathlib import Path

import pytest
import yaml

from uav_seg.config import Config
from uav_seg.io.presets import read_sensor
from uav_seg.io.settings import read_settings
from uav_seg.ros.settings import NodeSettings
from uav_seg.sim.world.scenario_schema import Scenario
from uav_seg.training.data.class_maps import ClassMap

STORED = Path(__file__).parent / "stored"
MODELS = {
    "settings.yaml": Config,
    "tight.json": Config,
    "node.yaml": NodeSettings,
    "scenario.yaml": Scenario,
    "class_map.yaml": ClassMap,
}


def stated(name):
    return {key: value for key, value in yaml.safe_load((STORED / name).read_text()).items() if key != "version"}


@pytest.mark.parametrize(("name", "model"), MODELS.items())
def test_every_value_is_kept(name, model):
    values = read_settings(STORED / name, model).model_dump(exclude_unset=True)
    assert yaml.safe_load(yaml.safe_dump(values)) == stated(name)  # through YAML, so that tuples become lists


def test_a_sensor_preset():
    assert stated("sensor.yaml").items() <= asdict(read_sensor(STORED / "sensor.yaml")).items()
