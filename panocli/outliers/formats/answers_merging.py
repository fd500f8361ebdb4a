"""Merge the answers files of several ranges of series."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from panocli.errors import InputError
from panocli.io.files import StrPath
from panocli.io.image_names import ImageId, get_natural_sort_key
from panocli.outliers.formats.answers import read_answers
from panocli.outliers.formats.name_reconciliation import reconcile_names
from panocli.outliers.formats.series_selection import parse_series_number
from panocli.outliers.series import ImagePrediction


def read_merged_answers(paths: Sequence[StrPath]) -> list[ImagePrediction]:
    """Return the row of highest precedence for each image in `paths`, in natural order.

    Raise `InputError` if such a row ties with one that has the other label.
    """
    candidates: dict[ImageId, list[tuple[ImagePrediction, StrPath]]] = {}
    tables = reconcile_names([read_answers(path) for path in paths], paths)
    for path, table in zip(paths, tables, strict=True):
        for row in table:
            candidates.setdefault(row.id, []).append((row, path))
    predictions = []
    conflicts = []
    for image_id in sorted(candidates, key=lambda key: tuple(map(get_natural_sort_key, key))):
        best_row, best_path = max(candidates[image_id], key=lambda item: _get_precedence(item[0]))
        predictions.append(best_row)
        conflicts += [
            f"{row.image}: extra is {best_row.extra:d} in {best_path} and {row.extra:d} in {path}"
            for row, path in candidates[image_id]
            if _get_precedence(row) == _get_precedence(best_row) and row.extra != best_row.extra
        ]
    if conflicts:
        raise InputError("the answers conflict:\n" + "\n".join(conflicts))
    if not predictions:
        raise InputError(f"{', '.join(map(str, paths))}: no answers found")
    return predictions


def list_series_gaps(series_names: Iterable[str]) -> list[str]:
    """Return a message for each range of series numbers that is missing below the largest.

    Gaps can be detected only if all of `series_names` are numbered.
    """
    numbers = {parse_series_number(name) for name in series_names}
    if None in numbers:
        return []
    messages = []
    for previous_number, next_number in pairwise(sorted({0, *filter(None, numbers)})):
        first, last = previous_number + 1, next_number - 1
        if first <= last:
            range_text = f"{first}-{last}" if first < last else f"{first}"
            messages.append(f"gap: no answers for series {range_text}")
    return messages


def _get_precedence(row: ImagePrediction) -> tuple[bool, ...]:
    """Rank labelled rows first, then reviewed ones, then refined ones."""
    return row.extra is not None, row.status.is_reviewed, not row.status.is_unrefined
