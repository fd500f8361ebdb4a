"""Process one series in a worker process."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from panocli.errors import InputError
from panocli.outliers import cache_keys
from panocli.outliers.config.schema import Config
from panocli.outliers.feature_extractor import (
    FeatureExtractor,
    SeriesFeatures,
    create_file_loader,
    select_readable_pairs,
)
from panocli.outliers.methods import load_method
from panocli.outliers.model.prediction import EMPTY_PREDICTION, SeriesPrediction
from panocli.outliers.model.protocol import Method
from panocli.outliers.pipeline import predict_series
from panocli.outliers.series import Series


class RunSpec(NamedTuple):
    """What to compute for every series of a run."""

    config: Config
    cues_to_measure: tuple[str, ...] = ()  # if any, measure these on every pair and predict nothing
    max_depth: int | None = None  # how many refinement cues may be measured
    fingerprint: str = ""  # of the client's code and models, which a worker must share

    @property
    def cue_names(self) -> tuple[str, ...]:
        return self.cues_to_measure or self.config.all_cues

    def compute_fingerprint(self) -> str:
        """Return a digest of this process's code, and of the models that the run uses."""
        if not self.cues_to_measure:
            return cache_keys.compute_prediction_key(self.config)
        cue_keys = [cache_keys.compute_cue_key(name, self.config) for name in self.cues_to_measure]
        return " ".join([cache_keys.compute_code_key(), *cue_keys])


class SeriesTask(NamedTuple):
    """The input of `process_series`."""

    series_index: int  # within the run
    series: Series
    cached_features: SeriesFeatures


class SeriesResult(NamedTuple):
    """The output of `process_series`."""

    features: SeriesFeatures
    prediction: SeriesPrediction  # empty if the run only measures
    seconds_by_stage: Mapping[str, float]
    measured_pair_counts: Mapping[str, int]  # by cue name
    has_changed_pixels: bool  # if so, the cached features of other cues and settings are stale


@lru_cache(maxsize=4)
def prepare_worker(spec: RunSpec) -> Method | None:
    """Check that this process has the client's code and models; return the method, if any."""
    if spec.compute_fingerprint() != spec.fingerprint:
        raise InputError(
            "a worker has another version of panocli, or another model, than the client; "
            "install the same on both"
        )
    return None if spec.cues_to_measure else load_method(spec.config)


def process_series(spec: RunSpec, task: SeriesTask) -> SeriesResult:
    """Predict the series of `task`, or only measure `spec.cues_to_measure` on it."""
    method = prepare_worker(spec)
    start_time = time.perf_counter()
    extractor = FeatureExtractor(create_file_loader(task.series), task.cached_features, spec.config)
    if method is None:
        prediction = EMPTY_PREDICTION
        pair_mask = select_readable_pairs(extractor.decode_images())
        for cue_name in spec.cues_to_measure:
            extractor.compute_pair_features(cue_name, pair_mask)
    else:
        prediction = predict_series(task.series, extractor, spec.config, method, spec.max_depth)
    seconds_by_stage = dict(extractor.seconds_by_stage)
    seconds_by_stage["decide"] = time.perf_counter() - start_time - sum(seconds_by_stage.values())
    return SeriesResult(
        extractor.features,
        prediction,
        seconds_by_stage,
        dict(extractor.measured_pair_counts),
        extractor.has_changed_pixels,
    )
