"""Simulate the colour response, blur, vignetting and logos of different cameras."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from panocli.training.synthesis.views import Rig

_RGB_TO_YUV = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])
_YUV_TO_RGB = np.linalg.inv(_RGB_TO_YUV)
_LEVELS = np.arange(256) / 255


class Logo(NamedTuple):
    """A text overlay. Its bottom-left corner (x, y) is in fractions of the image size."""

    text: str
    x: float
    y: float


@dataclass(frozen=True)
class CameraStyle:
    """The photometric effects that all images of a series share, outliers included."""

    colour_matrix: np.ndarray  # (3, 3), applied to RGB
    gamma: float = 1
    blur_sigma: float = 0  # in percent of the image width
    vignette: float = 0  # the fraction of brightness lost at the middle of each edge
    logo: Logo | None = None


NEUTRAL_STYLE = CameraStyle(np.eye(3))


def sample_camera_style(rng: np.random.Generator) -> CameraStyle:
    """Sample a style, which is occasionally greyscale, blurred, vignetted or has a logo."""
    selector = rng.random()
    colour_matrix = np.tile(_RGB_TO_YUV[0], (3, 1)) if selector < 0.03 else np.eye(3)
    text = "".join(rng.choice(list("ABCGMWadegmopsty0123"), rng.integers(3, 8)))
    logo = None
    if rng.random() < 0.15:
        logo = Logo(text, rng.uniform(0, 0.8), float(rng.choice([0.08, 0.97])))
    blur_sigma = rng.uniform(0.2, 0.7) * (rng.random() < 0.15)
    vignette = rng.uniform(0, 0.2) * (rng.random() < 0.15)
    style = CameraStyle(colour_matrix, 1, blur_sigma, vignette, logo)
    return jitter_colours(style, 1 if selector < 0.7 else 0.3, rng)


def jitter_colours(style: CameraStyle, strength: float, rng: np.random.Generator) -> CameraStyle:
    """Perturb the hue, saturation, gamma and white balance of `style`.

    A `strength` of 1 is the variation between cameras.
    """
    hue, log_saturation, log_gamma, log_gain = rng.normal(
        0, strength * np.array([0.3, 0.25, 0.2, 0.1])
    )
    chroma_transform = np.eye(3)
    chroma_transform[1:, 1:] = np.exp(log_saturation) * np.array(
        [[np.cos(hue), -np.sin(hue)], [np.sin(hue), np.cos(hue)]]
    )
    gains = np.diag(np.exp(log_gain + rng.normal(0, 0.05 * strength, 3)))
    colour_matrix = style.colour_matrix @ gains @ _YUV_TO_RGB @ chroma_transform @ _RGB_TO_YUV
    return replace(style, colour_matrix=colour_matrix, gamma=style.gamma * np.exp(log_gamma))


def permute_channels(style: CameraStyle, rng: np.random.Generator) -> CameraStyle:
    """Return `style` with its output channels in a random order."""
    return replace(style, colour_matrix=style.colour_matrix[rng.permutation(3)])


def apply_camera_style(
    rgb: np.ndarray, style: CameraStyle, rig: Rig, rng: np.random.Generator
) -> np.ndarray:
    """Apply `style` to uint8 `rgb`, with an exposure and a white balance sampled from `rig`."""
    height, width = rgb.shape[:2]
    exposure = 1 + rng.uniform(-rig.exposure_jitter, rig.exposure_jitter)
    gains = exposure + rng.normal(0, rig.white_balance_std, 3)
    rgb = cv2.LUT(rgb, np.round(255 * _LEVELS**style.gamma).astype(np.uint8))
    rgb = cv2.transform(rgb, style.colour_matrix * gains)
    if style.blur_sigma:
        rgb = cv2.GaussianBlur(rgb, (0, 0), style.blur_sigma * width / 100)
    if style.vignette:
        falloff_x, falloff_y = (
            1 - style.vignette * np.linspace(-1, 1, length) ** 2 for length in (width, height)
        )
        rgb = (rgb * np.outer(falloff_y, falloff_x).astype(np.float32)[..., None]).astype(np.uint8)
    if style.logo:
        text, x, y = style.logo
        corner = (int(x * width), int(y * height))
        cv2.putText(rgb, text, corner, cv2.FONT_HERSHEY_SIMPLEX, width / 500, (255, 255, 255), 1)
    return rgb
