"""Generate synthetic weights, textures and drawings, and run a reference VGG."""

import cv2
import numpy as np
from scipy.signal import correlate2d

# By depth. C is a convolution with its ReLU, and P is max pooling.
VGG_LAYERS = {
    11: "CPCPCCPCCPCCP",
    13: "CCPCCPCCPCCPCCP",
    16: "CCPCCPCCCPCCCPCCCP",
    19: "CCPCCPCCCCPCCCCPCCCCP",
}


def create_random_vgg(depth, width=16):
    """Return He-initialized tensors in torchvision's layout, with `width` channels a layer."""
    rng = np.random.default_rng(depth)
    tensors = {}
    index = 0
    in_channels = 3
    for layer_type in VGG_LAYERS[depth]:
        if layer_type == "C":
            weight = rng.normal(0, (2 / 9 / in_channels) ** 0.5, (width, in_channels, 3, 3))
            tensors[f"features.{index}.weight"] = weight.astype(np.float32)
            tensors[f"features.{index}.bias"] = rng.normal(0, 0.05, width).astype(np.float32)
            in_channels = width
        index += 2 if layer_type == "C" else 1
    return tensors


def run_reference_vgg(tensors, depth, rgb, layer):
    """Return the (channels, rows, columns) feature maps of `layer`, by direct convolution."""
    maps = ((rgb / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    index = 0
    for layer_type in VGG_LAYERS[depth][:layer]:
        if layer_type == "C":
            responses = [
                sum(
                    correlate2d(plane, kernel, "same")
                    for plane, kernel in zip(maps, kernels, strict=True)
                )
                for kernels in tensors[f"features.{index}.weight"]
            ]
            bias = tensors[f"features.{index}.bias"]
            maps = np.maximum(np.array(responses) + bias[:, None, None], 0)
        else:
            rows, columns = maps.shape[1] // 2, maps.shape[2] // 2
            maps = maps[:, : 2 * rows, : 2 * columns].reshape(-1, rows, 2, columns, 2).max((2, 4))
        index += 2 if layer_type == "C" else 1
    return maps


def generate_texture(seed, height=150, width=200):
    """Return uint8 RGB noise with detail at several scales."""
    octaves = np.random.default_rng(seed).normal(size=(3, height, width, 3))
    texture = sum(
        sigma * cv2.GaussianBlur(noise, (0, 0), sigma)
        for noise, sigma in zip(octaves, (1, 3, 8), strict=True)
    )
    return (128 + 45 * texture / texture.std()).clip(0, 255).astype(np.uint8)


def draw_symbol():
    """Return an asymmetric black symbol on white, of shape (44, 32)."""
    image = np.full((44, 32), 255, np.uint8)
    cv2.polylines(image, [np.array([[4, 40], [4, 4], [27, 13], [4, 22]])], False, 0, 2, cv2.LINE_AA)
    cv2.circle(image, (21, 33), 6, 0, 2, cv2.LINE_AA)
    return image


def draw_schematic(height=300, width=420):
    """Return a drawing of boxes and wires that does not contain the symbol."""
    image = np.full((height, width), 255, np.uint8)
    for y in range(130, height, 150):
        cv2.line(image, (0, y), (width, y), 0, 2)
        for x in range(20, width, 90):
            cv2.rectangle(image, (x, y - 8), (x + 30, y + 8), 0, 2)
    return image


def apply_pose(template, scale=1.0, angle=0, mirrored=False):
    """Mirror, rotate and scale `template`. `angle` is a multiple of 90 degrees."""
    rotated = np.rot90(template[:, ::-1] if mirrored else template, angle // 90)
    size = [round(side * scale) for side in rotated.shape[1::-1]]
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(rotated), size, interpolation=interpolation)


def paste_patch(image, patch, x, y):
    """Copy `patch` into `image` in place, and return its box as (x, y, width, height)."""
    height, width = patch.shape[:2]
    image[y : y + height, x : x + width] = patch
    return x, y, width, height


def get_box(match):
    return match.x, match.y, match.w, match.h
