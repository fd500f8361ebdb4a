"""Build the content cue's network: three stages of a pretrained ResNet-18, pooled and whitened.

Usage: make_content_network.py SOURCES LISTS OUT.onnx

Only the whitening is fitted: on views of LISTS/gap.csv, and on the hand-held `train` images.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from panocli.cues.content import INPUT_SHAPE, LAYER_CHANNEL_COUNTS
from panocli.cues.content.pooled import create_network_input
from panocli.images.reading import read_rgb
from panocli.io.tables import read_table
from panocli.training.panorama_list import list_panoramas, read_panoramas
from panocli.training.synthesis.locations import LocationSampler
from panocli.training.synthesis.views import render_view, sample_rig, sample_sweep
from panocli.training.trainer import PANORAMA_WIDTH, export_onnx

MODEL_REPOSITORY = "timm/resnet18.a1_in1k"
MODEL_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
VIEW_COUNT = 5000
# The fraction of the mean variance that is added to each, so that whitening does not amplify noise.
WHITENING_REGULARIZATION = 0.1

type StateDict = dict[str, torch.Tensor]


def fold_batch_norm(state: StateDict, conv_name: str, norm_name: str, stride: int = 1) -> nn.Conv2d:
    """Return a convolution with its batch normalization folded in.

    The weights are rounded to bfloat16, so that the file compresses well.
    """
    weight = state[f"{conv_name}.weight"]
    scale = state[f"{norm_name}.weight"] / (state[f"{norm_name}.running_var"] + 1e-5).sqrt()
    output_channels, input_channels, kernel_size, _ = weight.shape
    layer = nn.Conv2d(input_channels, output_channels, kernel_size, stride, kernel_size // 2)
    layer.weight.data = (weight * scale[:, None, None, None]).bfloat16().float()
    layer.bias.data = state[f"{norm_name}.bias"] - scale * state[f"{norm_name}.running_mean"]
    return layer


def convert_to_space_to_depth(layer: nn.Conv2d) -> nn.Module:
    """Rewrite a 7x7 convolution of stride 2 as an equal 4x4 one on blocks of 2x2 pixels."""
    converted = nn.Conv2d(INPUT_SHAPE[0], layer.out_channels, 4)
    padded_weight = functional.pad(layer.weight, (1, 0, 1, 0))
    converted.weight.data = functional.pixel_unshuffle(padded_weight, 2)
    converted.bias = layer.bias
    return nn.Sequential(nn.ZeroPad2d((2, 1, 2, 1)), converted)


class ResidualBlock(nn.Module):
    """ResNet's basic block, with batch norm folded in. content.onnx stores the attribute names."""

    def __init__(self, state: StateDict, name: str) -> None:
        super().__init__()
        downsamples = f"{name}.downsample.0.weight" in state
        self.first = fold_batch_norm(state, f"{name}.conv1", f"{name}.bn1", 2 if downsamples else 1)
        self.second = fold_batch_norm(state, f"{name}.conv2", f"{name}.bn2")
        self.past = (  # the shortcut
            fold_batch_norm(state, f"{name}.downsample.0", f"{name}.downsample.1", 2)
            if downsamples
            else nn.Identity()
        )

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return (self.second(self.first(inputs).relu()) + self.past(inputs)).relu()


class ContentNetwork(nn.Module):
    """The whitened square roots of the average-pooled outputs of stages 2 and 3."""

    def __init__(self, state: StateDict) -> None:
        super().__init__()
        blocks = [
            ResidualBlock(state, f"layer{stage}.{index}") for stage in (1, 2, 3) for index in (0, 1)
        ]
        stem = convert_to_space_to_depth(fold_batch_norm(state, "conv1", "bn1"))
        self.early = nn.Sequential(stem, nn.ReLU(), nn.MaxPool2d(3, 2, 1), *blocks[:4])
        self.late = nn.Sequential(*blocks[4:])
        self.whitening: nn.Module = nn.Identity()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        stage2 = self.early(inputs)
        stage3 = self.late(stage2)
        pooled = [functional.adaptive_avg_pool2d(stage, 1) for stage in (stage2, stage3)]
        return self.whitening(torch.cat(pooled, 1).flatten(1).sqrt())


def fit_whitening(features: torch.Tensor) -> nn.Linear:
    """Fit PCA whitening to each stage of the (image_count, feature_count) `features`."""
    projections = []
    for stage_features in features.split(LAYER_CHANNEL_COUNTS, 1):
        variances, eigenvectors = torch.linalg.eigh(stage_features.T.cov())
        regularized = variances + WHITENING_REGULARIZATION * variances.mean()
        projections.append((eigenvectors / regularized.sqrt()).T)
    layer = nn.Linear(features.shape[1], features.shape[1])
    layer.weight.data = torch.block_diag(*projections)
    layer.bias.data = -layer.weight @ features.mean(0)
    return layer


def load_training_images(image_directory: Path, list_path: Path) -> list[np.ndarray]:
    """Return the hand-held `train` images, then random views of the panoramas in `list_path`."""
    rows = read_table(image_directory / "index.csv", ["file", "split"])
    images = [read_rgb(image_directory / row["file"]) for _, row in rows if row["split"] == "train"]
    rng = np.random.default_rng(0)
    sampler = LocationSampler(read_panoramas(list_panoramas(list_path), PANORAMA_WIDTH))
    for _ in range(VIEW_COUNT):
        [panorama] = sampler.sample(1, rng)
        [view] = sample_sweep(panorama, sample_rig(rng), 1, rng)
        images.append(render_view(panorama, view, 150, 150))
    return images


@torch.no_grad()
def main(sources_directory: str, lists_directory: str, output_path: str) -> None:
    weights_path = hf_hub_download(MODEL_REPOSITORY, "model.safetensors", revision=MODEL_REVISION)
    network = ContentNetwork(load_file(weights_path))
    images = load_training_images(
        Path(sources_directory, "shots"), Path(lists_directory, "gap.csv")
    )
    inputs = torch.from_numpy(np.concatenate([create_network_input(rgb) for rgb in images]))
    network.whitening = fit_whitening(torch.cat([network(batch) for batch in inputs.split(50)]))
    Path(output_path).write_bytes(export_onnx(network, {"planes": INPUT_SHAPE}))


if __name__ == "__main__":
    main(*sys.argv[1:])
