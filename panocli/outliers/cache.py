"""Cache each series' decode result, pair features and prediction until its files change."""

import json
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from panocli.cues.pairs import get_pair_indices
from panocli.io.fingerprints import FINGERPRINT_BYTES
from panocli.io.key_value_store import Entry, KeyValueStore
from panocli.outliers import cache_keys
from panocli.outliers.feature_extractor import SeriesFeatures
from panocli.outliers.model.prediction import SeriesPrediction
from panocli.outliers.series import DecodeResult, Series
from panocli.outliers.worker import RunSpec, SeriesResult
from panocli.status import SeriesComposition, parse_status

_DECODE_RESULT_KEY = "pictures"


class SeriesCache:
    """The entries of a `KeyValueStore` that apply to one `RunSpec`.

    In its methods, `fingerprints` are the concatenated file fingerprints of a series' images.
    """

    def __init__(self, store: KeyValueStore, spec: RunSpec) -> None:
        self._store = store
        self._prediction_key = (
            None if spec.cues_to_measure else cache_keys.compute_prediction_key(spec.config)
        )
        self._cue_keys = {
            name: cache_keys.compute_cue_key(name, spec.config) for name in spec.cue_names
        }

    def load(
        self, series: Series, fingerprints: bytes
    ) -> tuple[SeriesFeatures, SeriesPrediction | None]:
        """Return the features of `series` that are still valid, and its prediction if that is."""
        entries = self._store.get(series.name)
        decode_result = _deserialize_decode_result(
            entries.get(_DECODE_RESULT_KEY), len(series.images), fingerprints
        )
        pair_features = {
            cue_name: _deserialize_pair_features(entries[key], fingerprints)
            for cue_name, key in self._cue_keys.items()
            if key in entries
        }
        prediction = None
        entry = entries.get(self._prediction_key or "")
        # An unreadable file is retried on every run, since the disk may have been at fault.
        if entry and entry.fingerprints == fingerprints and decode_result.is_fully_readable:
            prediction = _deserialize_prediction(entry, series, pair_features)
        return SeriesFeatures(decode_result, pair_features), prediction

    def save(self, results: Iterable[tuple[Series, bytes, SeriesResult]]) -> None:
        """Store each (series, fingerprints, result), and drop the entries of changed pixels."""
        entries = []
        stale_series_names = []
        for series, fingerprints, result in results:
            for key, value in self._serialize_result(series, result):
                entries.append((series.name, key, Entry(fingerprints, value)))
            if result.has_changed_pixels:
                stale_series_names.append(series.name)
        self._store.put(entries, stale_series_names)

    def _serialize_result(
        self, series: Series, result: SeriesResult
    ) -> Iterator[tuple[str, bytes]]:
        decode_result, pair_features = result.features
        yield _DECODE_RESULT_KEY, _serialize_decode_result(decode_result)
        for cue_name, features in pair_features.items():
            yield self._cue_keys[cue_name], features.astype("<f4").tobytes()
        prediction = result.prediction
        if self._prediction_key and prediction.is_final and decode_result.is_fully_readable:
            yield self._prediction_key, _serialize_prediction(prediction, series, pair_features)


def _serialize_decode_result(result: DecodeResult) -> bytes:
    fields = [
        result.statuses,
        result.checksums,
        cache_keys.compute_preprocessing_key(),
        result.view_indices,
        result.restoration_checksum,
    ]
    return json.dumps(fields).encode()


def _deserialize_decode_result(
    entry: Entry | None, image_count: int, fingerprints: bytes
) -> DecodeResult:
    """Return the checksums of the unchanged files, and the statuses only if nothing changed."""
    result = DecodeResult.from_status(image_count)
    if entry is None:
        return result
    statuses, checksums, *format_2_fields = json.loads(entry.value)
    preprocessing_key, view_indices, restoration_checksum = format_2_fields or ("", [], 0)
    # One new file can change how a whole series is scaled, so then all are decoded again.
    if (
        entry.fingerprints == fingerprints
        and preprocessing_key == cache_keys.compute_preprocessing_key()
    ):
        result.statuses[:] = map(parse_status, statuses)
        result.view_indices[:] = view_indices
    for index, stored_index in _match_unchanged_files(entry.fingerprints, fingerprints):
        result.checksums[index] = checksums[stored_index]
    return result._replace(restoration_checksum=restoration_checksum)


def _serialize_prediction(
    prediction: SeriesPrediction, series: Series, cue_names: Iterable[str]
) -> bytes:
    fields = [
        *_get_prediction_inputs(series),
        list(cue_names),
        prediction.is_outlier.tolist(),
        prediction.confidence.tolist(),
        prediction.is_final,
        prediction.composition,
    ]
    return json.dumps(fields).encode()


def _deserialize_prediction(
    entry: Entry, series: Series, pair_features: Mapping[str, np.ndarray]
) -> SeriesPrediction | None:
    """Return the stored prediction, unless its inputs differ or its features are not cached."""
    missing_numbers, assume_majority, logit_offsets, cue_names, *fields = json.loads(entry.value)
    stored_inputs = tuple(missing_numbers), assume_majority, tuple(logit_offsets)
    if stored_inputs != _get_prediction_inputs(series) or not pair_features.keys() >= {*cue_names}:
        return None
    is_outlier, confidence, is_final, composition = fields
    return SeriesPrediction(
        np.array(is_outlier, bool),
        np.array(confidence),
        is_final=is_final,
        composition=SeriesComposition(composition),
    )


def _get_prediction_inputs(series: Series) -> tuple[object, ...]:
    """Return what a prediction depends on, besides the files and the config."""
    return series.missing_numbers, series.assume_majority, series.logit_offsets


def _deserialize_pair_features(entry: Entry, fingerprints: bytes) -> np.ndarray:
    """Return (pair_count, feature_count) features, with NaN for a pair with a changed file."""
    stored_count = len(entry.fingerprints) // FINGERPRINT_BYTES
    stored_pair_count = stored_count * (stored_count - 1) // 2
    features = np.frombuffer(entry.value, "<f4").reshape(stored_pair_count, -1)
    if entry.fingerprints == fingerprints:
        return features.copy()
    # Changed files index an additional row and column of NaN. Unchanged files keep their relative
    # order, so the upper triangle suffices.
    table = np.full((stored_count + 1, stored_count + 1, features.shape[1]), np.nan, np.float32)
    table[get_pair_indices(stored_count)] = features
    stored_indices = np.full(len(fingerprints) // FINGERPRINT_BYTES, stored_count)
    for index, stored_index in _match_unchanged_files(entry.fingerprints, fingerprints):
        stored_indices[index] = stored_index
    first, second = get_pair_indices(len(stored_indices))
    return table[stored_indices[first], stored_indices[second]]


def _match_unchanged_files(
    stored_fingerprints: bytes, fingerprints: bytes
) -> list[tuple[int, int]]:
    """Return the (current index, stored index) of each file that has not changed."""
    if stored_fingerprints == fingerprints:
        return [(index, index) for index in range(len(fingerprints) // FINGERPRINT_BYTES)]
    stored_indices = {
        fingerprint: index
        for index, fingerprint in enumerate(_split_fingerprints(stored_fingerprints))
    }
    return [
        (index, stored_indices[fingerprint])
        for index, fingerprint in enumerate(_split_fingerprints(fingerprints))
        if fingerprint in stored_indices
    ]


def _split_fingerprints(fingerprints: bytes) -> list[bytes]:
    offsets = range(0, len(fingerprints), FINGERPRINT_BYTES)
    return [fingerprints[offset : offset + FINGERPRINT_BYTES] for offset in offsets]
