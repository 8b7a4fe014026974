"""Loaders, models and training loops for the course on sequence models and word vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from helpers.embeddings.train import train_word_vectors
    from helpers.embeddings.vectors import WordVectors
    from helpers.history import Interrupted
    from helpers.sequence.language_model import LanguageModel
    from helpers.sequence.train import train_language_model

__all__ = [
    "Interrupted",
    "LanguageModel",
    "WordVectors",
    "train_language_model",
    "train_word_vectors",
]

# Each name is imported on first use, so that looking up word vectors does not wait for torch.
_HOMES = {
    "Interrupted": "history",
    "LanguageModel": "sequence.language_model",
    "WordVectors": "embeddings.vectors",
    "train_language_model": "sequence.train",
    "train_word_vectors": "embeddings.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'helpers' has no attribute {name!r}")
    return getattr(import_module(f"helpers.{_HOMES[name]}"), name)
