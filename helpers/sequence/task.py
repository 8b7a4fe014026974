"""The task that every language model here is set: learn one text, and be scored on another."""

from typing import Any

import torch
from torch.optim import AdamW

from course_kernels.inspection import unmodified
from helpers.datasets import Source, read_text
from helpers.history import History, require_positive
from helpers.sequence.batches import Windows, sequential_windows
from helpers.sequence.network import OUR_PARTS, Network
from helpers.sequence.scoring import WindowLoss, bits_per_token, held_out_loss
from helpers.text import Vocab, clean, split
from helpers.training import fit, warm_up_and_decay

BATCH_SIZE, NUM_STEPS, WEIGHT_DECAY = 32, 35, 0.05
RESTART = 16  # batches between blank states: every prompt starts from one, so it needs practice


class Task:
    """Lesson 8.5's preparation and recipe, kept together so that any network can be put to them."""

    def __init__(self, train_text: str, held_out_text: str, device: torch.device) -> None:
        self.train_text, self.held_out_text, self.device = train_text, held_out_text, device
        self.vocab = Vocab(train_text)
        self.train_ids, self.held_out_ids = self.encode(train_text), self.encode(held_out_text)

    @classmethod
    def from_source(cls, source: Source, device: torch.device) -> "Task":
        """The letters and spaces of a corpus or file, with the last tenth held out."""
        return cls(*split(clean(read_text(source))), device)

    def encode(self, text: str) -> torch.Tensor:
        return torch.tensor(self.vocab.encode(text), dtype=torch.long, device=self.device)

    def train(
        self,
        network: Network,
        epochs: int,
        learning_rate: float,
        batch_size: int = BATCH_SIZE,
        num_steps: int = NUM_STEPS,
        weight_decay: float = WEIGHT_DECAY,
        **options: Any,
    ) -> History:
        """Train a network in place, on sequential windows. The `options` are passed on to `fit`."""
        require_positive(learning_rate=learning_rate, batch_size=batch_size)
        network.to(self.device).train()
        options.setdefault("replay", unmodified(network, OUR_PARTS))  # never a learner's own code

        def batches() -> list[Windows]:
            windows = sequential_windows(self.train_ids, batch_size, num_steps)
            wipe = windows[0].continues  # False
            windows[::RESTART] = [batch._replace(continues=wipe) for batch in windows[::RESTART]]
            return windows

        def evaluate() -> float:
            return held_out_loss(network, self.held_out_ids)

        return fit(
            WindowLoss(network, batch_size),
            batches,
            AdamW(network.parameters(), learning_rate, weight_decay=weight_decay, fused=True),
            epochs,
            max_norm=1.0,
            schedule=warm_up_and_decay,
            evaluate=evaluate if self.held_out_text else None,
            **options,
        )

    def score(self, network: Network) -> float:
        """Bits per character on the held-out text."""
        return bits_per_token(network, self.held_out_ids)
