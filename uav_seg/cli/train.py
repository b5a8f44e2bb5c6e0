"""`uav-seg train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uav_seg.cli.console import DeviceOption, JsonFlag, progress, report
from uav_seg.cli.evaluate import ClassMapOption, summary, table

if TYPE_CHECKING:
    from uav_seg.training.loop import Trained
    from uav_seg.training.scores import Score


def train(
    source: Annotated[Path, typer.Argument(help="A YAML config; or a labelled cloud, or a folder of them.")],
    out: Annotated[Path | None, typer.Option(help="The .safetensors file to write, in place of the config's.")] = None,
    steps: Annotated[int | None, typer.Option(metavar="N", help="In place of the config's, or of 1000.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="With clouds: the weights to start from (empower-lite).")
    ] = None,
    class_map: ClassMapOption = None,
    trust_labels: Annotated[
        bool, typer.Option("--trust-labels", help="Learn the labels as they are, even if that unlearns wires.")
    ] = False,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Train or fine-tune a network, and score it on the validation files.

    A run that was cut short goes on from its checkpoint when the same command is given again.

    \b
    Examples:
      uav-seg train my-survey/ --out my-model.safetensors
      uav-seg train config/train.yaml
    """
    from uav_seg.training import loop
    from uav_seg.training.scores import Score

    with progress("training") as update:
        run = loop.train(
            source,
            out,
            steps,
            device,
            lambda done, total, loss: update(done, total, f"loss {loss:.3f}"),
            model=model,
            class_map=class_map,
            trust_labels=trust_labels,
        )
    if run is None:  # another of torchrun's processes reports
        return
    result = {"weights": run.weights, "steps": run.steps, "loss": run.loss, "iou": None, "miou": None}
    if run.validation:
        result |= summary(Score.pooled(run.validation.values()))
    for key, scores in (("validation", run.validation), ("before", run.before)):
        result[key] = {name: summary(score) for name, score in scores.items()}
    report(result | {"wire_recall": run.wire_recall}, as_json, _text(run))


def _text(run: "Trained") -> str:
    rows: dict[str, Score] = {}
    for name, score in run.validation.items():
        rows |= {f"{name}, before": run.before[name], f"{name}, after": score} if run.before else {name: score}
    lines = [table(rows) if rows else "no file was held out, so none is scored"]
    if run.wire_recall:
        lines.append(
            "wire recall in simulated flight: {before:.1f}% before, {after:.1f}% after".format(**run.wire_recall)
        )
    return "\n".join([*lines, f"wrote {run.weights} at step {run.steps}, with a loss of {run.loss:.3f}"])
