"""One recurrent layer for the CPU, with backpropagation through time written out by hand.

It computes what nn.RNN and nn.GRU compute, from the same weights. Only the product with W_hh
has to wait for the step before, so every other product is done once for the whole window.
Between two products, one compiled loop (fused_gates.py) does the work of a dozen torch calls.
There is no LSTM here because nn.LSTM, alone of the three, already has such a kernel on the CPU.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from course_kernels.fused_gates import BACKWARD, FORWARD

SMALL = 2**20  # multiplications; a smaller product is over before oneDNN has got ready


def onednn_product(W: Tensor, b: Tensor | None, rows: int, often: bool) -> Callable:
    packed = torch.ops.mkldnn._reorder_linear_weight(W.contiguous(), rows) if often else W
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda x: product(x, packed, b, "none", [], "")


@cache
def onednn_works() -> bool:
    """On x86 torch has two libraries for products, and F.linear does not choose the faster.

    That one is reached only by private calls, so they are tried out before they are trusted.
    """
    x, W, b = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3), torch.arange(4.0)
    try:
        x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        products = (onednn_product(W, b, 2, often)(x) for often in (False, True))
        return x86 and all(product.tolist() == F.linear(x, W, b).tolist() for product in products)
    except (AttributeError, RuntimeError, TypeError):
        return False


def linear(W: Tensor, b: Tensor | None, rows: int, often: bool = False) -> Callable:
    """The function x -> x @ W.T + b, for x of `rows` rows. If it is used `often`, W is repacked."""
    gains = W.dtype == torch.float32 or (often and W.dtype == torch.bfloat16)
    if gains and rows * W.numel() >= SMALL and onednn_works():
        return onednn_product(W, b, rows, often)
    return lambda x: F.linear(x, W, b)


def weight_gradient(d: Tensor, x: Tensor) -> Tensor:
    """d.T @ x, the gradient of W in x @ W.T: one product sums over every row of every step."""
    if d.dtype == torch.bfloat16:
        return d.T @ x
    return linear(d.T, None, x.shape[1])(x.T).T  # oneDNN copies the left factor: make it x


def array(tensor: Tensor) -> np.ndarray:
    """The same memory, as numba wants it."""
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def by_autograd(cell: str, tensors: list[Tensor], dH: Tensor, dm: Tensor) -> list[Tensor | None]:
    """FusedLayer's gradients, found by running torch's own layer on the same tensors."""
    inputs, h, *weights = tensors
    layer = (nn.GRU if cell == "gru" else nn.RNN)(inputs.shape[2], h.shape[1], device="meta")
    named = dict(zip(layer.state_dict(), weights, strict=True))
    H, last = torch.func.functional_call(layer, named, (inputs.to(h.dtype), h[None]))
    wanted = [tensor for tensor in tensors if tensor.requires_grad]
    found = iter(torch.autograd.grad([H, last[0]], wanted, [dH.to(H.dtype), dm], create_graph=True))
    return [next(found) if tensor.requires_grad else None for tensor in tensors]


class FusedLayer(torch.autograd.Function):
    """apply(cell, dtype, inputs, h, W_xh, W_hh, b_x, b_h) -> every state, and the last.

    Time comes first here, (time, batch, features), so that each step's rows lie together. Products
    are done in `dtype`, and the rest at the precision of `h`. The weights are laid out as in
    torch.nn: (blocks * hidden, features), with one block for an RNN and three for a GRU.
    """

    @staticmethod
    def forward(ctx: Any, cell: str, dtype: torch.dtype, *tensors: Tensor) -> tuple[Tensor, Tensor]:
        inputs, h, *weights = (tensor.detach() for tensor in tensors)
        W_xh, W_hh, b_x, b_h = (w.to(dtype) for w in weights)
        (time, batch, _), hidden = inputs.shape, h.shape[1]
        inputs = inputs.to(dtype).flatten(0, 1)  # (time * batch, features)
        X = linear(W_xh, b_x, time * batch)(inputs).view(time, batch, -1, hidden)
        H = h.new_empty(time + 1, batch, hidden, dtype=dtype)
        M = h.new_empty(time + 1, batch, hidden)
        G = h.new_empty(time, 4 if cell == "gru" else 0, batch, hidden)
        H[0] = M[0] = h
        recur, step = linear(W_hh, b_h, batch, often=True), FORWARD[cell]
        from_inputs, kept = array(X), (array(H), array(M), array(G))
        for t, h in enumerate(H[:-1].unbind()):
            step(t, from_inputs, array(recur(h)).reshape(batch, -1, hidden), *kept)
        ctx.cell = cell
        ctx.save_for_backward(inputs, W_xh, W_hh, H, M, G, *tensors)
        return H[1:], M[-1].clone()

    @staticmethod
    def backward(ctx: Any, dH: Tensor, dm: Tensor) -> tuple[Tensor | None, ...]:
        inputs, W_xh, W_hh, H, M, G, *tensors = ctx.saved_tensors
        if torch.is_grad_enabled():  # create_graph=True: these gradients will be differentiated
            return None, None, *by_autograd(ctx.cell, tensors, dH, dm)
        time, batch, hidden = dH.shape
        dX = H.new_empty(time * batch, len(W_hh))
        dR = torch.empty_like(dX) if ctx.cell == "gru" else dX
        dh, dm = torch.zeros_like(H[0]), dm.clone(memory_format=torch.contiguous_format)
        recur, step = linear(W_hh.T, None, batch, often=True), BACKWARD[ctx.cell]
        from_above, kept = array(dH.contiguous()), [array(dm), array(M), array(G)]
        kept += [array(d).reshape(time, batch, -1, hidden) for d in (dX, dR)]
        for t, d in reversed(list(enumerate(dR.split(batch)))):
            step(t, from_above, array(dh), *kept)
            dh = recur(d)  # (batch, hidden): what step t passes back to step t - 1
        d_inputs = linear(W_xh.T, None, time * batch)(dX).view(time, batch, -1)
        dW_xh, dW_hh = weight_gradient(dX, inputs), weight_gradient(dR, H[:-1].flatten(0, 1))
        db_x = dX.sum(0)
        db_h = db_x if dR is dX else dR.sum(0)
        return None, None, d_inputs, dh + dm, dW_xh, dW_hh, db_x, db_h
