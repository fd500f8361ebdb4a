"""Define a series of images, the result of decoding it, and an output row."""

from typing import NamedTuple

from panocli.io.image_names import ImageId
from panocli.status import NOT_DECODED, State, Status

MIN_SERIES_LENGTH = 3  # with `assume_majority`; 2 without
MAX_SERIES_LENGTH = 100


class Series(NamedTuple):
    """The images that are labelled together."""

    name: str
    images: tuple[str, ...]  # names, as written in the answers
    paths: tuple[str, ...] = ()
    missing_numbers: tuple[int, ...] = ()  # image numbers that the contest layout expects
    assume_majority: bool = True  # whether most of the images are known to form one panorama
    logit_offsets: tuple[float, ...] = ()  # per pair, from user-supplied matrices

    @property
    def ids(self) -> list[ImageId]:
        return [ImageId(self.name, image) for image in self.images]

    @property
    def min_length(self) -> int:
        return MIN_SERIES_LENGTH if self.assume_majority else 2

    @property
    def has_valid_length(self) -> bool:
        return self.min_length <= len(self.images) <= MAX_SERIES_LENGTH

    @property
    def pair_count(self) -> int:
        """The number of pairs to measure, which is 0 for an invalid length."""
        return len(self.images) * (len(self.images) - 1) // 2 if self.has_valid_length else 0


class DecodeResult(NamedTuple):
    """What decoding and restoration found, with one list entry per image."""

    statuses: list[Status]
    checksums: list[int]  # of the pixels; 0 if unknown
    view_indices: list[int]  # the image that represents all exposures of the same view
    restoration_checksum: int = 0  # 0 if restoration changes nothing

    @classmethod
    def from_status(cls, image_count: int, status: Status = NOT_DECODED) -> DecodeResult:
        """Return a result in which every image has `status` and a view of its own."""
        return cls([status] * image_count, [0] * image_count, list(range(image_count)))

    @property
    def is_fully_readable(self) -> bool:
        return all(status.is_readable for status in self.statuses)


class ImagePrediction(NamedTuple):
    """One row of the answers. `extra` and `confidence` are None if the image is not judged."""

    series: str
    image: str
    extra: bool | None  # whether the image is an outlier
    confidence: float | None
    status: Status

    @property
    def id(self) -> ImageId:
        return ImageId(self.series, self.image)

    def to_reviewed(self, is_outlier: bool, panorama_number: int = 0) -> ImagePrediction:
        """Return this row with a reviewer's label; only an outlier keeps `panorama_number`."""
        status = Status(State.REVIEWED, panorama_number=panorama_number if is_outlier else 0)
        return ImagePrediction(self.series, self.image, is_outlier, 1.0, status)
