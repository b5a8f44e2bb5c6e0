"""Everything that changes as training goes, and its checkpoint."""

import json
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from uav_seg.errors import InputError
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.training.data.mixture import Mixture
from uav_seg.training.learning_curves import Curves
from uav_seg.training.optimiser import make_optimisers, schedule
from uav_seg.training.processes import Process
from uav_seg.training.recipe import Recipe

FORMAT_VERSION = 1
SMOOTHED_STEPS = 200


class Run:
    def __init__(self, recipe: Recipe, process: Process, checkpoint: Path) -> None:
        self.recipe, self.network, self.config = recipe, recipe.network, recipe.config
        self.process, self.checkpoint = process, checkpoint
        self.optimisers = make_optimisers(self.network, self.config.optimiser)
        self.curves = Curves()
        self._weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self._settings = self.config.model_dump_json(exclude={"output"})
        if checkpoint.exists():
            self._resume()

    @property
    def step(self) -> int:
        return len(self.curves.losses)

    @property
    def loss(self) -> float:
        return float(np.mean(self.curves.losses[-SMOOTHED_STEPS:]))

    def learn(self, mixture: Mixture) -> None:
        """One step, whose randomness follows from its number alone: a resumed run is the same run."""
        rng = np.random.default_rng([self.config.seed, self.step, self.process.rank])
        with torch.random.fork_rng([self.process.device] * (self.process.device.type == "cuda")):
            torch.manual_seed(int(rng.integers(2**31)))
            loss = self.recipe.loss(mixture.crops(rng), rng)
            loss.backward()
        loss, gradients = loss.detach().float(), []
        for weight in self._weights:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            gradients.append(weight.grad)
        self.process.average([loss, *gradients])
        if not (loss + torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)).isfinite():
            raise InputError(f"training diverged at step {self.step}; lower learning_rate")
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = self.config.learning_rate * schedule(self.step, self.config.steps)
            optimiser.step()
            optimiser.zero_grad()
        self.curves.losses.append(loss.item())

    def save(self) -> None:
        tensors = {f"network/{name}": tensor.contiguous() for name, tensor in self.network.state_dict().items()}
        for n, optimiser in enumerate(self.optimisers):
            for weight, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{n}/{weight}/{name}": tensor.contiguous() for name, tensor in state.items()}
        tensors["losses"] = torch.tensor(self.curves.losses)
        header = {"settings": f"{FORMAT_VERSION} {self._settings}", "miou": json.dumps(self.curves.miou)}
        with atomic_path(self.checkpoint) as partial:
            partial.write_bytes(save(tensors, header))

    def _resume(self) -> None:
        advice = "delete it to start again, or name another output"
        try:
            with safe_open(self.checkpoint, "pt") as file:
                header = file.metadata() or {}
            version, stored = header["settings"].split(" ", 1)
            if version != str(FORMAT_VERSION):
                cause = f"is of version {version[:20]}, and this release reads version {FORMAT_VERSION}"
                raise InputError(f"{self.checkpoint}: {cause}; {advice}")
            # Only its own keys count: it may be older than some of today's.
            changed = [key for key, value in json.loads(stored).items() if json.loads(self._settings).get(key) != value]
            if not changed:
                self._restore(load_file(self.checkpoint), json.loads(header["miou"]))
                return
        except InputError:
            raise
        except (SafetensorError, OSError, KeyError, ValueError, RuntimeError) as error:
            raise InputError(f"{self.checkpoint}: is damaged; {advice}") from error
        raise InputError(f"{self.checkpoint}: is from a run with other settings ({', '.join(changed)}); {advice}")

    def _restore(self, tensors: dict[str, Tensor], miou: list[tuple[int, float]]) -> None:
        self.curves = Curves(tensors.pop("losses").tolist(), miou)
        self.network.load_state_dict({name: tensors.pop(f"network/{name}") for name in self.network.state_dict()})
        states = [optimiser.state_dict() for optimiser in self.optimisers]
        for key, tensor in tensors.items():
            n, weight, name = key.split("/")
            states[int(n)]["state"].setdefault(int(weight), {})[name] = tensor.clone()
        for optimiser, state in zip(self.optimisers, states, strict=True):
            optimiser.load_state_dict(state)
