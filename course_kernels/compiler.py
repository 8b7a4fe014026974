"""Turning Python loops into machine code, with numba."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused. Unlike `fastmath=True`, NaN and infinity keep their meaning.
FAST = ("reassoc", "contract", "nsz", "arcp")


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first call, free of Python's global lock, and keep the result on disk.

    The function cannot create arrays. In return it counts no references, which threads would
    fight over.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": set(FAST), "error_model": "numpy"}
    options["_nrt"] = False
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # nowhere to write, so compile afresh in each process
        return numba.njit(function, **options)
