"""How a run went, as a table and a picture."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.io.outputs.own_files import check_own, starts_as

TABLE_SUFFIX, PICTURE_SUFFIX = ".curves.csv", ".curves.png"
TABLE_HEADER = "step,loss,validation_miou"
MOST_DRAWN_LOSSES = 200


def check_curve_files(weights: Path) -> None:
    """Refuses if another's file has the name of either. The picture is only ever written after the table."""
    table = weights.with_suffix(TABLE_SUFFIX)
    for path in (table, weights.with_suffix(PICTURE_SUFFIX)):
        check_own(path, lambda _: starts_as(table, TABLE_HEADER))


@dataclass(frozen=True)
class Curves:
    losses: list[float] = field(default_factory=list)  # of each step
    miou: list[tuple[int, float]] = field(default_factory=list)  # steps done, and the mean over the validation sets

    def write_table(self, path: Path) -> None:
        miou = {step: f"{value:.2f}" for step, value in self.miou}
        rows = [f"{step},{loss:.5f},{miou.get(step, '')}" for step, loss in enumerate(self.losses, 1)]
        with atomic_path(path) as partial:
            partial.write_text("\n".join([TABLE_HEADER, *rows, ""]))

    def draw(self, path: Path) -> None:
        from matplotlib.figure import Figure  # slow to import

        figure = Figure(figsize=(9, 3.5), layout="constrained")
        loss, validation = figure.subplots(1, 2, sharex=True)
        groups = np.array_split(self.losses, min(len(self.losses), MOST_DRAWN_LOSSES))
        loss.semilogy(np.cumsum([len(group) for group in groups]), [group.mean() for group in groups])
        loss.set(xlabel="step", ylabel="training loss")
        validation.plot(*np.reshape(self.miou, (-1, 2)).T, "o-")
        validation.set(xlabel="step", ylabel="validation mIoU, %")
        with atomic_path(path) as partial:
            figure.savefig(partial)
