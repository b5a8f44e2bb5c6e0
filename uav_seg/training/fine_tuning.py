"""The config for a user who brings only labelled files."""

from pathlib import Path

from uav_seg.training.config import Survey, TrainConfig, find_files, rehearsal
from uav_seg.training.data.labelled_files import NOTE_SUFFIXES

HELD_OUT_EVERY = 8
MOST_HELD_OUT = 4  # they stay in memory
LEAST_FILES_TO_HOLD_OUT = 3


def fine_tuning_config(source: Path, model: str = "empower-lite", class_map: str = "las") -> TrainConfig:
    """For a folder of clouds, or one cloud. Some files are held out to score the result."""
    files = find_files([source])
    files = [path for path in files if path.suffix.lower() not in NOTE_SUFFIXES] or files
    held_out = files[1::HELD_OUT_EVERY][:MOST_HELD_OUT] if len(files) >= LEAST_FILES_TO_HOLD_OUT else []
    # LAS code 1 means "unclassified", and most surveys leave wires or plants in it. Learnt as `other`, they would lose
    # their margins.
    unclassified: dict[int, tuple[str, ...]] = {1: ()} if class_map.lower() == "las" else {}
    survey = Survey(files=(source.absolute(),), share=6, class_map=class_map, classes=unclassified)
    return TrainConfig(
        surveys=(survey,),
        simulated=rehearsal(survey.share),
        validation=tuple(held_out),
        start_from=model,
        steps=1000,
        learning_rate=1e-3,
    )
