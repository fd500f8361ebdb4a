"""Train the gap network, mostly on non-overlapping views with hard negatives. Requires torch."""

import io
import zipfile

import cv2
import numpy as np
import torch
from torch import Tensor

from panocli.cues.gap import layout
from panocli.cues.scene.layout import INPUT_IMAGE_SIZE
from panocli.training.gap_network import GapNetwork, PairHead, PairScores, compute_gap_loss
from panocli.training.synthesis.augmentation import (
    apply_camera_style,
    jitter_colours,
    permute_channels,
    sample_camera_style,
)
from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.splicing import splice_panorama
from panocli.training.synthesis.views import Rig, mirror_randomly, render_view, sample_sweep
from panocli.training.trainer import Trainer, export_onnx

_LOCATION_COUNT = 32  # per step, all with one camera
_VIEW_COUNT = 4  # per location
_LOCATION_COLOUR_JITTER = 0.05  # more would distinguish locations that look alike in real data
_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.1
_WARMUP_STEP_COUNT = 100
_MAX_GRADIENT_NORM = 5.0


class GapTrainer(Trainer):
    """Muon for the weight matrices, and AdamW for the other parameters."""

    def __init__(self, sampler: LocationSampler, seed: int) -> None:
        self._sampler = sampler
        self._seed = seed
        self.rng = np.random.default_rng(seed)
        # Without CPU support, bfloat16 is slower than float32.
        self._use_bfloat16 = any(
            is_supported
            for name, is_supported in torch.cpu.get_capabilities().items()
            if "bf16" in name
        )
        self.model = torch.nn.ModuleList([GapNetwork(), PairHead()]).to(
            memory_format=torch.channels_last
        )
        parameters = list(self.model.parameters())
        self._matrix_views = {
            parameter: _view_as_matrix(parameter.data)
            for parameter in parameters
            if parameter.ndim > 1 and len(parameter) > 1
        }
        vectors = [parameter for parameter in parameters if parameter not in self._matrix_views]
        self.optimizers = [
            torch.optim.Muon(
                self._matrix_views.values(),
                weight_decay=_WEIGHT_DECAY,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.AdamW(vectors, weight_decay=0, fused=True),
        ]

    def get_learning_rate(self, step: int, step_count: int) -> float:
        """Warm up, stay constant for the first half, then decay linearly to nearly 0."""
        decay = 2 * (1 - step / step_count) + 0.01
        return _LEARNING_RATE * min((step + 1) / _WARMUP_STEP_COUNT, 1, decay)

    def compute_gradients(self, step: int) -> float:
        rng = np.random.default_rng([self._seed, step])
        torch.manual_seed(int(rng.integers(2**31)))
        network, head = self.model
        planes = torch.from_numpy(layout.create_network_inputs(_render_batch(self._sampler, rng)))
        with torch.autocast("cpu", torch.bfloat16, self._use_bfloat16):
            outputs = network(planes)
        loss = compute_gap_loss(PairScores(outputs, self._use_bfloat16), head, _VIEW_COUNT)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), _MAX_GRADIENT_NORM)
        for parameter, matrix in self._matrix_views.items():
            matrix.grad = _view_as_matrix(parameter.grad)
        return loss.item()

    def export_network(self) -> bytes:
        network, head = self.model
        contents = (
            export_onnx(network, {"planes": layout.INPUT_SHAPE}),
            export_onnx(head, layout.HEAD_SHAPES),
        )
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in zip(layout.ARCHIVE_MEMBERS, contents, strict=True):
                archive.writestr(zipfile.ZipInfo(name), content)  # undated, for reproducibility
        return buffer.getvalue()


def _view_as_matrix(tensor: Tensor) -> Tensor:
    """View a channels-last `tensor` with a row for each output channel, since Muon needs 2-D."""
    return tensor.movedim(1, -1).flatten(1)


def _sample_gap_rig(rng: np.random.Generator) -> Rig:
    fov = rng.uniform(*((45, 65) if rng.random() < 0.8 else (35, 100)))
    aspect_ratio = float(rng.choice([1, 4 / 3, 3 / 4, 16 / 9], p=[0.8, 0.1, 0.06, 0.04]))
    selector = rng.random()
    if selector < 0.08:  # abutting views
        return Rig(rng.uniform(60, 90), aspect_ratio, (1, 1))
    if selector < 0.13:  # a fixed mount
        return Rig(fov, aspect_ratio, (0.8, 1.3), exposure_jitter=0.03)
    if selector < 0.19:  # several rows
        return Rig(rng.uniform(22, 36), aspect_ratio, (0, 0.8), 0.12, 14, 3, 0.15, 0.02)
    if selector < 0.70:  # gaps
        return Rig(fov, aspect_ratio, (0.85, 1.27), 0.13, 5.3, 0.5, 0.085)
    if selector < 0.90:  # anything from a wide overlap to a gap
        return Rig(fov, aspect_ratio, (0.35, 1.25), 0.14, 5.5, 0.5, 0.09)
    return Rig(fov, 4 / 3 if rng.random() < 0.5 else aspect_ratio, (0.2, 1), 0.1, 8, 5, 0.3, 0.04)


def _render_batch(sampler: LocationSampler, rng: np.random.Generator) -> list[np.ndarray]:
    """Render `_VIEW_COUNT` YCrCb images of each location, from left to right."""
    camera_style = sample_camera_style(rng)
    rig = _sample_gap_rig(rng)
    if rng.random() < 0.08:
        camera_style = permute_channels(camera_style, rng)
    panoramas = sampler.sample_similar(_LOCATION_COUNT, rng)
    use_splicing = rng.random() < 0.6
    noise_field = _sample_compression_noise(rng)
    images = []
    for original in panoramas:
        panorama = splice_panorama(original, panoramas, rng) if use_splicing else original
        style = jitter_colours(camera_style, _LOCATION_COLOUR_JITTER, rng)
        for view in mirror_randomly(sample_sweep(panorama, rig, _VIEW_COUNT, rng), rng):
            rgb = render_view(panorama, view, INPUT_IMAGE_SIZE, INPUT_IMAGE_SIZE)
            rgb = apply_camera_style(rgb, style, rig, rng)
            top, left = rng.integers(len(noise_field) - INPUT_IMAGE_SIZE, size=2)
            noise = noise_field[top : top + INPUT_IMAGE_SIZE, left : left + INPUT_IMAGE_SIZE]
            images.append(cv2.add(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), noise, dtype=cv2.CV_8U))
    return images


def _sample_compression_noise(rng: np.random.Generator) -> np.ndarray:
    """Return (384, 384, 3) int8 low-frequency noise that imitates JPEG artefacts.

    It is occasionally as strong as in an image whose contrast has been stretched.
    """
    standard_deviation = rng.uniform(1, 2.5) if rng.random() < 0.1 else 0.4
    coarse_noise = rng.normal(0, standard_deviation, (64, 64, 3)).astype(np.float32)
    return cv2.resize(coarse_noise, None, fx=6, fy=6).round().astype(np.int8)
