"""Compare the hand-written sigmoid and cophenetic distances with SciPy's.

    python benchmarks/library_calls.py

Prints the CPU time per call, whether the results have the same bytes, and the CPU time of each
SciPy import, which every worker process would pay once.
"""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.special import expit

from panocli.cues.pairs import get_pair_indices, to_square_matrix
from panocli.outliers.model.linkage import compute_cophenetic_distances
from panocli.outliers.model.posterior import MAX_LINK_LOGIT, compute_sigmoid

IMAGE_COUNTS = (5, 20, 100)
SCIPY_MODULES = ("scipy.special", "scipy.cluster.hierarchy")
REPEAT_COUNT = 3  # the minimum is reported
INPUT_COUNT = 200  # random inputs per repeat

type ArrayFunction = Callable[[np.ndarray], np.ndarray]


def compute_scipy_cophenetic_distances(distance_matrix: np.ndarray) -> np.ndarray:
    """Do `compute_cophenetic_distances` with SciPy, including the conversions that it needs."""
    image_count = len(distance_matrix)
    condensed_distances = distance_matrix[get_pair_indices(image_count)]
    return to_square_matrix(cophenet(linkage(condensed_distances, "single")), image_count, -np.inf)


def generate_logits(image_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (pair_count,) random link logits."""
    return rng.uniform(-MAX_LINK_LOGIT, MAX_LINK_LOGIT, image_count * (image_count - 1) // 2)


def generate_distance_matrix(image_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a random symmetric (image_count, image_count) distance matrix."""
    return to_square_matrix(compute_sigmoid(generate_logits(image_count, rng)), image_count)


def time_call(function: ArrayFunction, inputs: list[np.ndarray]) -> float:
    """Return the mean CPU seconds of `function` on an array of `inputs`."""
    timer = timeit.Timer(lambda: list(map(function, inputs)), timer=time.process_time)
    return min(timer.repeat(REPEAT_COUNT, 1)) / len(inputs)


def time_import(module_name: str) -> float:
    """Return the CPU seconds to import `module_name` in a new process, after a worker's modules."""
    script = (
        "import time, panocli.outliers.preprocessing, panocli.outliers.worker;"
        f"start = time.process_time(); import {module_name}; print(time.process_time() - start)"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run_script = partial(subprocess.check_output, [sys.executable, "-c", script], env=environment)
    return min(float(run_script()) for _ in range(REPEAT_COUNT))


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Function | Images | panocli, µs | SciPy, µs | Same bytes |\n|---|---|---|---|---|")
    for function, scipy_function, generate_input in [
        (compute_sigmoid, expit, generate_logits),
        (
            compute_cophenetic_distances,
            compute_scipy_cophenetic_distances,
            generate_distance_matrix,
        ),
    ]:
        for image_count in IMAGE_COUNTS:
            inputs = [generate_input(image_count, rng) for _ in range(INPUT_COUNT)]
            is_identical = all(
                function(array).tobytes() == scipy_function(array).tobytes() for array in inputs
            )
            print(
                f"| {function.__name__} | {image_count} | {time_call(function, inputs) * 1e6:.1f} "
                f"| {time_call(scipy_function, inputs) * 1e6:.1f} "
                f"| {'yes' if is_identical else 'no'} |"
            )
    print()
    for module_name in SCIPY_MODULES:
        print(f"import {module_name}: {time_import(module_name) * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
