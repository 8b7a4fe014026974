"""Running an nn.RNN, nn.GRU or nn.LSTM on the CPU, faster than it runs itself."""

from typing import Any

import torch
from torch import Tensor, nn

from course_kernels import enabled
from course_kernels.dropout import dropout
from course_kernels.inspection import unmodified

FUSED_FROM = 16  # time steps; fewer do not repay the fused layer's preparations


def run_stack(stack: nn.RNNBase, X: Tensor, state: Any) -> tuple[Tensor, Any]:
    """The result of `stack(X, state)`, by a tuned path where one is known to give the same."""
    if enabled("fused") and X.is_cpu and X.dtype in (torch.float32, torch.float64):
        batch, time, _ = X.shape
        long = time >= FUSED_FROM and (stack.training or batch > 1)
        if long and unmodified(stack, (nn.RNN, nn.GRU)) and _fits(stack, X, state):
            return _fused(stack, X, state)
        writing = time == 1 and not stack.training and hasattr(torch, "lstm_cell")
        if writing and unmodified(stack, (nn.LSTM,)) and _fits(stack, X, state[0]):
            return _one_lstm_step(stack, X[:, 0], state)
    return stack(X, state)


def _fits(stack: nn.RNNBase, X: Tensor, h: Tensor) -> bool:
    """Compiled loops check no bounds, so anything amiss is left for torch to report."""
    shapes = h.shape == (stack.num_layers, len(X), stack.hidden_size)
    dtypes = X.dtype == h.dtype == stack.all_weights[0][0].dtype
    half = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") != torch.bfloat16
    return shapes and dtypes and not half and len(X) > 0 and X.shape[2] == stack.input_size


def _fused(stack: nn.RNNBase, X: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    from course_kernels.fused import FusedLayer  # numba takes a moment to import

    cell = "gru" if isinstance(stack, nn.GRU) else "rnn"
    autocast = torch.is_autocast_enabled("cpu") and X.dtype == torch.float32
    dtype = torch.bfloat16 if autocast else X.dtype
    H = X.transpose(0, 1)  # (time, batch, features)
    last: list[Tensor] = []
    for h, weights in zip(state, stack.all_weights, strict=True):
        if last and stack.training:
            H = dropout(H, stack.dropout)  # between layers only
        H, h = FusedLayer.apply(cell, dtype, H, h, *weights)
        last.append(h)
    return H.transpose(0, 1), torch.stack(last)


def _one_lstm_step(stack: nn.RNNBase, x: Tensor, state: Any) -> tuple[Tensor, Any]:
    """For writing text. nn.LSTM rearranges all its weights at each call, however short."""
    hs, cs = [], []
    for h, c, weights in zip(*state, stack.all_weights, strict=True):
        x, c = torch.lstm_cell(x, (h, c), *weights)
        hs.append(x)
        cs.append(c)
    return x[:, None], (torch.stack(hs), torch.stack(cs))
