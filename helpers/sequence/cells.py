"""Recurrent cells from bare tensors. A cell takes an input and a state, and returns a new state."""

from collections.abc import Callable

import torch
from torch import Tensor


def rnn_step(x: Tensor, h: Tensor, W_xh: Tensor, W_hh: Tensor, b_h: Tensor) -> Tensor:
    """Read one input x, (batch, features), and return the new state, (batch, hidden)."""
    return torch.tanh(x @ W_xh + h @ W_hh + b_h)


def unroll(
    step: Callable[..., Tensor], X: Tensor, state: Tensor, *weights: Tensor
) -> tuple[Tensor, Tensor]:
    """Run a cell along X, (batch, time, features); return every state, and the last one."""
    states = []
    for x in X.unbind(dim=1):  # (batch, features), one time step after another
        state = step(x, state, *weights)  # the same weights at every step
        states.append(state)
    return torch.stack(states, dim=-2), state  # (batch, time, hidden), (batch, hidden)


def gru_step(
    x: Tensor, h: Tensor, W_xh: Tensor, W_hh: Tensor, b_x: Tensor, b_h: Tensor | float = 0.0
) -> Tensor:
    """A GRU, as torch.nn.GRU computes it. Each weight holds three blocks side by side."""
    x_r, x_z, x_n = (x @ W_xh + b_x).chunk(3, dim=-1)  # each (batch, hidden)
    h_r, h_z, h_n = (h @ W_hh + b_h).chunk(3, dim=-1)
    r = torch.sigmoid(x_r + h_r)  # reset: how much of the old state the candidate may read
    z = torch.sigmoid(x_z + h_z)  # update: how much of the old state is kept
    n = torch.tanh(x_n + r * h_n)  # the candidate
    return z * h + (1 - z) * n


def lstm_step(x: Tensor, state: Tensor, W_xh: Tensor, W_hh: Tensor, b_h: Tensor) -> Tensor:
    """An LSTM. Its state stacks h on c, (2, batch, hidden); each weight holds four blocks."""
    h, c = state
    i, f, g, o = (x @ W_xh + h @ W_hh + b_h).chunk(4, dim=-1)  # each (batch, hidden)
    c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)  # forget some, then write some
    h = torch.sigmoid(o) * torch.tanh(c)  # show some
    return torch.stack([h, c])


vars(lstm_step)["state_parts"] = (2,)  # so that ScratchModel makes room for both h and c
