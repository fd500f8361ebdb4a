"""Cut overlapping views with known positions from scikit-image's photographs."""

from datetime import datetime, timedelta
from functools import cache

import cv2
import numpy as np
from PIL import ExifTags, Image
from skimage import data


@cache
def load_photograph(name):
    """Return the scikit-image photograph `name` at 900x675 pixels. Do not modify it."""
    return cv2.resize(getattr(data, name)(), (900, 675), interpolation=cv2.INTER_CUBIC)


def cut_grid_views(name, row_count=1, column_count=3):
    """Cut 400x300 views in row-major order; each overlaps the next by 40%."""
    photograph = load_photograph(name)
    step_x, step_y = int(0.6 * 400), int(0.6 * 300)
    return [
        photograph[row * step_y :, column * step_x :][:300, :400].copy()
        for row in range(row_count)
        for column in range(column_count)
    ]


def change_exposure(rgb, stops):
    return (rgb * 2 ** (stops / 2.2)).clip(0, 255).astype(np.uint8)


def save_jpeg(rgb, path, capture_seconds=None):
    """Save `rgb`, with an EXIF capture time of `capture_seconds` after a fixed date if given."""
    exif = Image.Exif()
    if capture_seconds is not None:
        capture_time = datetime(2026, 5, 1) + timedelta(seconds=capture_seconds)
        exif_directory = exif.get_ifd(ExifTags.IFD.Exif)
        exif_directory[ExifTags.Base.DateTimeOriginal] = f"{capture_time:%Y:%m:%d %T}"
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(rgb).save(path, quality=92, exif=exif)


def write_card(directory, panoramas):
    """Save the views of `panoramas` under shuffled names; return the names in the same layout."""
    numbers = iter(np.random.default_rng(0).permutation(sum(map(len, panoramas))))
    names_by_panorama = [[f"IMG_{next(numbers)}.jpg" for _ in views] for views in panoramas]
    for views, names in zip(panoramas, names_by_panorama, strict=True):
        for rgb, name in zip(views, names, strict=True):
            save_jpeg(rgb, directory / name)
    return names_by_panorama
