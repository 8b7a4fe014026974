"""Mixed precision on the CPU: products in bfloat16, while weights and losses stay in float32."""

from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import Tensor, nn

from course_kernels import enabled
from course_kernels.inspection import unmodified

BFLOAT16_FROM = 2**19  # batch * hidden * hidden; smaller products do not repay the conversions


@cache
def native_bfloat16() -> bool:
    """Does this CPU multiply bfloat16 in hardware? Imitating it is slower than using float32."""
    try:
        return (
            torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        )
    except (AttributeError, RuntimeError):
        return False


def mixed_precision(
    network: nn.Module, X: Tensor, hidden: int, known: Collection[type]
) -> AbstractContextManager:
    """Autocast for a training step on X, if that pays and the network has only `known` parts."""
    pays = network.training and X.is_cpu and len(X) * hidden**2 >= BFLOAT16_FROM
    if pays and native_bfloat16() and enabled("bfloat16") and unmodified(network, known):
        return torch.autocast("cpu", torch.bfloat16)
    return nullcontext()
