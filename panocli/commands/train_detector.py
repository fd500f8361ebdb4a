"""Train a HOG detector on a directory of examples and a directory of backgrounds."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from panocli.hog.detector_file import save_detector
from panocli.hog.training import fit_detector
from panocli.images.reading import read_rgb
from panocli.images.walk import list_image_paths
from panocli.io.files import StrPath
from panocli.io.path_conflicts import check_path_conflicts
from panocli.progress import log


class _LazyImageSequence(Sequence[Any]):
    """The images under `source`, each decoded when it is accessed."""

    def __init__(self, source: StrPath) -> None:
        self.paths = list_image_paths(Path(source))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        return read_rgb(self.paths[index])


def train_detector(examples: StrPath, backgrounds: StrPath, out: StrPath, **options: Any) -> None:
    """Run `fit_detector` with `options` on two directories, and save the detector to `out`."""
    example_images = _LazyImageSequence(examples)
    background_images = _LazyImageSequence(backgrounds)
    check_path_conflicts([*example_images.paths, *background_images.paths], [out])
    detector = fit_detector(example_images, background_images, **options)
    save_detector(out, detector)
    log.info("wrote %s, which detects objects of %dx%d pixels or more", out, *detector.window_size)
