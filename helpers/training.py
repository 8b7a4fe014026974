"""The course's one training loop. It returns a history and draws nothing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor
from torch.optim import Optimizer

from course_kernels.steps import tuned_step
from helpers.history import History, Monitor, require_positive

Batch = tuple[Tensor, ...]
Step = tuple[Tensor, Tensor | None, int]  # mean loss, length of the gradient, number of items
CHECK_EVERY = 25  # steps between looks at the loss: each look makes a GPU wait


def clip_gradients(parameters: Iterable[Tensor], max_norm: float) -> Tensor:
    """Shrink all gradients together to a length of at most `max_norm`; return the old length."""
    gradients = [p.grad for p in parameters if p.grad is not None]
    norm = torch.stack([g.norm() for g in gradients]).norm()
    factor = (max_norm / norm).clamp(max=1.0)
    for g in gradients:
        g.mul_(factor)
    return norm


def warm_up_and_decay(progress: float) -> float:
    """A schedule: rise to the full learning rate over 5% of the run, then fall straight to 0."""
    return min(progress / 0.05, (1 - progress) / 0.95)


def train_step(
    optimizer: Optimizer, *batch: Tensor, losses: Callable, clip: Callable, max_norm: float | None
) -> Step:
    """One step of gradient descent. Everything else in `fit` only repeats and records it."""
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    optimizer.zero_grad()
    item_losses = losses(*batch)  # the forward pass
    loss = item_losses.mean()
    loss.backward()
    norm = None if max_norm is None else clip(parameters, max_norm)
    optimizer.step()
    return loss.detach(), norm, item_losses.numel()


def fit(
    losses: Callable[..., Tensor],
    batches: Callable[[], Sequence[Batch]],
    optimizer: Optimizer,
    epochs: int,
    *,
    max_norm: float | None = None,
    clip: Callable[[list[Tensor], float], Tensor] = clip_gradients,
    schedule: Callable[[float], float] | None = None,
    evaluate: Callable[[], float] | None = None,
    on_epoch: Callable[[History], None] | None = None,
    progress: bool = True,
    replay: bool = False,
) -> History:
    """Train by gradient descent.

    losses:    `losses(*batch)` gives one loss for each item of the batch, in any shape.
    batches:   called once an epoch, so every epoch can draw new ones.
    max_norm:  if given, `clip` holds the gradient to this length.
    schedule:  maps the fraction of the run that is done to a factor on the learning rate.
    evaluate:  scores the model on held-out data after each epoch, with gradients off.
    on_epoch:  is handed the history after each epoch, to draw it for instance.
    replay:    let a GPU record the step once and repeat it. The Python in `losses` then stops
               running, so ask for this only if that code does the same for every batch.
    """
    plain_step = partial(train_step, losses=losses, clip=clip, max_norm=max_norm)
    step = tuned_step(plain_step, optimizer, replay)
    log = _Log(epochs, progress)
    with log.bar, _scheduled(optimizer, schedule) as set_learning_rate:
        for epoch in range(epochs):
            for fraction, batch in log.epoch(batches):
                set_learning_rate((epoch + fraction) / epochs)
                log.steps.append(step(*batch))
            if evaluate:
                with torch.no_grad():
                    log.history.held_out.append(float(evaluate()))
            if on_epoch:
                on_epoch(log.history)
    return log.history


@contextmanager
def _scheduled(optimizer: Optimizer, schedule: Callable | None) -> Iterator[Callable]:
    """Give a function that sets the learning rate for a point in the run; restore it afterwards."""
    full_rates = [float(group["lr"]) for group in optimizer.param_groups]

    def scale(factor: float) -> None:
        for group, rate in zip(optimizer.param_groups, full_rates, strict=True):
            group["lr"] = rate * factor

    try:
        yield lambda progress: scale(schedule(progress)) if schedule else None
    finally:
        scale(1.0)


class _Log(Monitor):
    """A monitor for `fit`, which adds the result of each step to `steps`."""

    def epoch(self, batches: Callable[[], Sequence[Batch]]) -> Iterator[tuple[float, Batch]]:
        """Yield each batch with its place in the epoch, from 0 to 1. Then record the epoch."""
        self.start_epoch()
        self.steps: list[Step] = []
        drawn = batches()
        require_positive(batches_per_epoch=len(drawn))
        for index, batch in enumerate(drawn):
            yield (index + 0.5) / len(drawn), batch
            if index % CHECK_EVERY == 0:
                self.check(self.steps[-1][0].item())
                self.advance(index / len(drawn))
        losses, norms, items = zip(*self.steps, strict=True)
        step_loss = torch.stack(losses).tolist()
        total = sum(loss * count for loss, count in zip(step_loss, items, strict=True))
        self.end_epoch(total / sum(items), sum(items))  # a short batch counts for less
        self.history.step_loss += step_loss
        self.history.step_norm += [] if norms[0] is None else torch.stack(norms).tolist()
