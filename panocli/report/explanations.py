"""Explain each image's prediction in words, and find the neighbours to display beside it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from panocli.cues import gap, scene
from panocli.cues.pairs import to_square_matrix
from panocli.cues.registry import load_cue
from panocli.outliers.feature_extractor import FeatureExtractor, select_readable_pairs
from panocli.outliers.formats.answers import get_base_name
from panocli.outliers.series import ImagePrediction
from panocli.report.order import sort_left_to_right
from panocli.status import State

SIDES = ("right", "bottom", "left", "top")
MAX_NEIGHBOURS = 4  # per image, in the page's viewer
# The smallest differences that are reported: roughly those visible in a side-by-side view.
_MIN_LUMA_RATIO = 1.2
_MIN_CHROMA_SHIFT = 5  # 8-bit levels
_TINT_DIRECTIONS = {  # unit vectors in (Cr, Cb)
    "bluer": (-0.7, 0.7),
    "warmer": (0.7, -0.7),
    "greener": (-0.7, -0.7),
    "pinker": (0.7, 0.7),
}


class Neighbour(NamedTuple):
    image_index: int
    side: str  # the side of the query image that this neighbour adjoins


def replace_invalid_utf8(text: str) -> str:
    """Replace the surrogate-escaped non-UTF-8 bytes in `text` with U+FFFD."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")


class SeriesExplainer:
    """Derive image order, neighbours and explanations from one series' pair features.

    `distances` is the fused (image_count, image_count) matrix, with NaN for unreadable images.
    `is_left[i, j]` is true if image i lies to the left of image j.
    """

    def __init__(
        self,
        extractor: FeatureExtractor,
        predictions: Sequence[ImagePrediction],
        distances: np.ndarray,
        threshold: float,
    ) -> None:
        image_count = len(predictions)
        self._extractor = extractor
        self._predictions = predictions
        self._distances = distances + np.diag([np.nan] * image_count)
        self._threshold = threshold
        self._member_mask = np.array([prediction.extra is False for prediction in predictions])
        features = extractor.features.pair_features
        # Copied first, because the next call computes pairs that the prediction did not use.
        self._used_features = {name: values.copy() for name, values in features.items()}
        scene_features = extractor.compute_pair_features(
            "scene", select_readable_pairs(extractor.features.decode_result)
        )
        join_scores = scene_features[:, scene.CUE.feature_names.index("join")]
        margins = scene_features[:, scene.CUE.feature_names.index("lead")]
        self._join_scores = np.where(join_scores > scene.JOIN_SCORE_THRESHOLD, join_scores, np.nan)
        self._join_matrix = to_square_matrix(self._join_scores, image_count, np.nan)
        self._gap_matrix = np.full((image_count, image_count), np.nan)
        if "gap" in features:
            gap_logits = features["gap"][:, gap.CUE.feature_names.index("odds")]
            gap_margins = features["gap"][:, gap.CUE.feature_names.index("lead")]
            confident_logits = np.where(gap_logits > gap.JOIN_LOGIT_THRESHOLD, gap_logits, np.nan)
            self._gap_matrix = to_square_matrix(confident_logits, image_count, np.nan)
            use_gap = np.isnan(self._join_scores) & ~np.isnan(gap_margins)
            margins = np.where(use_gap, gap_margins, margins)
        self._left_right_margins = margins
        upper_margins = np.triu(to_square_matrix(margins, image_count))
        self.is_left = upper_margins - upper_margins.T > 0
        # The two ends of a panorama often match as a false join, which contradicts the chain order.
        self._is_order_consistent = np.ones((image_count, image_count), bool)
        for chain in self.find_chains():
            is_consistent = np.triu(self.is_left[np.ix_(chain, chain)])
            self._is_order_consistent[np.ix_(chain, chain)] = is_consistent | is_consistent.T

    def find_chains(self, member_mask: np.ndarray | None = None) -> list[list[int]]:
        """Return the left-to-right chains in `member_mask`, by default the predicted members."""
        member_mask = self._member_mask if member_mask is None else member_mask
        return sort_left_to_right(member_mask, self._join_scores, self._left_right_margins)

    def find_neighbours(self, index: int) -> list[Neighbour]:
        """Return the nearest neighbours of image `index`: members first, then by distance."""
        order = np.lexsort((self._distances[index], ~self._member_mask))
        order = order[~np.isnan(self._distances[index, order])][:MAX_NEIGHBOURS]
        return [Neighbour(other, self._get_side(index, other)) for other in order.tolist()]

    def explain_prediction(self, index: int, *, by_cue: bool = False) -> str:
        """Explain the prediction for image `index`.

        With `by_cue`, add each cue's description of the image and its nearest member.
        """
        prediction = self._predictions[index]
        neighbours = self.find_neighbours(index)
        if prediction.extra is None:
            return f"No label ({prediction.status})."
        label = "Extra" if prediction.extra else "Member"
        label += ", as reviewed" if prediction.status.is_reviewed else ""
        if prediction.status.state is State.BLANK:
            suffix = "" if prediction.extra else ", but a panorama needs more pictures"
            return f"{label}: it is blank{suffix}."
        if not neighbours:
            return f"{label}: there is no other picture to compare it with."
        nearest_index = neighbours[0].image_index
        image = self._extractor.get_image(index, False).quarter
        nearest_image = self._extractor.get_image(nearest_index, False).quarter
        sentences = [
            f"{label}: {self._describe_edges(index)}",
            describe_colour_difference(image, nearest_image, self._get_name(nearest_index)),
        ]
        is_linked = (self._distances[index, self._member_mask] <= self._threshold).any()
        if not (prediction.extra or is_linked):
            sentences.append("It is kept because the series' other choices are weaker still")
        if by_cue and (clauses := "; ".join(self._describe_cues(index, nearest_index))):
            sentences.append(f"Of these two, {clauses}")
        return ". ".join(sentences) + "."

    def _get_side(self, index: int, other_index: int) -> str:
        """Return the side of the unrotated image `index` that faces image `other_index`."""
        return SIDES[
            (self._extractor.quarter_turns + (0 if self.is_left[index, other_index] else 2)) % 4
        ]

    def _get_name(self, index: int) -> str:
        return get_base_name(self._predictions[index].image)

    def _describe_edges(self, index: int) -> str:
        """Describe which images the side edges of image `index` match."""
        is_outlier = self._predictions[index].extra
        for scores, verb in (
            (self._join_matrix, "meets"),
            (self._gap_matrix, "seems to carry on to"),
        ):
            verb = "only weakly resembles the edge of" if is_outlier else verb
            if matches := self._find_edge_matches(index, scores, self._member_mask):
                return ", and ".join(f"its {side} edge {verb} {name}" for side, name in matches)
        text = "no side edge meets a member" if self._member_mask.any() else "there are no members"
        matches = self._find_edge_matches(index, self._join_matrix, ~self._member_mask)
        return text + "".join(f"; its {side} edge meets the extra {name}" for side, name in matches)

    def _find_edge_matches(
        self, index: int, scores: np.ndarray, candidate_mask: np.ndarray
    ) -> list[tuple[str, str]]:
        """Return (side, image name) of the best candidate on each side of image `index`.

        `scores` is (image_count, image_count), with NaN for no match.
        """
        matches = []
        for side_mask in (~self.is_left[index], self.is_left[index]):
            mask = candidate_mask & side_mask & self._is_order_consistent[index]
            side_scores = np.where(mask, scores[index], np.nan)
            if not np.isnan(side_scores).all():
                best_index = int(np.nanargmax(side_scores))
                matches.append((self._get_side(index, best_index), self._get_name(best_index)))
        return matches

    def _describe_cues(self, index: int, other_index: int) -> Iterator[str]:
        """Yield a clause for each cue that the prediction computed for this pair of images."""
        pair_indices = to_square_matrix(np.arange(len(self._join_scores)), len(self._predictions))
        pair_index = pair_indices[index, other_index]
        for cue_name, features in self._used_features.items():
            if not np.isnan(features[pair_index, 0]):
                cue = load_cue(cue_name)
                values = features[pair_index].tolist()
                yield cue.explain_pair(dict(zip(cue.feature_names, values, strict=True)))


def describe_colour_difference(
    image: np.ndarray, reference: np.ndarray, reference_name: str
) -> str:
    """Describe how `image` differs from `reference` in luma, and in chroma at the top and bottom.

    Both are (height, width, 3) YCrCb.
    """
    luma_ratio = (image[..., 0].mean() + 8) / (reference[..., 0].mean() + 8)
    clauses = []
    if not 1 / _MIN_LUMA_RATIO < luma_ratio < _MIN_LUMA_RATIO:
        clauses.append("it is brighter" if luma_ratio > 1 else "it is darker")
    band_height = len(image) // 3
    for band_name, rows in (("top", np.s_[:band_height]), ("bottom", np.s_[-band_height:])):
        chroma_shift = image[rows, :, 1:].mean((0, 1)) - reference[rows, :, 1:].mean((0, 1))
        magnitude, tint = max(
            (float(chroma_shift @ direction), tint) for tint, direction in _TINT_DIRECTIONS.items()
        )
        if magnitude > _MIN_CHROMA_SHIFT:
            clauses.append(f"its {band_name} is {tint}")
    if not clauses:
        return f"Its light and colours are like those of {reference_name}"
    return f"Beside {reference_name}, {' and '.join(clauses)}"
