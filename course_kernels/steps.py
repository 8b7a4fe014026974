"""Making the steps of a training loop cheaper, without changing what they compute."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.optim import Optimizer

from course_kernels import enabled

GRAPH_DEVICE = "cuda"


def tuned_step(step: Callable[..., tuple], optimizer: Optimizer, replay: bool) -> Callable:
    """`partial(step, optimizer)`. With `replay`, a GPU records it and repeats it without Python.

    `step(optimizer, *batch)` must call `optimizer.step()` last.
    """
    # Once glibc has freed one block this large, it keeps each step's memory for the next step.
    torch.empty(30 * 2**20, dtype=torch.uint8)
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    if replay and enabled("replay") and all(p.device.type == GRAPH_DEVICE for p in parameters):
        with suppress(ImportError):  # graphs.py is built on private parts of torch
            return _replayed(step, optimizer, parameters)
    return partial(step, optimizer)


def _replayed(step: Callable, optimizer: Optimizer, parameters: list[Tensor]) -> Callable:
    """The update is kept out of the recording, so that any optimiser and schedule will do."""
    from course_kernels.graphs import Replayed

    no_update = SimpleNamespace(
        param_groups=optimizer.param_groups, zero_grad=optimizer.zero_grad, step=lambda: None
    )
    find_gradients = Replayed(partial(step, no_update), parameters)

    def whole_step(*batch: Tensor) -> tuple:
        results = find_gradients(*batch)
        optimizer.step()
        return results

    return whole_step
