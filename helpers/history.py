"""What every training run shares, with or without torch: its record, its checks and its bar."""

import math
import time
from dataclasses import dataclass, field
from typing import Self

from tqdm.auto import tqdm


class Diverged(FloatingPointError):
    """The loss is no longer a finite number."""


@dataclass
class History:
    """What a run measured. Lists have one entry an epoch, for that epoch alone, unless noted."""

    loss: list[float] = field(default_factory=list)  # mean over the items trained on
    held_out: list[float] = field(default_factory=list)  # what `evaluate` returned
    seconds: list[float] = field(default_factory=list)  # training only
    items: list[int] = field(default_factory=list)  # tokens, word pairs or sentences
    step_loss: list[float] = field(default_factory=list, repr=False)  # one entry a batch
    step_norm: list[float] = field(default_factory=list, repr=False)  # gradient, before clipping

    @property
    def items_per_second(self) -> list[float]:
        return [items / seconds for items, seconds in zip(self.items, self.seconds, strict=True)]


def require_positive(**settings: float) -> None:
    """Refuse, by name, a size or a count that is not above zero."""
    for name, value in settings.items():
        if not value > 0:
            raise ValueError(f"{name} must be above 0, not {value!r}")


class Monitor:
    """Follows a run: fills in its history, moves its progress bar, and stops it if it diverges."""

    def __init__(self, epochs: int, progress: bool) -> None:
        require_positive(epochs=epochs)
        layout = "{percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"
        self.bar = tqdm(total=epochs, bar_format=layout, leave=False, disable=not progress)
        self.history = History()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def start_epoch(self) -> None:
        self.began = time.perf_counter()

    def advance(self, fraction: float) -> None:
        """Show that this fraction of the present epoch is done."""
        self.bar.update(len(self.history.loss) + fraction - self.bar.n)

    def check(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise Diverged(
                f"Training stopped: the loss became {loss} in epoch {len(self.history.loss) + 1}. "
                "Lower the learning rate or clip the gradients, and start again from fresh weights."
            )

    def end_epoch(self, loss: float, items: int) -> None:
        self.check(loss)
        self.history.seconds.append(time.perf_counter() - self.began)
        self.bar.set_postfix_str(f"loss {loss:.3f}", refresh=False)
        self.advance(1)
        self.history.loss.append(loss)
        self.history.items.append(items)
