"""Dropout with a quarter of the random draws."""

import torch
import torch.nn.functional as F
from torch import Tensor

from course_kernels import enabled


def dropout(X: Tensor, rate: float) -> Tensor:
    """On a CPU F.dropout draws a number for each element; this cuts each draw in four."""
    if not (enabled("fused") and X.is_cpu and 0 < rate < 1):
        return F.dropout(X, rate)
    draws = torch.empty(X.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    chance = draws.view(torch.int16)[: X.numel()].view(X.shape)  # from -32,768 to 32,767
    return X * (chance >= int(rate * 2**16) - 2**15).to(X.dtype) / (1 - rate)
