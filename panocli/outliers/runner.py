"""Run a batch of series: load each from the cache, or else process it in a worker."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

import numpy as np

from panocli.confidence import compute_series_certainty
from panocli.io.fingerprints import compute_file_fingerprints
from panocli.io.key_value_store import KeyValueStore
from panocli.outliers.cache import SeriesCache
from panocli.outliers.deadline import compute_write_margin
from panocli.outliers.feature_extractor import SeriesFeatures
from panocli.outliers.image_predictions import create_image_predictions
from panocli.outliers.model.prediction import EMPTY_PREDICTION, SeriesPrediction
from panocli.outliers.series import DecodeResult, ImagePrediction, Series
from panocli.outliers.series_length import reject_by_length
from panocli.outliers.worker import (
    RunSpec,
    SeriesResult,
    SeriesTask,
    prepare_worker,
    process_series,
)
from panocli.parallel.chunks import Pool, TaskFailure, run_chunks
from panocli.parallel.pools import open_pool
from panocli.progress import log, track_progress
from panocli.status import create_not_judged_status

_DEADLINE_STATUS = create_not_judged_status("the deadline came first")
_MIN_PAIRS_PER_WORKER = 150  # with fewer, a further worker takes longer to start than it saves


class SeriesRunner:
    """The state of a batch. It holds a few numbers per image; pair features stay in the cache.

    `all_series`, `decode_results` and `predictions` are parallel lists.
    """

    def __init__(self, all_series: Sequence[Series], spec: RunSpec, store: KeyValueStore) -> None:
        """Load the cached results from `store`, and list the other series in `pending_indices`."""
        if not spec.cues_to_measure:
            all_series = list(map(spec.config.apply_majority_assumption, all_series))
        self.all_series = all_series
        self.spec = spec._replace(fingerprint=spec.compute_fingerprint())
        self.decode_results: list[DecodeResult] = []
        self.predictions = [EMPTY_PREDICTION] * len(all_series)
        self.pending_indices: list[int] = []
        self.cached_count = 0
        self.seconds_by_stage = defaultdict[str, float](float)
        self.measured_pair_counts = Counter[str]()
        self._cache = SeriesCache(store, spec)
        self._fingerprints = [
            compute_file_fingerprints(series.images, series.paths)
            if series.has_valid_length
            else b""
            for series in all_series
        ]
        for index, series in enumerate(all_series):
            if rejection := reject_by_length(series, None if spec.cues_to_measure else spec.config):
                decode_result = rejection
            elif cached_result := self._load_complete_result(index):
                decode_result, self.predictions[index] = cached_result
                self.cached_count += 1
            else:
                # The status remains only if no worker returns a result in time.
                decode_result = DecodeResult.from_status(len(series.images), _DEADLINE_STATUS)
                self.pending_indices.append(index)
            self.decode_results.append(decode_result)

    def run(
        self, jobs: int | None, scheduler: str | None = None, deadline: float | None = None
    ) -> None:
        """Process the pending series in `jobs` local workers, or on the Dask `scheduler`.

        With a `deadline` (a Unix time), stop early enough to write the outputs by then.
        """
        pair_count = sum(self.all_series[index].pair_count for index in self.pending_indices)
        max_workers = min(
            len(self.pending_indices), jobs or 1 + pair_count // _MIN_PAIRS_PER_WORKER
        )
        check_worker = partial(prepare_worker, self.spec)
        probe_path = self.all_series[0].paths[0]
        with closing(open_pool(jobs, max_workers, scheduler, check_worker, probe_path)) as pool:
            if deadline is None:
                self._process_series(self.pending_indices, self.spec, pool, None)
            else:
                image_count = sum(len(series.images) for series in self.all_series)
                self._process_by_depth(pool, deadline - compute_write_margin(image_count))

    def iterate_image_predictions(self) -> Iterator[ImagePrediction]:
        """Yield the output rows of every series."""
        for series, decode_result, prediction in zip(
            self.all_series, self.decode_results, self.predictions, strict=True
        ):
            yield from create_image_predictions(series, decode_result, prediction)

    def load_features(self, index: int) -> SeriesFeatures:
        """Return the features of the series at `index`, as the run has left them."""
        if not self.all_series[index].has_valid_length:
            return SeriesFeatures(self.decode_results[index], {})
        features, _ = self._load_cached(index)
        return SeriesFeatures(self.decode_results[index], features.pair_features)

    def create_tasks(self, indices: Iterable[int]) -> Iterator[SeriesTask]:
        """Yield a task for each of `indices`, reading its cached features only when it is due."""
        for index in indices:
            features, _ = self._load_cached(index)
            yield SeriesTask(index, self.all_series[index], features)

    def get_timeout(self, task: SeriesTask) -> float:
        """Return the seconds after which a worker on `task` counts as hung."""
        return self.spec.config.timeout * len(task.series.images)

    def _load_cached(self, index: int) -> tuple[SeriesFeatures, SeriesPrediction | None]:
        return self._cache.load(self.all_series[index], self._fingerprints[index])

    def _load_complete_result(self, index: int) -> tuple[DecodeResult, SeriesPrediction] | None:
        """Return the cached result of the series at `index`, or None if it needs a worker."""
        (decode_result, pair_features), prediction = self._load_cached(index)
        if not self.spec.cues_to_measure:
            return None if prediction is None else (decode_result, prediction)
        is_complete = decode_result.is_fully_readable and all(
            cue_name in pair_features and not np.isnan(pair_features[cue_name]).any()
            for cue_name in self.spec.cues_to_measure
        )
        return (decode_result, EMPTY_PREDICTION) if is_complete else None

    def _process_by_depth(self, pool: Pool, stop_time: float) -> None:
        """Predict every series from the cheap cues, then add one refinement cue per pass.

        Each pass starts with the least certain series.
        """
        indices = self.pending_indices
        for depth in range(len(self.spec.config.stages) + 1):
            self._process_series(indices, self.spec._replace(max_depth=depth), pool, stop_time)
            indices = [index for index in indices if not self.predictions[index].is_final]
            indices.sort(key=self._compute_certainty)

    def _compute_certainty(self, index: int) -> float:
        return compute_series_certainty(self.predictions[index].confidence.tolist())

    def _process_series(
        self, indices: list[int], spec: RunSpec, pool: Pool, stop_time: float | None
    ) -> None:
        if not indices:
            return
        tasks = self.create_tasks(indices)
        chunks = run_chunks(partial(process_series, spec), tasks, pool, self.get_timeout, stop_time)
        with track_progress(len(indices), "series") as advance_progress:
            for chunk in chunks:
                self._cache.save(
                    (task.series, self._fingerprints[task.series_index], result)
                    for task, result in chunk
                    if not isinstance(result, TaskFailure)
                )
                for task, result in chunk:
                    if isinstance(result, TaskFailure):
                        self._record_failure(task.series_index, result.error_message)
                    else:
                        self._record_result(task.series_index, result)
                advance_progress(len(chunk))

    def _record_result(self, index: int, result: SeriesResult) -> None:
        self.decode_results[index] = result.features.decode_result
        if not self.spec.cues_to_measure:
            self.predictions[index] = result.prediction.to_compact()
        self.measured_pair_counts.update(result.measured_pair_counts)
        for stage, seconds in result.seconds_by_stage.items():
            self.seconds_by_stage[stage] += seconds

    def _record_failure(self, index: int, error_message: str) -> None:
        """Mark the series as not judged, unless an earlier pass has left it a prediction."""
        series = self.all_series[index]
        if self.predictions[index].is_final:
            status = create_not_judged_status(error_message)
            self.decode_results[index] = DecodeResult.from_status(len(series.images), status)
        else:
            log.warning("series %s: stays unrefined: %s", series.name, error_message)
