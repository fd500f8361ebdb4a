"""Generate boards of letters, words and icons, in which near copies surround the true matches.

Usage: boards.py FONTS ICONS PHOTOS OUT [COUNT [SEED]]

The first three are directories of TrueType fonts, transparent PNG files and JPEG photographs. A
board is clean, compressed or degraded as by a camera. Every fifth image is instead a photograph,
with crops as templates. OUT/pairs.csv lists what to search, with `--scales 0.7:1.5`, and
OUT/truth.csv the true boxes; a third of the templates are absent.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from panocli.io.tables import write_table

CONFUSABLE_TEXTS = [
    list("0123456789"),
    list("0356889BS"),
    list("CGOQDEFPRB"),
    list("aceosnhmuv"),
    ["Save", "Sane", "Same", "Cave", "Sale", "Wave", "Safe"],
    [f"Item {number}" for number in range(10, 19)],
]
DEGRADATIONS = ("clean", "compressed", "camera")
GRID_SHAPE = (4, 6)
TEMPLATE_COUNT = 3  # per board; the first is absent
SUPERSAMPLING = 4  # so that sprites lie at subpixel positions


class Annotations(NamedTuple):
    """One image's rows of pairs.csv and truth.csv."""

    pair_rows: list[tuple]
    truth_rows: list[tuple]


def render_text(text: str, font_path: Path, size: int, colour: np.ndarray) -> np.ndarray:
    """Return `text` as supersampled, premultiplied RGBA in [0, 1]."""
    font = ImageFont.truetype(font_path, size * SUPERSAMPLING)
    left, top, right, bottom = font.getbbox(text)
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), text, 255, font)
    return np.asarray(mask)[..., None] / 255 * np.append(colour, 1)


def read_icon(path: Path, size: int) -> np.ndarray:
    """Return an icon as supersampled, premultiplied RGBA in [0, 1]."""
    rgba = np.asarray(Image.open(path).convert("RGBA")) / 255
    rgba[..., :3] *= rgba[..., 3:]
    return cv2.resize(rgba, (size * SUPERSAMPLING,) * 2, interpolation=cv2.INTER_AREA)


def downsample_and_degrade(
    supersampled: np.ndarray, scale: float, degradation: str, rng: np.random.Generator
) -> np.ndarray:
    """Return a uint8 image at `scale` times the nominal size."""
    factor = scale / SUPERSAMPLING
    pixels = cv2.resize(supersampled, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    if degradation == "camera":
        illumination = np.linspace(*rng.uniform(0.75, 1.1, 2), pixels.shape[1])[:, None]
        pixels = cv2.GaussianBlur(pixels * illumination, (0, 0), rng.uniform(0.3, 1))
        pixels += rng.normal(0, rng.uniform(0.003, 0.035), pixels.shape)
    pixels = (255 * pixels).round().clip(0, 255).astype(np.uint8)
    if degradation != "clean":
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 95))]
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
    return pixels


def sample_sprites(
    font_paths: list[Path], icon_paths: list[Path], colour: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return either confusable texts in one font or ten icons, in random order."""
    if rng.random() < 0.7:
        texts = CONFUSABLE_TEXTS[rng.integers(len(CONFUSABLE_TEXTS))]
        font_path = rng.choice(font_paths)
        size = int(rng.choice([14, 18, 24, 32, 48]))
        sprites = [render_text(text, font_path, size, colour) for text in dict.fromkeys(texts)]
    else:
        size = int(rng.choice([16, 24, 32, 48]))
        sprites = [read_icon(path, size) for path in rng.choice(icon_paths, 10, replace=False)]
    return [sprites[index] for index in rng.permutation(len(sprites))]


def composite_sprite(sprite: np.ndarray, background: np.ndarray) -> np.ndarray:
    return sprite[..., :3] + (1 - sprite[..., 3:]) * background


def write_board(
    font_paths: list[Path],
    icon_paths: list[Path],
    directory: Path,
    name: str,
    rng: np.random.Generator,
) -> Annotations:
    """Write a grid of sprites, and `TEMPLATE_COUNT` of the sprites as templates."""
    degradation = DEGRADATIONS[rng.integers(3)]
    background, foreground = rng.permutation([rng.uniform(0.7, 1, 3), rng.uniform(0, 0.35, 3)])
    sprites = sample_sprites(font_paths, icon_paths, foreground, rng)
    spacing = SUPERSAMPLING * rng.integers(8, 16)
    cell_shape = np.max([sprite.shape[:2] for sprite in sprites], 0) + spacing
    canvas = np.full((*cell_shape * GRID_SHAPE, 3), background)
    scale = 1 if rng.random() < 0.5 else rng.uniform(0.75, 1.45)
    margin = SUPERSAMPLING * rng.integers(1, 4)
    distortion = rng.uniform(0, 0.05) * (degradation == "camera")
    image_name = f"{name}.png"
    template_names = [f"{name}-{index}.png" for index in range(TEMPLATE_COUNT)]

    truth_rows = []
    for cell_index in np.ndindex(GRID_SHAPE):
        sprite_index = rng.integers(1, len(sprites))
        height, width = sprites[sprite_index].shape[:2]
        origin = cell_index * cell_shape
        top, left = origin + (cell_shape - (height, width)) // 2 + rng.integers(0, SUPERSAMPLING, 2)
        linear_map = np.eye(2) + rng.normal(0, distortion / 2, (2, 2))
        centre = np.array([width, height]) / 2
        translation = np.array([left, top]) + centre - linear_map @ centre - origin[::-1]
        affine_map = np.column_stack([linear_map, translation])
        sprite = cv2.warpAffine(sprites[sprite_index], affine_map, cell_shape[::-1])
        cell = canvas[origin[0] :, origin[1] :][: cell_shape[0], : cell_shape[1]]
        cell[:] = composite_sprite(sprite, cell)
        if sprite_index < TEMPLATE_COUNT:
            box = np.array([left - margin, top - margin, width + 2 * margin, height + 2 * margin])
            truth_rows.append(
                (template_names[sprite_index], image_name, *box * scale / SUPERSAMPLING)
            )
    pixels = downsample_and_degrade(canvas, scale, degradation, rng)
    Image.fromarray(pixels).save(directory / image_name)

    for template_name, sprite in zip(template_names, sprites, strict=False):
        padded = np.pad(sprite, [(margin, margin), (margin, margin), (0, 0)])
        template_degradation = degradation if rng.random() < 0.6 else "clean"
        template = composite_sprite(padded, background)
        pixels = downsample_and_degrade(template, 1, template_degradation, rng)
        Image.fromarray(pixels).save(directory / template_name)
    return Annotations(
        [(template_name, image_name) for template_name in template_names], truth_rows
    )


def write_photograph(
    photograph_paths: list[Path], directory: Path, name: str, rng: np.random.Generator
) -> Annotations:
    """Write a photograph, and as templates crops of it and of an unrelated one."""
    image, unrelated_image = (
        cv2.resize(cv2.imread(f"{path}"), (4096, 1024), interpolation=cv2.INTER_CUBIC) / 255
        for path in rng.choice(photograph_paths, 2, replace=False)
    )
    degradation = DEGRADATIONS[rng.integers(3)]
    scale = 1 if rng.random() < 0.6 else rng.uniform(0.75, 1.45)
    image_name = f"{name}.png"
    template_names = [f"{name}-{index}.png" for index in range(2 * TEMPLATE_COUNT)]
    cv2.imwrite(f"{directory / image_name}", downsample_and_degrade(image, scale, degradation, rng))

    truth_rows = []
    for index, template_name in enumerate(template_names):
        is_present = index % 3 != 0
        size = (np.exp(rng.uniform(np.log(5), np.log(60))) * rng.uniform(0.7, 1.4, 2)).astype(int)
        x, y = SUPERSAMPLING * rng.integers((1024, 256) - size)
        width, height = SUPERSAMPLING * size
        crop = (image if is_present else unrelated_image)[y : y + height, x : x + width]
        cv2.imwrite(f"{directory / template_name}", downsample_and_degrade(crop, 1, "clean", rng))
        if is_present:
            box = np.array([x, y, width, height]) * scale / SUPERSAMPLING
            truth_rows.append((template_name, image_name, *box))
    return Annotations(
        [(template_name, image_name) for template_name in template_names], truth_rows
    )


def main(
    fonts: str, icons: str, photographs: str, out: str, image_count: str = "400", seed: str = "0"
) -> None:
    font_paths = [path for path in sorted(Path(fonts).rglob("*.ttf")) if "Math" not in path.name]
    icon_paths = sorted(path for path in Path(icons).rglob("*.png") if not path.is_symlink())
    photograph_paths = sorted(Path(photographs).glob("*.jpg"))
    directory = Path(out)
    directory.mkdir(parents=True, exist_ok=True)
    pair_rows = []
    truth_rows = []
    for index in range(int(image_count)):
        rng = np.random.default_rng([int(seed), index])
        if index % 5 == 4:
            annotations = write_photograph(photograph_paths, directory, f"board{index}", rng)
        else:
            annotations = write_board(font_paths, icon_paths, directory, f"board{index}", rng)
        pair_rows += annotations.pair_rows
        truth_rows += annotations.truth_rows
    write_table(directory / "pairs.csv", ["template", "image"], pair_rows)
    write_table(directory / "truth.csv", ["template", "image", *"xywh"], truth_rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
