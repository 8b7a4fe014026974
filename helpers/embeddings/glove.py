"""GloVe: count which words occur near each other, then fit dot products to the log counts."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from course_kernels.glove import count_pairs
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

    def __init__(self, corpus: Corpus, window: int, rng: Generator) -> None:
        self.words = corpus.vocab.tokens
        counted = cooccurrences(corpus, window)
        order = rng.permutation(len(counted.rows))
        self.pairs = [column[order] for column in counted]

    def initial_weights(self, dim: int, rng: Generator) -> np.ndarray:
        """Each word's v, as a centre; then each word's u, as context."""
        return (rng.random((2 * len(self.words), dim), np.float32) - 0.5) / dim

    def vectors(self, weights: np.ndarray) -> WordVectors:
        v, u = np.split(weights, 2)
        return WordVectors(self.words, v + u)
