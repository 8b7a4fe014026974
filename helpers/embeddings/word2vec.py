"""Skip-gram, CBOW and fastText for the compiled kernels: their examples, weights and vectors."""

import numpy as np
from numpy.random import Generator

from course_kernels.draws import Sampler
from course_kernels.hogwild import Trainer
from course_kernels.word2vec_trainers import Word2VecTrainer
from helpers.embeddings.corpus import Corpus
from helpers.embeddings.sampling import keep_probability, noise_probability
from helpers.embeddings.subwords import Subwords, ngram_rows
from helpers.embeddings.vectors import WordVectors

FEWEST_KEPT = 50_000  # words an epoch


def corpus_sampler(corpus: Corpus, window: int, negatives: int, sample: float) -> Sampler:
    """A compiled source of the examples that sampling.py draws with arrays."""
    counts = np.array(corpus.vocab.counts)
    while counts @ keep_probability(counts, sample) < min(FEWEST_KEPT, counts.sum() / 2):
        sample *= 1.25  # in a tiny corpus every word is frequent, and next to nothing would be left
    keep, noise = keep_probability(counts, sample), noise_probability(counts)
    return Sampler(corpus.ids, corpus.starts, keep, noise, window, negatives)


def learning_rate_scale(sampler: Sampler) -> float:
    """A factor for the learning rate: 1 at the default settings, less where a step would overshoot.

    One step sums over a whole window and its noise words. That sum is larger when they are many,
    and much larger when the vocabulary is so small that the noise words repeat.
    """
    pairs = sampler.window * (1 + sampler.negatives)
    pairs_on_one_row = sampler.window * (1 + sampler.negatives * sampler.noise.max())
    return min(1.0, (30 / pairs) ** 0.5, 15 / float(pairs_on_one_row))


def initial_weights(rows: int, words: int, dim: int, rng: Generator) -> tuple[np.ndarray, ...]:
    """Small random input vectors, (rows, dim), and output vectors of zeros, (words, dim)."""
    return (2 * rng.random((rows, dim), np.float32) - 1) / dim, np.zeros((words, dim), np.float32)


class Word2Vec:
    """Skip-gram or CBOW. Each word has an input vector, which we keep, and an output vector."""

    def __init__(
        self, model: str, words: list[str], sampler: Sampler, dim: int, rate: float, rng: Generator
    ) -> None:
        self.words = words
        inputs, outputs = initial_weights(len(words), len(words), dim, rng)
        self.trainer: Trainer = Word2VecTrainer(model, sampler, inputs, outputs, rate)

    def vectors(self) -> WordVectors:
        return WordVectors(self.words, self.trainer.weights())


class FastText:
    """A word's input vector is the mean of its pieces: a row of its own, and its n-grams' rows."""

    def __init__(
        self, words: list[str], sampler: Sampler, dim: int, rate: float, rng: Generator
    ) -> None:
        self.words, size = words, len(words)
        self.buckets, ngrams, starts = ngram_rows(words)
        self.pieces = np.insert(size + ngrams, starts[:-1], np.arange(size))  # its own row first
        self.starts = starts + np.arange(size + 1)  # where each word's pieces begin
        inputs, outputs = initial_weights(size + len(self.buckets), size, dim, rng)
        bags = self.pieces, self.starts
        self.trainer = Word2VecTrainer("fasttext", sampler, inputs, outputs, rate, bags)

    def vectors(self) -> WordVectors:
        matrix = self.trainer.weights()
        means = [matrix[bag].mean(axis=0) for bag in np.split(self.pieces, self.starts[1:-1])]
        subwords = Subwords(self.buckets, matrix[len(self.words) :].copy())
        return WordVectors(self.words, means, subwords)
