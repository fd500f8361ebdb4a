"""How an aligned candidate differs from the template: in shape, in colour and in tone."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from panocli.template.candidates import Candidate
from panocli.template.cuts import Overlay, cut_under
from panocli.template.images import Pyramid, plane_of, resized, smoothed
from panocli.template.lettering import is_line, odd_letter, rehinted
from panocli.template.pattern import Template

# The shipped odds were fitted with these values.
_MOST_SIDE = 160  # pixels, at which the two are compared
_SMOOTHING, _POOLING, _COLOUR_POOLING = 0.6, 0.8, 1.5  # Gaussian widths in pixels
_FREE, _WARP, _HELD = 1e-3, 0.01, 0.1  # ridges on the terms of the fit
_WARP_TERMS = slice(8, 14)
_STROKE_SIDE, _STROKE_POOLING = 28, 1.2  # pixels
_DIRECTIONS = np.array([1, -1j, -1, 1j], np.complex64)  # of edges, with their angles doubled
_SLACK = 0.15  # pixels by which an edge may lie elsewhere
_ROUGH = 4  # grey levels of roughness, at which a ground that shows through counts half
_SAME_SIZE = 0.01
_LEAST_TRIMMED = 14  # pixels across
_LEAST_CONTRAST = 1.0  # grey levels
_TO_CHROMA = np.array([[0.5, -0.419, -0.081], [-0.169, -0.331, 0.5]], np.float32)
_BLEEDING, _COLOUR_NOISE = 0.45, 14  # of the colour nearby, and in levels: what compression does


class Differences(NamedTuple):
    """The first three are residuals over the contrast, after a fit of light, blur and warp."""

    overall: float
    worst: float  # at any one spot of the figure
    noise: float
    explained: float  # the share of the likeness that needs the fitted blur, light or warp
    warp: float  # how much the fitted warp changes the template, over the contrast
    edges: float  # pixels on which the template has something to compare
    strokes: float  # the correlation of where edges run which way, over the ground too
    odd_letter: float  # in a line of text, `worst` over a usual letter's residual; else 0
    correlation: float  # of the colours as they are
    colour: float  # at the worst spot; over 1 is more than light and compression explain
    cast: float  # the same for the mean colour
    contrast: float  # the log of its ratio
    brightness: float  # levels
    is_artwork: bool  # a whole thing is less often mimicked than a patch of a scene


class _Layer(NamedTuple):
    """The template at one size."""

    pixels: np.ndarray  # smoothed
    weights: np.ndarray
    basis: np.ndarray  # (terms, pixels)
    solver: np.ndarray
    slack: np.ndarray
    edges: float
    strokes: np.ndarray
    stroke_mask: np.ndarray


def _mean(pixels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights.ravel() @ pixels.reshape(weights.size, -1) / (weights.sum() + 1e-6)


def _chroma(pixels: np.ndarray) -> np.ndarray:
    if pixels.shape[2] == 1:
        return np.zeros((*pixels.shape[:2], 2), np.float32)
    return cv2.transform(pixels, _TO_CHROMA)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...k,...k->...", vectors, vectors))


def _strokes(grey: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Maps of the edges in four directions, as one centred vector of unit length."""
    small = resized(grey, np.array(mask.shape[::-1]))
    slopes = cv2.Sobel(small, -1, 1, 0) + 1j * cv2.Sobel(small, -1, 0, 1)
    doubled = slopes**2 * (mask / (abs(slopes) + 1e-3) ** 1.5)
    maps = smoothed((doubled[..., None] * _DIRECTIONS).real.clip(0), _STROKE_POOLING)
    maps -= mask[..., None] * (maps.sum() / (4 * mask.sum() + 1e-6))
    return maps / (np.linalg.norm(maps) + 1e-6)


class Comparer:
    """Compares at the resolution of the coarser of the two, and shapes on one `plane`."""

    def __init__(self, picture: Pyramid, template: Template, plane: int) -> None:
        self.picture, self.template, self._plane = picture, template, plane
        self._layers: dict[tuple[float, ...], _Layer] = {}

    def __call__(self, candidate: Candidate) -> Differences:
        scale = min(1, candidate.pose.scale, _MOST_SIDE / self.template.side)
        size = (self.template.size * scale).round().clip(1)
        sharp = cut_under(self.picture, self.template, candidate, size)
        layer, cut = self._layer_for(sharp, size), smoothed(self._trimmed(sharp), _SMOOTHING)
        if abs(candidate.pose.scale - 1) > _SAME_SIZE and is_line(*size):
            cut = rehinted(cut, layer.pixels)
        in_shape = _in_shape(layer, plane_of(cut, self._plane)[..., 0])
        return Differences._make([*in_shape, *_in_colour(layer, cut), self.template.is_artwork])

    def _trimmed(self, pixels: np.ndarray) -> np.ndarray:
        """The outermost pixels of a crop often hold a sliver of its neighbour."""
        if self.template.is_transparent or min(pixels.shape[:2]) < _LEAST_TRIMMED:
            return pixels
        return pixels[1:-1, 1:-1]

    def _layer_for(self, cut: np.ndarray, size: np.ndarray) -> _Layer:
        template, key = self.template, tuple(size)
        if not template.is_transparent:
            if key not in self._layers:
                pixels, figure = (
                    self._trimmed(resized(v, size)) for v in (template.pixels, template.figure)
                )
                self._layers[key] = self._layer(pixels, figure.clip(0, 1) ** 4, template.mask)
            return self._layers[key]
        overlay = Overlay(template, size)
        ground = overlay.ground(cut)
        if (
            not ground.is_plain
            or (key := (*key, *ground.colour, ground.roughness)) not in self._layers
        ):
            clearness = overlay.clearness[..., 0]
            weights = cv2.dilate((clearness < 0.9).astype(np.float32), None, iterations=2)
            weights /= 1 + (smoothed(clearness, _SMOOTHING) * (ground.roughness / _ROUGH)) ** 2
            self._layers[key] = self._layer(overlay.over(cut, ground), weights, weights)
        return self._layers[key]

    def _layer(self, sharp: np.ndarray, figure: np.ndarray, mask: np.ndarray) -> _Layer:
        """Shapes and colours are compared on the `figure`, and strokes on all of the `mask`."""
        pixels, weights = smoothed(sharp, _SMOOTHING), (figure + 1e-6) / (figure.max() + 1e-6)
        centred = pixels - _mean(pixels, weights)
        shape = plane_of(centred, self._plane)[..., 0]
        spread = math.sqrt(_mean(shape**2, weights)[0]) + 1e-3
        shape, centred = shape / spread, centred / spread
        across, down = (cv2.Sobel(shape, -1, *d, ksize=1, scale=0.5) for d in ((1, 0), (0, 1)))
        y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape.shape), indexing="ij")
        # Each term with how much it is held back: light, blur, and a slight warp.
        terms = [(shape, 0), (np.ones_like(shape), 0), (x, _HELD), (y, _HELD), (shape * x, _HELD)]
        terms += [(shape * y, _HELD)]
        terms += [(smoothed(shape, width) - shape, _FREE) for width in (0.8, 1.8)]
        terms += [(slope * by, _WARP) for slope in (across, down) for by in (1, x, y)]
        if self.template.any_colour:
            terms += [(centred[..., k] - shape, _FREE) for k in range(pixels.shape[2])]
        basis = np.array([term.ravel() for term, _ in terms], np.float32)
        weighted = basis * (weights.ravel() / weights.sum())
        ridge = np.diag([held + 1e-6 * (n != 1) for n, (_, held) in enumerate(terms)])
        solver = np.linalg.solve((weighted @ basis.T) + ridge, weighted).astype(np.float32)
        slopes = np.hypot(across, down)
        strengths = (slopes * weights) ** 2 + 1e-12
        shrink = min(1, _STROKE_SIDE / math.sqrt(shape.size))
        stroke_mask = resized(mask, np.array(shape.shape[::-1]) * shrink).clip(0, 1)
        return _Layer(
            pixels,
            weights,
            basis,
            solver,
            _SLACK * smoothed(slopes, _POOLING),
            float(strengths.sum() ** 2 / (strengths**2).sum()),
            _strokes(plane_of(pixels, self._plane)[..., 0], stroke_mask),
            stroke_mask,
        )


def _in_shape(layer: _Layer, cut: np.ndarray) -> tuple[float, ...]:
    weights, level = layer.weights, _mean(cut, layer.weights)[0]
    fit = layer.solver @ (cut - level).ravel()
    fitted = (fit @ layer.basis).reshape(cut.shape)
    spread = math.sqrt(_mean(fitted**2, weights)[0])
    contrast = max(spread, _LEAST_CONTRAST)
    residual = (cut - level - fitted) / contrast
    pooled = abs(smoothed(residual * weights, _POOLING))
    worst = float(((pooled - layer.slack).clip(0) * weights).max())
    fine = abs(residual - smoothed(residual, _POOLING))[weights >= 0.5]
    return (
        math.sqrt(_mean(residual**2, weights)[0] + 1 - (spread / contrast) ** 2),
        worst,
        float(np.partition(fine, len(fine) // 2)[len(fine) // 2]),
        float(1 - fit[0] / contrast),
        math.sqrt(_mean((fit[_WARP_TERMS] @ layer.basis[_WARP_TERMS]) ** 2, weights)[0]) / contrast,
        layer.edges,
        float(np.vdot(_strokes(cut, layer.stroke_mask), layer.strokes)),
        odd_letter(worst, pooled * weights),
    )


def _in_colour(layer: _Layer, cut: np.ndarray) -> tuple[float, ...]:
    weights, own = layer.weights, layer.pixels
    own, cut = (np.ascontiguousarray(each) for each in np.broadcast_arrays(own, cut))
    own_mean, mean = _mean(own, weights), _mean(cut, weights)
    own_spread, spread = (
        math.sqrt(_mean(each**2, weights).mean()) for each in (own - own_mean, cut - mean)
    )
    common = _mean((own - own_mean) * (cut - mean), weights).mean()
    ratio = (spread + _LEAST_CONTRAST) / (own_spread + _LEAST_CONTRAST)
    expected, seen = _chroma(own) * np.float32(min(max(ratio, 0.7), 1.4)), _chroma(cut)
    nearby = cv2.dilate(_length(expected), None, iterations=2)
    apart = _length(smoothed((seen - expected) * weights[..., None], _COLOUR_POOLING))
    cast = _length(_mean(seen - expected, weights))
    return (
        float(common / (own_spread * max(spread, 0.2) + 1e-6)),
        float((apart / (_COLOUR_NOISE + _BLEEDING * nearby)).max()),
        float(cast / (_COLOUR_NOISE + _BLEEDING * _mean(_length(expected), weights)[0])),
        math.log(ratio),
        float(mean.mean() - own_mean.mean()),
    )
