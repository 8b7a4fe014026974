"""The work between two matrix products of a recurrence, forward and backward, compiled by numba.

The cells are those of helpers/sequence/cells.py. Each function handles step `t` of these arrays:

    X, dX   (time, batch, blocks, hidden)   x @ W_xh + b_x for every step, and its gradient
    R       (batch, blocks, hidden)         h @ W_hh + b_h for this step
    dR      (time, batch, blocks, hidden)   its gradient; in a plain RNN this is dX itself
    H       (time + 1, batch, hidden)       the states, as the products read them
    M       (time + 1, batch, hidden)       the same at full precision
    G       (time, 4, batch, hidden)        a GRU's r, z, n and h_n, kept for the way back
    dH      (time, batch, hidden)           each state's gradient from the layer above
    dh, dm  (batch, hidden)                 and from step t + 1: through W_hh, and directly

M, G and dm are float32. The rest may be bfloat16, which NumPy lacks: they then arrive as int16,
and are read with `get` and written with `put`. The inner loops are kept short because the compiler
gives up on vector instructions in a loop that writes to many places.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy import float32, ndarray

from course_kernels.compiler import compiled

ZERO, HALF, ONE, LIMIT = float32(0), float32(0.5), float32(1), float32(4.8)
INLINE: Any = {"forceinline": True, "error_model": "numpy", "fastmath": {"contract"}}


def get(stored: Any) -> Any:
    """The number that an array element stands for."""
    raise NotImplementedError("only compiled code can call this")


def put(array: ndarray, index: tuple, value: Any) -> None:
    """array[index] = value, rounded if need be."""
    raise NotImplementedError("only compiled code can call this")


@overload(get, jit_options=INLINE)
def _get(stored: Any) -> Callable:
    def widened(stored: Any) -> Any:
        return np.int32(stored << 16).view(float32)  # a bfloat16 is the upper half of a float32

    def exact(stored: Any) -> Any:
        return stored

    return widened if stored == numba.int16 else exact


@overload(put, jit_options=INLINE)
def _put(array: Any, index: Any, value: Any) -> Callable:
    def rounded(array: Any, index: Any, value: Any) -> None:
        array[index] = (float32(value).view(np.int32) + 0x8000) >> 16

    def exact(array: Any, index: Any, value: Any) -> None:
        array[index] = value

    return rounded if array.dtype == numba.int16 else exact


@register_jitable(**INLINE)
def tanh(x: Any) -> Any:
    """Right to float32's precision, in arithmetic that the CPU can do on 16 numbers at once.

    p / q is Lambert's continued fraction for tanh(x / 2), and the last line doubles the angle.
    """
    u = HALF * x
    u = LIMIT if u > LIMIT else u  # written so that a NaN stays one
    u = -LIMIT if u < -LIMIT else u
    s = u * u
    p = u * (float32(135135) + s * (float32(17325) + s * (float32(378) + s)))
    q = float32(135135) + s * (float32(62370) + s * (float32(3150) + s * float32(28)))
    return (p + p) * q / (p * p + q * q)


@register_jitable(**INLINE)
def sigmoid(x: Any) -> Any:
    return HALF + HALF * tanh(HALF * x)


@compiled
def rnn_forward(t: int, X: ndarray, R: ndarray, H: ndarray, M: ndarray, G: ndarray) -> None:
    for b in range(H.shape[1]):
        for j in range(H.shape[2]):
            M[t + 1, b, j] = h = tanh(get(X[t, b, 0, j]) + get(R[b, 0, j]))
            put(H, (t + 1, b, j), h)


@compiled
def rnn_backward(
    t: int, dH: ndarray, dh: ndarray, dm: ndarray, M: ndarray, G: ndarray, dX: ndarray, dR: ndarray
) -> None:
    for b in range(M.shape[1]):
        for j in range(M.shape[2]):
            d, h = get(dH[t, b, j]) + get(dh[b, j]) + dm[b, j], M[t + 1, b, j]
            put(dX, (t, b, 0, j), d * (ONE - h * h))
            dm[b, j] = ZERO  # the only way further back is through W_hh


@compiled
def gru_forward(t: int, X: ndarray, R: ndarray, H: ndarray, M: ndarray, G: ndarray) -> None:
    units = range(H.shape[2])
    for b in range(H.shape[1]):
        for k in range(2):  # r and z
            for j in units:
                G[t, k, b, j] = sigmoid(get(X[t, b, k, j]) + get(R[b, k, j]))
        for j in units:
            G[t, 3, b, j] = h_n = get(R[b, 2, j])
            G[t, 2, b, j] = tanh(get(X[t, b, 2, j]) + G[t, 0, b, j] * h_n)
        for j in units:
            z, n = G[t, 1, b, j], G[t, 2, b, j]
            M[t + 1, b, j] = h = z * M[t, b, j] + (ONE - z) * n
            put(H, (t + 1, b, j), h)


@compiled
def gru_backward(
    t: int, dH: ndarray, dh: ndarray, dm: ndarray, M: ndarray, G: ndarray, dX: ndarray, dR: ndarray
) -> None:
    units = range(M.shape[2])
    for b in range(M.shape[1]):
        for j in units:
            dm[b, j] += get(dH[t, b, j]) + get(dh[b, j])  # the whole gradient of this state
        for j in units:
            r, z, n = G[t, 0, b, j], G[t, 1, b, j], G[t, 2, b, j]
            d_n = dm[b, j] * (ONE - z) * (ONE - n * n)
            put(dX, (t, b, 2, j), d_n)
            put(dR, (t, b, 2, j), d_n * r)
        for j in units:
            r, h_n = G[t, 0, b, j], G[t, 3, b, j]
            put(dX, (t, b, 0, j), get(dR[t, b, 2, j]) * h_n * (ONE - r))
        for j in units:
            z, n = G[t, 1, b, j], G[t, 2, b, j]
            dm[b, j] *= z  # the share that passes straight to the state before
            put(dX, (t, b, 1, j), dm[b, j] * (M[t, b, j] - n) * (ONE - z))
        for k in range(2):
            for j in units:
                dR[t, b, k, j] = dX[t, b, k, j]


FORWARD = {"rnn": rnn_forward, "gru": gru_forward}
BACKWARD = {"rnn": rnn_backward, "gru": gru_backward}
