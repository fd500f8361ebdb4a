"""Run a resumable, self-supervised training loop on panoramas. Requires torch."""

import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import cv2
import numpy as np
import torch

from panocli.training.synthesis.locations import LocationSampler

PANORAMA_WIDTH = 1024  # a 50-degree view then has about the networks' input resolution


class Trainer(Protocol):
    """One network with its data, loss and learning-rate schedule."""

    model: Any
    optimizers: list[Any]
    rng: np.random.Generator

    def get_learning_rate(self, step: int, step_count: int) -> float: ...

    def compute_gradients(self, step: int) -> float:
        """Backpropagate one batch through `model`, and return its loss."""

    def export_network(self) -> bytes:
        """Return the content of the weights file that the cue loads."""


class TrainingLoop:
    """A single-threaded loop, so that a seed always gives the same weights, resumed or not."""

    def __init__(
        self,
        create_trainer: Callable[[LocationSampler, int], Trainer],
        sampler: LocationSampler,
        step_count: int,
        seed: int,
    ) -> None:
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        cv2.setNumThreads(1)
        torch.manual_seed(seed)
        self.trainer = create_trainer(sampler, seed)
        self.step_count = step_count
        self.losses: list[float] = []  # one for each completed step

    @property
    def remaining_step_count(self) -> int:
        return self.step_count - len(self.losses)

    def run_steps(self) -> Iterator[None]:
        """Run the remaining steps, and yield after each."""
        trainer = self.trainer
        for step in range(len(self.losses), self.step_count):
            trainer.model.zero_grad()
            loss = trainer.compute_gradients(step)
            for optimizer in trainer.optimizers:
                for parameter_group in optimizer.param_groups:
                    parameter_group["lr"] = trainer.get_learning_rate(step, self.step_count)
                optimizer.step()
            self.losses.append(loss)
            yield

    def serialize_state(self) -> bytes:
        """Serialize the weights, optimizer states, losses and random generator states."""
        trainer = self.trainer
        state_dicts = [component.state_dict() for component in (trainer.model, *trainer.optimizers)]
        state = [state_dicts, self.losses, trainer.rng.bit_generator.state, torch.get_rng_state()]
        buffer = io.BytesIO()
        torch.save(state, buffer)
        return buffer.getvalue()

    def restore_state(self, state: bytes) -> None:
        """Restore a result of `serialize_state`."""
        state_dicts, losses, numpy_rng_state, torch_rng_state = torch.load(
            io.BytesIO(state), weights_only=True
        )
        components = (self.trainer.model, *self.trainer.optimizers)
        for component, state_dict in zip(components, state_dicts, strict=True):
            component.load_state_dict(state_dict)
        self.losses = losses
        self.trainer.rng.bit_generator.state = numpy_rng_state
        torch.set_rng_state(torch_rng_state)


def export_onnx(module: Any, input_shapes: Mapping[str, tuple[int, ...]]) -> bytes:
    """Switch `module` to evaluation mode and export it. `input_shapes` omit the batch axis."""
    inputs = tuple(torch.zeros(1, *shape) for shape in input_shapes.values())
    buffer = io.BytesIO()
    # The TorchScript exporter is deprecated, but the dynamo one needs a further package.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), inputs, buffer, input_names=[*input_shapes], dynamo=False)
    return buffer.getvalue()
