"""Test SIMD vector operations against NumPy."""

import numba
import numpy as np
import pytest

from panocli.kernels.simd import (
    broadcast,
    cast,
    count_trailing_zeros,
    extract_strided,
    load,
    store,
    to_bitmask,
    where,
)


def evaluate_expression(x, y, select):
    return select(x >= y, x * 3 - y, select(x == -2, -y, abs(x) + select(y < 1, x, 7)))


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "f8"])
def test_operators_match_numpy_element_wise(dtype):
    compiled_expression = numba.njit(evaluate_expression)
    select = numba.njit(lambda mask, if_true, if_false: where(mask, if_true, if_false))

    @numba.njit
    def evaluate_vectors(x, y, output):
        for offset in range(1, len(output) - 16, 16):
            result = compiled_expression(load(x, offset, 16), load(y, offset, 16), select)
            store(output, offset, result)

    x, y = np.random.default_rng(0).integers(-5, 5, (2, 162)).astype(dtype)
    output = np.full_like(x, 99)
    evaluate_vectors(x, y, output)
    assert output.tolist() == [99, *evaluate_expression(x, y, np.where)[1:-1], 99]


@pytest.mark.parametrize("source_dtype", ["u1", "i2", "f8"])
@pytest.mark.parametrize("target_dtype", ["i4", "f4"])
def test_store_converts_to_array_dtype(source_dtype, target_dtype):
    values = np.array([0, 1, 2.75, 127, 128, 255, -3.75, -200]).astype(int).astype(source_dtype)
    output = np.empty(8, target_dtype)
    numba.njit(lambda source, target: store(target, 0, load(source, 0, 8)))(values, output)
    assert output.tolist() == values.astype(target_dtype).tolist()


def test_extract_strided_and_reductions_match_numpy():
    @numba.njit
    def reduce_roots(values, output):
        vector = load(values, 0, 24)
        roots = np.sqrt(cast(extract_strided(vector, 1, 3) >> 1, np.float32))
        store(output, 0, roots * broadcast(np.float32(-1), 8))
        return np.sum(roots), np.max(roots), np.any(vector > 22), np.any(vector > 23)

    values = np.arange(24)
    output = np.empty(8)
    roots = np.sqrt(values[1::3] // 2)
    assert reduce_roots(values, output) == pytest.approx((roots.sum(), roots.max(), True, False))
    assert output == pytest.approx(-roots)


def test_to_bitmask_marks_nonzero_elements_including_nan():
    @numba.njit
    def find_nonzero(values):
        bitmask = to_bitmask(load(values, 0, 8) != 0)
        return bitmask, count_trailing_zeros(bitmask)

    bitmask, first_index = find_nonzero(np.array([0, -0.0, np.nan, 0, -1, 0, 0, 1e-30], np.float32))
    assert bitmask == 0b10010100
    assert first_index == 2
