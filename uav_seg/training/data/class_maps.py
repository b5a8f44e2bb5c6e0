"""What the labels in a data set's files mean."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from uav_seg.cloud.las_codes import BRIDGE_CODE, CODES_OF_LABEL, NOISE_CODES
from uav_seg.cloud.schemes import TARGET_OF_NAME
from uav_seg.config import Settings
from uav_seg.errors import InputError
from uav_seg.io.settings import read_settings
from uav_seg.training.data.scenes import INSULATOR, TOWER, WIRE

SHIPPED_MAPS = {path.stem: path for path in sorted((Path(__file__).parent / "class_maps").glob("*.yaml"))}
STANDARD_MAP = "las"
MAP_NAMES = sorted([*SHIPPED_MAPS, STANDARD_MAP])


def listed(value: Any) -> Any:
    return [value] if isinstance(value, (str, Path)) else value


def _known_class(name: str) -> str:
    name = name.lower().replace(" ", "_").replace("-", "_")
    if name not in TARGET_OF_NAME:
        raise ValueError(f"must be one of {', '.join(TARGET_OF_NAME)}")
    return name


ClassName = Annotated[str, AfterValidator(_known_class)]
# For each code, the classes of which any is right. None at all: its points count in neither the loss nor a score.
Classes = dict[int, Annotated[tuple[ClassName, ...], BeforeValidator(listed)]]


class ClassMap(Settings):
    classes: Annotated[Classes, Field(min_length=1)]
    field: Annotated[tuple[str, ...], BeforeValidator(listed), Field(min_length=1)] = ("classification",)
    insulators: Literal["auto", "wire", "tower"] = "auto"  # what they are filed under, in a file with no such class
    unlisted: Literal["refuse", "ignore"] = "refuse"

    def targets(self, codes: np.ndarray, path: Path) -> np.ndarray:
        """(N,) uint32. In a file with no insulator class, an insulator is right wherever they may have been filed."""
        present = np.unique(codes)
        unlisted = [code for code in present.tolist() if code not in self.classes]
        if unlisted and self.unlisted == "refuse":
            raise InputError(f"{path}: holds the label {unlisted[0]:.9g}, which the class map does not list")
        targets = np.zeros(len(present), np.uint32)
        for row, code in enumerate(present.tolist()):
            for name in self.classes.get(code, ()):
                targets[row] |= TARGET_OF_NAME[name]
        if not ((targets != 0) & (targets | INSULATOR == INSULATOR)).any():
            hosts = {"auto": WIRE | TOWER, "wire": WIRE, "tower": TOWER}[self.insulators]
            targets[targets & hosts != 0] |= INSULATOR
        return targets[np.searchsorted(present, codes)]


def read_class_map(name: str | Path) -> ClassMap:
    """A shipped map's name, or a file."""
    if str(name).lower() == STANDARD_MAP:
        classes = {code: (label.name.lower(),) for label, codes in CODES_OF_LABEL.items() for code in codes}
        uncounted = dict.fromkeys((0, BRIDGE_CODE, *NOISE_CODES), ())  # any class may be right for these
        return ClassMap(classes={**classes, **uncounted}, unlisted="ignore")
    path = SHIPPED_MAPS.get(str(name).lower(), Path(name))
    if not path.is_file():
        raise InputError(f"class map {str(name)!r} is neither a file nor one of: {', '.join(MAP_NAMES)}")
    return read_settings(path, ClassMap)
