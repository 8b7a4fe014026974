"""Skip-gram, CBOW and fastText for the compiled kernels: their examples, weights and vectors."""

import numpy as np
from numpy.random import Generator

from course_kernels.draws import Sampler
from helpers.embeddings.corpus import Corpus
from helpers.embeddings.sampling import keep_probability, noise_probability
from helpers.embeddings.subwords import Subwords, ngram_rows
from helpers.embeddings.vectors import WordVectors
from helpers.history import require_counts

MAX_WEIGHTS = 10**9  # numbers in one matrix: 4 GB
FEWEST_KEPT = 50_000  # words an epoch


def corpus_sampler(corpus: Corpus, window: int, negatives: int, sample: float) -> Sampler:
    """A compiled source of the examples that sampling.py draws with arrays."""
    counts = np.array(corpus.vocab.counts)
    while counts @ keep_probability(counts, sample) < min(FEWEST_KEPT, counts.sum() / 2):
        sample *= 1.25  # in a tiny corpus every word is frequent, and next to nothing would be left
    keep, noise = keep_probability(counts, sample), noise_probability(counts)
    return Sampler(corpus.ids, corpus.starts, keep, noise, window, negatives)


class Word2Vec:
    """Skip-gram or CBOW. Each word has an input vector, which we keep, and an output vector."""

    def __init__(self, words: list[str]) -> None:
        self.words, self.rows = words, len(words)
        self.bags: tuple[np.ndarray, ...] = ()

    def initial_weights(self, dim: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Small random input vectors, (rows, dim), and output vectors of zeros, (words, dim)."""
        require_counts(rows_times_dim=(self.rows * dim, MAX_WEIGHTS))
        inputs = (2 * rng.random((self.rows, dim), np.float32) - 1) / dim
        return inputs, np.zeros((len(self.words), dim), np.float32)

    def vectors(self, inputs: np.ndarray) -> WordVectors:
        return WordVectors(self.words, inputs)


class FastText(Word2Vec):
    """A word's input vector is the mean of its pieces: a row of its own, and its n-grams' rows."""

    def __init__(self, words: list[str], ngram_lengths: tuple[int, int]) -> None:
        self.words, self.lengths, size = words, ngram_lengths, len(words)
        self.buckets, ngrams, starts = ngram_rows(words, *ngram_lengths)
        self.rows = size + len(self.buckets)
        pieces = np.insert(size + ngrams, starts[:-1], np.arange(size))  # each word's own row first
        self.bags = pieces, starts + np.arange(size + 1)  # and where each word's pieces begin

    def vectors(self, inputs: np.ndarray) -> WordVectors:
        pieces, starts = self.bags
        means = [inputs[bag].mean(axis=0) for bag in np.split(pieces, starts[1:-1])]
        subwords = Subwords(self.buckets, inputs[len(self.words) :].copy(), *self.lengths)
        return WordVectors(self.words, means, subwords)
