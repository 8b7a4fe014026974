"""From a corpus to a trained language model, in one call."""

from typing import Any

import torch

from helpers.datasets import Source, read_text
from helpers.devices import choose_device, seeded
from helpers.sequence.language_model import LanguageModel, characters
from helpers.sequence.network import build_network
from helpers.sequence.task import BATCH_SIZE, NUM_STEPS, Task
from helpers.text import split

# AdamW's peak learning rate, chosen on validation text. Above 256 hidden units it is scaled down.
RATES = {"rnn": 8e-3, "gru": 1e-2, "lstm": 2e-2, "transformer": 4e-3}


def train_language_model(
    source: Source,
    cell: str = "rnn",
    hidden: int = 256,
    epochs: int = 5,
    batch_size: int = BATCH_SIZE,
    num_steps: int = NUM_STEPS,
    device: str | torch.device | None = None,
    seed: int = 0,
    *,
    validation: float = 0.1,
    letters_only: bool = True,
    layers: int = 1,
    dropout: float = 0.0,
    learning_rate: float | None = None,
    **options: Any,
) -> LanguageModel:
    """Train a character model. The `options` go to `Task.train`."""
    text = characters(read_text(source), letters_only)
    if not text:
        raise ValueError(f"{source} has no letters to learn from")
    task = Task(*(split(text, validation) if validation else (text, "")), choose_device(device))
    # Plain Python values: a model file that held NumPy's numbers could not be loaded safely.
    settings: dict[str, Any] = {"cell": str(cell), "hidden": int(hidden), "layers": int(layers)}
    settings |= {"dropout": float(dropout), "context": int(num_steps)}
    with seeded(seed):
        network = build_network(len(task.vocab), **settings)
        if learning_rate is None:
            learning_rate = RATES[cell] * min(1, 256 / hidden)
        history = task.train(network, epochs, learning_rate, batch_size, num_steps, **options)
    return LanguageModel(network.eval(), task.vocab, bool(letters_only), settings, history)
