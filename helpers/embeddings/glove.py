"""GloVe: count which words occur near each other, then fit dot products to the log counts."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from course_kernels.glove import GloVeTrainer, count_pairs
from helpers.embeddings.corpus import Corpus
from helpers.embeddings.vectors import WordVectors
from helpers.history import require_positive

X_MAX, POWER = 10.0, 0.75  # the paper's X_MAX of 100 is for billions of words


class Cooccurrences(NamedTuple):
    """The cells of a symmetric matrix that are not zero: `X[rows, columns] = counts`."""

    rows: np.ndarray  # (pairs,) int32, in rising order
    columns: np.ndarray  # (pairs,) int32
    counts: np.ndarray  # (pairs,) float32


def cooccurrences(corpus: Corpus, window: int = 5, by_distance: bool = True) -> Cooccurrences:
    """Count the words within `window` of each word, on either side and in the same sentence.

    With `by_distance`, as in GloVe, a word d places away counts 1/d. Otherwise each counts 1.
    """
    require_positive(window=window)
    weights = 1 / np.arange(1, window + 1) if by_distance else np.ones(window)
    return Cooccurrences(*count_pairs(corpus.ids, corpus.starts, len(corpus.vocab), weights))


def weight(counts: np.ndarray) -> np.ndarray:
    """How much a pair's error matters: less for a rare pair, whose count is mostly chance."""
    return np.minimum(counts / X_MAX, 1) ** POWER


class GloVe:
    """Minimises weight(X) * (v . u + b + c - log X)^2 over the pairs that occur, by AdaGrad."""

    def __init__(self, corpus: Corpus, dim: int, window: int, rate: float, rng: Generator) -> None:
        self.words = corpus.vocab.tokens
        pairs = cooccurrences(corpus, window)
        order = rng.permutation(len(pairs.rows))
        v_and_u = (rng.random((2 * len(self.words), dim), np.float32) - 0.5) / dim
        self.trainer = GloVeTrainer([column[order] for column in pairs], v_and_u, weight, rate)

    def vectors(self) -> WordVectors:
        v, u = np.split(self.trainer.weights(), 2)  # each word as a centre, and as context
        return WordVectors(self.words, v + u)
