"""Hashing the character n-grams of a whole vocabulary at once, with array operations."""

from collections.abc import Sequence

import numpy as np

BUCKETS = 2_000_000


def ngram_buckets(
    words: Sequence[str], shortest: int = 3, longest: int = 6
) -> tuple[np.ndarray, np.ndarray]:
    """Hash the n-grams of each "<word>" with FNV-1a, by position and then by length.

    Returns (buckets, starts): word i's n-grams fall in `buckets[starts[i]:starts[i + 1]]`.
    """
    lengths = np.array([len(word) + 2 for word in words], int)
    codes = np.frombuffer("".join(f"<{word}>" for word in words).encode("utf-32-le"), np.uint32)
    room = np.repeat(lengths.cumsum(), lengths) - np.arange(len(codes))  # characters left in a word
    hashes = np.empty((len(codes), longest), np.uint32)  # [i, n - 1]: the n characters from i on
    running = np.full(len(codes), 2166136261, np.uint32)
    for n in range(longest):
        hashes[:, n] = running = (running ^ np.roll(codes, -n)) * np.uint32(16777619)
    fits = np.arange(shortest, longest + 1) <= room[:, None]
    before = np.r_[0, fits.sum(axis=1).cumsum()]  # n-grams that begin before each character
    return hashes[:, shortest - 1 :][fits] % BUCKETS, before[np.r_[0, lengths.cumsum()]]
