"""Compile hot loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba

from panocli.kernels.cache import jit_with_cache

# All of LLVM's fast-math flags except those that assume there is no NaN or infinity.
_FAST_MATH_FLAGS = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on its first call, and cache the machine code on disk if possible."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return function
    return jit_with_cache(function, fastmath=_FAST_MATH_FLAGS, error_model="numpy", nogil=True)
