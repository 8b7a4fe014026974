"""Replaying a training step as a CUDA graph.

A small recurrent network keeps a GPU waiting: a step is hundreds of tiny operations, and Python
takes longer to ask for each than the GPU takes to do it. A CUDA graph records the operations once,
and runs them all again, on the same memory, at one request. No Python runs in a replay, so a step
is recorded only after two runs have been seen to ask for exactly the same work.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

WARM_UP = 4  # ordinary steps before recording; the middle two are watched


class Watch(TorchDispatchMode):
    """Lists the operations of a step, and notices any that a recording could not repeat."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device, self.stays_on_device = device, True
        self.calls: list[tuple] = []
        self.made: set[int] = set()  # addresses of the step's own results

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.calls.append((op, *map(self.describe, tree_leaves((args, kwargs)))))
        result = op(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves((args, result)) if isinstance(x, Tensor)]
        if torch.Tag.data_dependent_output in op.tags or any(  # .item(), `if tensor`, .cpu()
            x.device != self.device and x.numel() for x in tensors
        ):
            self.stays_on_device = False
        self.made.update(map(address, tensors))
        return result

    def describe(self, argument: object) -> object:
        """What has to be the same in every step: numbers, shapes, and where outside tensors lie."""
        if isinstance(argument, Tensor):
            return argument.shape, address(argument) in self.made or address(argument)
        return argument if isinstance(argument, int | float) else None


def address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr() if tensor.layout == torch.strided else id(tensor)


class Recorder:
    """All that touches CUDA. torch wants both warming up and recording on a side stream."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)

    @contextmanager
    def aside(self) -> Iterator[None]:
        main = torch.cuda.current_stream(self.device)
        self.stream.wait_stream(main)
        try:
            with torch.cuda.stream(self.stream), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
                yield
        finally:
            main.wait_stream(self.stream)

    def record(self, work: Callable[[], Any]) -> tuple[Callable[[], None], Any]:
        """Record `work` without doing it. Return how to replay it, and its future results."""
        graph = torch.cuda.CUDAGraph()
        # A loss that a notebook still holds ties the weights to the main stream; this unties them.
        # Older releases of torch lack the call.
        untie = getattr(torch.autograd.graph, "set_override_stale_capture_stream", lambda on: None)
        untie(True)
        try:
            with self.aside(), torch.cuda.graph(graph, stream=self.stream):
                results = work()
        except RuntimeError:
            # A failed recording can leave the random generator locked until one succeeds.
            spare = torch.cuda.CUDAGraph()
            with suppress(RuntimeError), self.aside(), torch.cuda.graph(spare, stream=self.stream):
                torch.zeros(1, device=self.device)
            raise
        finally:
            untie(False)
        return graph.replay, results


class Replayed:
    """Stands in for `step(*batch)`, which sets the parameters' gradients and returns a tuple.

    Each call has the effect of exactly one step. Where replaying would be wrong or is impossible,
    that step is an ordinary one.
    """

    def __init__(self, step: Callable[..., tuple], parameters: Sequence[Tensor]) -> None:
        self.step, self.parameters = step, parameters
        self.recorder = Recorder(parameters[0].device)
        self.watches = [Watch(parameters[0].device) for _ in range(2)]
        self.slots: list[Tensor] = []  # each batch is copied here, where the recording reads it
        self.steps, self.usable = 0, True
        self.replay: Callable[[], None] | None = None

    def __call__(self, *batch: Tensor) -> tuple:
        if not (self.usable and all(isinstance(x, Tensor) for x in batch)):
            return self.step(*batch)
        layout = [(x.shape, x.dtype, x.device) for x in batch], [*map(address, self.parameters)]
        if self.steps == 0:
            self.layout, self.slots = layout, [x.clone() for x in batch]
        if layout != self.layout:  # a short last batch, say
            return self.step(*batch)
        for slot, x in zip(self.slots, batch, strict=True):
            slot.copy_(x)
        self.steps += 1
        if self.steps <= WARM_UP:
            watch = self.watches[self.steps - 2] if self.steps in (2, 3) else nullcontext()
            with self.recorder.aside(), watch:
                return self.step(*self.slots)
        if self.replay is None:
            self.record()
        if self.replay is None:
            self.usable = False
            return self.step(*batch)
        self.replay()
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient  # an ordinary step in between will have replaced it
        return tuple(x.clone() if isinstance(x, Tensor) else x for x in self.results)

    def record(self) -> None:
        first, second = self.watches
        if first.stays_on_device and first.calls == second.calls:
            with suppress(RuntimeError):
                self.replay, self.results = self.recorder.record(lambda: self.step(*self.slots))
                self.gradients = [parameter.grad for parameter in self.parameters]
