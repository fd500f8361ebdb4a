"""Preserve the reviewed rows of an existing answers or groups CSV when it is rewritten.

A review is the label of a row whose status is `reviewed`. It is manual if it was typed into the
output file, and imported if an earlier run copied it there from a corrections file. For each image:

    output file        corrections        result
    any                reviewed           the correction
    imported review    unreviewed         the review is cleared
    manual review      unreviewed         the file's review, since the corrections may be outdated
    any review         no row             the file's review

The work directory's store records which reviews are imported. Without it, all count as manual.
"""

import json
import os
import re
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Protocol

from panocli.errors import InputError
from panocli.io.files import StrPath, decode_utf8, is_append_only, read_bytes, write_bytes
from panocli.io.image_names import ImageId, ImageIndex, ImagePaths, get_natural_sort_key
from panocli.io.key_value_store import Entry, KeyValueStore
from panocli.io.tables import Row, parse_table
from panocli.progress import format_count, log
from panocli.status import Status, parse_status_cell

_REVIEWED_CELL = re.compile(rb'[,;\t|][ "]*reviewed(?![\w./-])', re.IGNORECASE)
_IMPORTED_REVIEWS_KEY = "imported reviews"
_NO_FINGERPRINT = b"-"  # the entry depends on no image file, but the store rejects empty fields

type _Review = str  # the JSON of an image ID and its label, which can be compared and stored


class _HasStatus(Protocol):
    @property
    def status(self) -> Status: ...


@dataclass(frozen=True)
class _Snapshot[Record]:
    """The output file as it was last read."""

    content: bytes = b""
    records: Mapping[ImageId, Record] = field(default_factory=dict)  # empty if none is reviewed
    has_annotations: bool = False  # a reviewed row has text in a column that the user added


class ReviewedOutput[Record: _HasStatus](ABC):
    """The output CSV `path`, whose reviews are merged with `corrections` and written back.

    1. The constructor reads the file, so that an invalid one raises `InputError` before any work.
    2. `_merge_rows` returns the rows that take effect, which a subclass applies to its results.
    3. `write_rows` writes those results, after a backup if it would discard a reviewer's input.
    """

    columns: Sequence[str]
    label_column: str

    def __init__(
        self, path: StrPath | None, images: ImagePaths, corrections: Mapping[ImageId, Record]
    ) -> None:
        self._output_path = path
        self._file_path = None if path is None or is_append_only(path) else Path(path)
        self._images = images
        self._corrections: Mapping[ImageId, Record] = corrections
        self._snapshot = _Snapshot[Record]()
        self._merged_records: dict[ImageId, Record] = {}
        self._imported_reviews: set[_Review] = set()
        self._refresh_snapshot()

    @abstractmethod
    def _parse_row(self, row: Row, location: str) -> Record:
        """Parse `row`, or raise an `InputError` that starts with `location`."""

    @abstractmethod
    def _get_image_id(self, record: Record) -> ImageId:
        """Return the image ID as `record` spells it."""

    @abstractmethod
    def _get_label(self, record: Record) -> object:
        """Return the JSON-serializable part of `record` that a reviewer decides."""

    @abstractmethod
    def _create_reviewed_row(self, image_id: ImageId, record: Record) -> Record:
        """Return the output row that gives `image_id` the label of the reviewed `record`."""

    @abstractmethod
    def _write_file(self, path: StrPath, records: Sequence[Record]) -> None:
        """Write the header and `records` to `path`."""

    # Reading

    def _refresh_snapshot(self) -> None:
        """Parse the file if its content has changed: it may be edited during a long run."""
        if (path := self._file_path) is None:
            return
        content = read_bytes(path) if path.exists() else b""
        if content == self._snapshot.content:
            return
        try:
            self._snapshot = self._parse_snapshot(content, path)
        except InputError as error:
            raise InputError(
                f"{error}\n{path} was not replaced, since it may hold reviewed rows; "
                "repair or remove it, or choose another --out"
            ) from None

    def _parse_snapshot(self, content: bytes, path: Path) -> _Snapshot[Record]:
        rows = _parse_output_table(content, ["image", self.label_column, "status"], path)
        reviewed_rows = {
            location: row
            for location, row in rows.items()
            if parse_status_cell(row["status"], location, strict=True).is_reviewed
        }
        if not reviewed_rows:
            return _Snapshot(content)
        records = []
        for location, row in rows.items():
            try:
                records.append(self._parse_row(row, location))
            except InputError:
                if location in reviewed_rows:  # the other rows are regenerated
                    raise
        has_annotations = any(
            row[column] for row in reviewed_rows.values() for column in row.keys() - self.columns
        )
        return _Snapshot(content, self._index_by_image(records, path), has_annotations)

    def _index_by_image(self, records: Sequence[Record], path: Path) -> dict[ImageId, Record]:
        """Key `records` by image, preferring a reviewed record to an unreviewed duplicate."""
        # Only unlisted images are matched by path suffix, or `b/1.jpg` would inherit the review
        # of a deleted `1.jpg`.
        listed_ids = set(map(self._get_image_id, records))
        unlisted_images = {
            image_id: image_path
            for image_id, image_path in self._images.items()
            if image_id not in listed_ids
        }
        unlisted_index = ImageIndex(unlisted_images, path)
        records_by_image: dict[ImageId, Record] = {}
        for record in sorted(records, key=lambda record: not record.status.is_reviewed):
            image_id = self._resolve_image_id(record, unlisted_index)
            first_label = self._get_label(records_by_image.setdefault(image_id, record))
            if record.status.is_reviewed and self._get_label(record) != first_label:
                raise InputError(f"{path}: {image_id.image} is reviewed with two labels")
        return records_by_image

    def _resolve_image_id(self, record: Record, index: ImageIndex) -> ImageId:
        """Return the ID of the input image that `record` names, or else its own ID."""
        image_id = self._get_image_id(record)
        if image_id in self._images:
            return image_id
        try:
            return index.find_image(image_id.image, image_id.series) or image_id
        except InputError:
            if record.status.is_reviewed:
                raise
            return image_id

    # Merging

    def _merge_rows(self, store: KeyValueStore | None) -> dict[ImageId, Record]:
        """Return the rows of the file and of the corrections that take effect, by image."""
        self._refresh_snapshot()
        self._imported_reviews = _load_imported_reviews(store, self._file_path)
        file_records = self._snapshot.records
        retained_records = {
            image_id: file_records[image_id]
            for image_id, review in self._extract_reviews(file_records).items()
            if not self._is_overridden(image_id, review)
        }
        # The file's unreviewed rows matter only as the context of a retained review.
        context_records = file_records if retained_records else {}
        self._merged_records = {**context_records, **self._corrections, **retained_records}
        return self._merged_records

    def _is_overridden(self, image_id: ImageId, review: _Review) -> bool:
        """Test whether the corrections replace or clear the file's `review` of `image_id`."""
        if (correction := self._corrections.get(image_id)) is None:
            return False
        return correction.status.is_reviewed or review in self._imported_reviews

    def _extract_reviews(self, records: Mapping[ImageId, Record]) -> dict[ImageId, _Review]:
        return {
            image_id: json.dumps([*image_id, self._get_label(record)])
            for image_id, record in records.items()
            if record.status.is_reviewed
        }

    # Writing

    def write_rows(self, records: Sequence[Record], store: KeyValueStore | None = None) -> None:
        """Write `records`, and the file's reviewed rows for images that `records` lacks."""
        if self._output_path is None:
            return
        if (path := self._file_path) is None:  # a stream has no existing rows
            self._write_file(self._output_path, records)
            return
        old_reviews = self._extract_reviews(self._snapshot.records)
        new_reviews = self._extract_reviews(self._merged_records)
        retained_ids = []
        superseded_ids = []
        for image_id, review in old_reviews.items():
            if new_reviews.get(image_id) == review:
                retained_ids.append(image_id)
            else:
                superseded_ids.append(image_id)

        if superseded_ids or self._snapshot.has_annotations:
            _write_backup(path, self._snapshot.content, superseded_ids)
        if retained_ids:
            self._log_retained_reviews(retained_ids)
        if reviewed_ids := old_reviews.keys() & new_reviews.keys():
            records = self._add_missing_rows(records, reviewed_ids)
        self._write_file(self._output_path, records)

        manual_reviews = set(old_reviews.values()) - self._imported_reviews
        imported_reviews = set(new_reviews.values()) - manual_reviews
        if store and imported_reviews != self._imported_reviews:
            _save_imported_reviews(store, path, imported_reviews)

    def _add_missing_rows(
        self, records: Sequence[Record], reviewed_ids: set[ImageId]
    ) -> Sequence[Record]:
        """Insert, in natural order, a row for each of `reviewed_ids` that `records` lacks."""
        missing_rows = [
            self._create_reviewed_row(image_id, self._merged_records[image_id])
            for image_id in reviewed_ids - set(map(self._get_image_id, records))
        ]
        if not missing_rows:
            return records
        return sorted(
            [*records, *missing_rows],
            key=lambda record: [get_natural_sort_key(name) for name in self._get_image_id(record)],
        )

    def _log_retained_reviews(self, retained_ids: Sequence[ImageId]) -> None:
        path = self._file_path
        log.info("%s: kept %s", path, format_count(len(retained_ids), "reviewed row"))
        if orphan_ids := [image_id for image_id in retained_ids if image_id not in self._images]:
            row_count = format_count(len(orphan_ids), "reviewed row")
            example = orphan_ids[0].image
            log.warning("%s: kept %s without an input image, such as %s", path, row_count, example)
        for image_id in retained_ids:
            correction = self._corrections.get(image_id)
            if correction is not None and not correction.status.is_reviewed:
                log.info(
                    "%s: %s is reviewed here but not in the corrections; delete its row to undo it",
                    path,
                    image_id.image,
                )
                break


def _parse_output_table(
    content: bytes, required_columns: Sequence[str], path: Path
) -> dict[str, Row]:
    """Return the rows of `content`, keyed by their location as error messages give it.

    Content without the header has no rows, and raises `InputError` if it may contain reviews.
    """
    rows = parse_table(content.decode("utf-8-sig", "surrogateescape"), required_columns, path)
    if rows is not None:
        return {f"{path}, line {line_number}": row for line_number, row in rows}
    # UTF-16 text has NUL bytes between its letters, and a workbook is a ZIP archive.
    if _REVIEWED_CELL.search(content.replace(b"\0", b"")) or zipfile.is_zipfile(path):
        decode_utf8(content, path)  # raises a more specific error for those two
        raise InputError(f"{path}: has no header with {','.join(required_columns)}")
    return {}


def _write_backup(path: Path, content: bytes, superseded_ids: Sequence[ImageId]) -> None:
    """Write `content` to an unused name beside `path`, and log what rewriting `path` discards."""
    candidates = (path.with_suffix(f".backup-{number}{path.suffix}") for number in count(1))
    backup_path = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    write_bytes(backup_path, content)
    if superseded_ids:
        row_count = format_count(len(superseded_ids), "reviewed row")
        change = f"changed or cleared {row_count}, such as {superseded_ids[0].image}"
    else:
        change = "additional columns are dropped"
    log.warning("%s: %s; the previous file is %s", path, change, backup_path)


def _get_store_namespace(path: Path) -> str:
    return f"output {path.resolve()}"


def _load_imported_reviews(store: KeyValueStore | None, path: Path | None) -> set[_Review]:
    if store is None or path is None:
        return set()
    entry = store.get(_get_store_namespace(path)).get(_IMPORTED_REVIEWS_KEY)
    return set(json.loads(entry.value)) if entry else set()


def _save_imported_reviews(store: KeyValueStore, path: Path, reviews: set[_Review]) -> None:
    entry = Entry(_NO_FINGERPRINT, json.dumps(sorted(reviews)).encode())
    store.put([(_get_store_namespace(path), _IMPORTED_REVIEWS_KEY, entry)])
