"""Which of a file's own classes stand, and which points are noise that the network must not see."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from uav_seg.cloud.classes import LAS_CODES, Label
from uav_seg.cloud.las_codes import CODES_OF_LABEL, IS_NOISE, SHIELD_WIRE_CODE, code_table
from uav_seg.errors import InputError

Codes = Iterable[int] | int | str  # LAS codes; as text, with commas between them, or "all"


@dataclass(frozen=True)
class Keeping:
    """Withheld points are always noise, and always keep their class."""

    keep: frozenset[int] = frozenset()  # besides the classes that the network cannot tell
    relabel: frozenset[int] = frozenset()  # of those

    @classmethod
    def of(cls, keep: Codes, relabel: Codes) -> "Keeping":
        kept, relabelled = _codes(keep, "keep"), _codes(relabel, "relabel")
        if (both := kept & relabelled) and (len(kept) < 256) == (len(relabelled) < 256):
            raise InputError(f"the class {min(both)} cannot be both kept and labelled again")
        # "all" gives way to the codes that the other names.
        return cls(kept - both, relabelled) if len(kept) == 256 else cls(kept, relabelled - both)

    def noise(self, codes: np.ndarray, withheld: np.ndarray) -> np.ndarray:
        """(N,) bool."""
        return (IS_NOISE & ~code_table(self.relabel)).take(codes) | withheld

    def kept(self, codes: np.ndarray, withheld: np.ndarray, has_fine: bool) -> np.ndarray:
        """(N,) bool."""
        written = [*LAS_CODES, *CODES_OF_LABEL[Label.VEGETATION], *[SHIELD_WIRE_CODE] * has_fine]
        return (~code_table([*written, *self.relabel]) | code_table(self.keep)).take(codes) | withheld


def _codes(given: Codes, name: str) -> frozenset[int]:
    if isinstance(given, str):
        words = given.replace(",", " ").split()
        listed: list = [*range(256)] if words == ["all"] else [int(w) if w.isdecimal() else w for w in words]
    else:
        listed = list(given) if isinstance(given, Iterable) else [given]
    for code in listed:
        if not isinstance(code, Integral) or not 0 <= int(code) <= 255:
            raise InputError(f"{name} takes LAS codes from 0 to 255, as in 2,6, or all; not {code!r}")
    return frozenset(map(int, listed))
