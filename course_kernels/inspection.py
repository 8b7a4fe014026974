"""Is a module just what its class says it is? Only then may a tuned path stand in for it.

These checks read private attributes of torch. If one has gone, the answer is no.
"""

from collections.abc import Collection
from operator import attrgetter
from typing import Any

import torch
from torch import nn

_KINDS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
HOOKS, GLOBAL_HOOKS = attrgetter(*_KINDS), attrgetter(*(f"_global{kind}" for kind in _KINDS))
WEIGHT_HOOKS = attrgetter("_backward_hooks", "_post_accumulate_grad_hooks")


def unmodified(network: Any, known: Collection[type]) -> bool:
    """Whether every part is of a known class, and would run no code but that class's own."""
    try:
        return not _watched() and all(_plain(module, known) for module in network.modules())
    except AttributeError:
        return False


def _watched() -> bool:
    """Whether something is following torch's calls: a global hook, a tracer or a transform."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or any(GLOBAL_HOOKS(nn.modules.module))
    )


def _plain(module: nn.Module, known: Collection[type]) -> bool:
    kind = type(module)  # a subclass is another class, and so is a parametrised layer
    forward = vars(kind).get("forward", kind)  # a ModuleList has none
    replaced = "forward" in vars(module) or forward.__module__ != kind.__module__
    hooked = any(HOOKS(module)) or any(
        any(WEIGHT_HOOKS(weight)) for weight in module._parameters.values() if weight is not None
    )
    unusual = isinstance(module, nn.RNNBase) and not _usual_stack(module)
    return kind in known and not (replaced or hooked or unusual)


def _usual_stack(stack: nn.RNNBase) -> bool:
    """The only options that the course's own networks use."""
    extras = stack.bidirectional or stack.proj_size or stack.mode == "RNN_RELU"
    return stack.batch_first and stack.bias and not extras
