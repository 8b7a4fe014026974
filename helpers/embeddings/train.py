"""From a text to word vectors in one call."""

import os
from typing import TYPE_CHECKING

import numpy as np

from course_kernels.hogwild import CORES, run_epoch
from course_kernels.word2vec_trainers import has_nvidia_driver, on_gpu
from helpers.datasets import Source
from helpers.embeddings.corpus import read_corpus
from helpers.embeddings.glove import GloVe
from helpers.embeddings.vectors import WordVectors
from helpers.embeddings.word2vec import FastText, Word2Vec, corpus_sampler, learning_rate_scale
from helpers.history import Monitor, require_positive

if TYPE_CHECKING:
    import torch

# GloVe's is AdaGrad's. The others are for plain SGD, and fall in a straight line to zero.
LEARNING_RATES = {"skipgram": 0.05, "cbow": 0.1, "fasttext": 0.05, "glove": 0.3}
MODELS = list(LEARNING_RATES)


def train_word_vectors(
    source: Source,
    model: str = "skipgram",
    dim: int = 100,
    window: int = 5,
    negatives: int = 5,
    min_count: int = 5,
    sample: float = 1e-4,
    epochs: int = 5,
    threads: int | None = None,
    device: "str | torch.device | None" = None,
    seed: int = 0,
    *,
    progress: bool = True,
) -> WordVectors:
    """Train word vectors on a named corpus or a text file, in which a line is a sentence.

    `model` is "skipgram", "cbow", "fasttext" or "glove"; GloVe uses neither `negatives` nor
    `sample`. `sample=0` keeps every word, and a tiny corpus is thinned less than `sample` asks.
    Every core is used unless `threads` says otherwise; with one thread on the CPU, a seed always
    gives the same vectors. Only skip-gram has a GPU kernel; whatever cannot run on `device` runs
    on the CPU, with a warning. The result's `history` has each epoch's loss and speed.
    """
    if model not in MODELS:
        raise ValueError(f"model is one of {', '.join(map(repr, MODELS))}, not {model!r}")
    threads = CORES if threads is None else threads
    sizes = {"dim": dim, "window": window, "negatives": negatives, "epochs": epochs}
    for name, value in (sizes | {"threads": threads}).items():
        if not isinstance(value, int | np.integer):
            raise TypeError(f"{name} must be a whole number, not {value!r}")
        require_positive(**{name: value})
    if window > 1000:
        raise ValueError(f"window can be 1,000 at most, not {window}")
    if seed < 0:
        raise ValueError(f"seed must be 0 or more, not {seed}")
    if not 0 <= sample <= 1:
        raise ValueError(f"sample is a fraction such as 1e-4, or 0 for none, not {sample!r}")
    gpu = choose_gpu(device)

    corpus, rng = read_corpus(source, min_count), np.random.default_rng(seed)
    if np.diff(corpus.starts).max() < 2 or len(corpus.vocab) < 2:
        raise ValueError(
            f"{source} gives nothing to learn from: that takes two words that occur {min_count} "
            "times or more, and lines of several words. Use more text or lower min_count"
        )
    words, rate = corpus.vocab.tokens, LEARNING_RATES[model]
    learner: Word2Vec | FastText | GloVe
    if model == "glove":
        learner = GloVe(corpus, dim, window, rate, rng)
    else:
        sampler = corpus_sampler(corpus, window, negatives, sample)
        rate *= learning_rate_scale(sampler)
        if model == "fasttext":
            learner = FastText(words, sampler, dim, rate, rng)
        else:
            learner = Word2Vec(model, words, sampler, dim, rate, rng)
    if gpu:
        learner.trainer = on_gpu(learner.trainer, corpus.vocab.counts, gpu, asked=bool(device))

    learner.trainer.learn(0, 0, 0.0, 0)  # compile here, off the clock and where Ctrl-C is heard
    with Monitor(epochs, progress) as monitor:
        for epoch in range(epochs):
            monitor.start_epoch()
            loss = run_epoch(learner.trainer, epoch, epochs, threads, rng, monitor.advance)
            monitor.end_epoch(loss, learner.trainer.items)
    vectors = learner.vectors()
    vectors.history = monitor.history
    return vectors


def choose_gpu(device: "str | torch.device | None") -> "torch.device | None":
    """The GPU to train on, if any. Importing torch takes seconds, so only when there may be one."""
    name = device or os.environ.get("COURSE_DEVICE")
    if str(name) == "cpu" or not (name or has_nvidia_driver()):
        return None
    from helpers.devices import choose_device

    chosen = choose_device(device)
    return None if chosen.type == "cpu" else chosen
