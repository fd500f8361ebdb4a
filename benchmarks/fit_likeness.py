"""Fit the logistic regression that tells copies from near copies, and print it for likeness.py.

Usage: fit_likeness.py SOURCES TEST_SETS

TEST_SETS holds `screens` and `parts` from cut_templates.py of SOURCES, and `boards` from boards.py.
Only the tuning half (the first, third ... image) of each set, and of `symbols`, is used.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from templates import MIN_IOU, SEARCH_OPTIONS, Dataset, limit_to_one_thread

from panocli.errors import InputError
from panocli.images.reading import read_pixels
from panocli.template.candidates import to_matches
from panocli.template.copies import PROPOSAL_FLOOR, Inspector, propose
from panocli.template.images import Pyramid
from panocli.template.likeness import has_other_colours, shape_inputs
from panocli.template.pipeline import prepare_template
from panocli.template.search import Search

SYMBOL_WEIGHT = 0.4  # many true symbols are not copies: they are redrawn, or covered by a label
MAX_RESIDUAL = 0.35  # the overall residual below which the search continues
MAX_NEGATIVE_IOU = 0.3


def extract_samples(dataset: Dataset, search: Search) -> Iterator[tuple[np.ndarray, bool]]:
    """Yield (features, is_copy) for the best candidate on each true box, and for all on none."""
    for pair in dataset.tuning_pairs:
        pyramid = Pyramid.from_array(read_pixels(pair.image))
        try:
            query = prepare_template(pyramid, read_pixels(pair.template), search, False).queries[0]
        except InputError:
            continue
        [peaks] = propose(pyramid, [query], PROPOSAL_FLOOR)
        scored = Inspector(pyramid, query, search).judged(
            peaks, lambda residuals: residuals.overall < MAX_RESIDUAL
        )
        comparisons = [comparison for _, comparison in scored]
        comparisons.sort(key=lambda comparison: comparison.differences.overall)
        true_boxes = dataset.get_true_boxes(pair)
        unmatched_boxes = true_boxes
        for candidate, residuals in comparisons:
            [match] = to_matches([candidate], query.template, pyramid.size)
            max_iou = max((dataset.compute_iou(match, box) for box in true_boxes), default=0)
            matched_box = next(
                (box for box in unmatched_boxes if dataset.compute_iou(match, box) >= MIN_IOU), None
            )
            unmatched_boxes = [box for box in unmatched_boxes if box is not matched_box]
            if has_other_colours(residuals, pyramid.is_flat):
                continue
            if matched_box or max_iou < MAX_NEGATIVE_IOU:
                yield shape_inputs(residuals), bool(matched_box)


def main(source_directory: Path, test_set_directory: Path) -> None:
    samples = [
        (features, is_copy, SYMBOL_WEIGHT if is_copy and name == "symbols" else 1)
        for name in ("screens", "parts", "boards", "symbols")
        for features, is_copy in extract_samples(
            Dataset(source_directory, test_set_directory, name), Search(**SEARCH_OPTIONS[name])
        )
    ]
    model = LogisticRegression(alpha=0.1, max_iter=2000).fit(*zip(*samples, strict=True))
    print(f"WEIGHTS = {tuple(model.coef_[0].round(2).tolist())}\nBIAS = {model.intercept_[0]:.2f}")


if __name__ == "__main__":
    limit_to_one_thread()
    main(*map(Path, sys.argv[1:]))
