"""Train the scene network on synthetic sweeps. Requires torch."""

from dataclasses import replace

import cv2
import numpy as np
import torch

from panocli.cues.scene.layout import INPUT_IMAGE_SIZE, INPUT_SHAPE, create_network_input
from panocli.training.scene_network import SceneNetwork, compute_scene_loss
from panocli.training.synthesis.augmentation import (
    apply_camera_style,
    jitter_colours,
    permute_channels,
    sample_camera_style,
)
from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.splicing import splice_panorama
from panocli.training.synthesis.views import mirror_randomly, render_view, sample_rig, sample_sweep
from panocli.training.trainer import Trainer, export_onnx

_CAMERA_COUNT = 3  # per step
_LOCATION_COUNT = 12  # per camera
_VIEW_COUNT = 3  # per location
_DONOR_COUNT = 12  # further locations, which only supply ground and sky for splicing
_LOCATION_COLOUR_JITTER = 0.25
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.12
_WARMUP_STEP_COUNT = 100


class SceneTrainer(Trainer):
    """AdamW with a linear warm-up and a linear decay."""

    def __init__(self, sampler: LocationSampler, seed: int) -> None:
        self._sampler = sampler
        self.rng = np.random.default_rng(seed)
        self.model = SceneNetwork().to(memory_format=torch.channels_last)
        weights = [parameter for parameter in self.model.parameters() if parameter.ndim > 1]
        vectors = [parameter for parameter in self.model.parameters() if parameter.ndim == 1]
        parameter_groups = [
            {"params": weights, "weight_decay": _WEIGHT_DECAY},
            {"params": vectors, "weight_decay": 0},
        ]
        self.optimizers = [torch.optim.AdamW(parameter_groups, fused=True)]

    def get_learning_rate(self, step: int, step_count: int) -> float:
        return _LEARNING_RATE * min((step + 1) / _WARMUP_STEP_COUNT, 1.02 * (1 - step / step_count))

    def compute_gradients(self, step: int) -> float:
        batches = [_render_camera_batch(self._sampler, self.rng) for _ in range(_CAMERA_COUNT)]
        inputs = torch.from_numpy(np.concatenate(batches))
        outputs = self.model(inputs.contiguous(memory_format=torch.channels_last))
        losses = [
            compute_scene_loss(camera_outputs, _VIEW_COUNT)
            for camera_outputs in outputs.split([len(batch) for batch in batches])
        ]
        loss = torch.stack(losses).mean()
        loss.backward()
        return loss.item()

    def export_network(self) -> bytes:
        return export_onnx(self.model, {"input.1": INPUT_SHAPE})


def _render_camera_batch(sampler: LocationSampler, rng: np.random.Generator) -> np.ndarray:
    """Render sweeps of several locations as (n, *INPUT_SHAPE) network inputs.

    They share one camera, so that its style does not identify a location.
    """
    camera_style = sample_camera_style(rng)
    rig = sample_rig(rng)
    is_upside_down = rng.random() < 0.08
    if rng.random() < 0.15:
        camera_style = permute_channels(camera_style, rng)
    panoramas = sampler.sample(_LOCATION_COUNT + _DONOR_COUNT, rng)
    inputs = []
    for original in panoramas[:_LOCATION_COUNT]:
        panorama = splice_panorama(original, panoramas[-_DONOR_COUNT:], rng)
        style = jitter_colours(camera_style, _LOCATION_COLOUR_JITTER, rng)
        for view in mirror_randomly(sample_sweep(panorama, rig, _VIEW_COUNT, rng), rng):
            if is_upside_down:
                view = replace(view, vertical_fov=-view.vertical_fov)
            rgb = render_view(panorama, view, INPUT_IMAGE_SIZE, INPUT_IMAGE_SIZE)
            rgb = apply_camera_style(rgb, style, rig, rng)
            inputs.append(create_network_input(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)))
    return np.stack(inputs)
