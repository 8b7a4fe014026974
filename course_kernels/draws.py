"""Everything random about word2vec, drawn for one stretch of a corpus by a compiled loop."""

from typing import NamedTuple

import numpy as np

from course_kernels.compiler import compiled


class Draws(NamedTuple):
    """One row for each word that survived subsampling, in the order of the text."""

    words: np.ndarray  # (kept, 1 + negatives) int32: the word itself, then its noise words
    windows: np.ndarray  # (kept, 2) int32: its window is rows first <= row < last, bar its own


class Sampler:
    """Subsamples, and draws windows and noise words.

    Sentence i is `ids[starts[i]:starts[i + 1]]`. For each word of the vocabulary, `keep` is the
    chance that subsampling keeps it and `noise` the chance that it is drawn as noise.
    """

    def __init__(
        self,
        ids: np.ndarray,
        starts: np.ndarray,
        keep: np.ndarray,
        noise: np.ndarray,
        window: int,
        negatives: int,
    ) -> None:
        self.ids, self.starts = ids, starts
        self.keep, self.noise = keep.astype(np.float32), noise
        self.window, self.negatives = window, negatives
        self.share, self.choices = alias_table(noise)

    def draw(self, start: int, stop: int, seed: int) -> Draws:
        """Draw for `ids[start:stop]`. Windows never reach outside their sentence."""
        ids, starts = self.ids[start:stop], self.starts
        inside = slice(*starts.searchsorted((start + 1, start + len(ids))))
        ends = np.append(starts[inside] - start, len(ids))
        words = np.empty((len(ids), 1 + self.negatives), np.int32)
        windows = np.empty((len(ids), 2), np.int32)
        tables = self.keep, self.share, self.choices
        kept = _draw(ids, ends, *tables, self.window, np.uint64(seed), words, windows)
        return Draws(words[:kept], windows[:kept])


def alias_table(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walker's way to draw in constant time. Returns `share` and `choices`.

    Pick any `i`, then take `choices[i, 0]` with probability `share[i]`, else `choices[i, 1]`.
    """
    share, alias = (probability * len(probability)).tolist(), list(range(len(probability)))
    poor = [word for word in alias if share[word] < 1]
    rich = [word for word in alias if share[word] >= 1]
    while poor and rich:
        word = poor.pop()
        alias[word] = rich[-1]
        share[rich[-1]] -= 1 - share[word]
        if share[rich[-1]] < 1:
            poor.append(rich.pop())
    return np.array(share, np.float32), np.c_[: len(alias), alias].astype(np.int32)


@compiled
def _random(state: np.uint64) -> tuple[np.uint64, np.int64, np.float32]:
    """SplitMix64. Returns the next state, an integer below 2**32 and a fraction below 1."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    fraction = np.float32(np.int32(bits & np.uint64(2**24 - 1))) * np.float32(2.0**-24)
    return state, np.int64(bits >> np.uint64(32)), fraction


@compiled
def _draw(
    ids: np.ndarray,
    ends: np.ndarray,
    keep: np.ndarray,
    share: np.ndarray,
    choices: np.ndarray,
    window: int,
    state: np.uint64,
    words: np.ndarray,
    windows: np.ndarray,
) -> int:
    start, kept = 0, 0
    for end in ends:
        first = kept
        for position in range(start, end):
            state, _, fraction = _random(state)
            words[kept, 0] = ids[position]  # always written, since a branch here is a coin toss
            kept += int(fraction < keep[ids[position]])
        for row in range(first, kept):
            state, integer, _ = _random(state)
            reach = 1 + (integer * window >> 32)  # from 1 to window
            windows[row, 0], windows[row, 1] = max(first, row - reach), min(kept, row + reach + 1)
        start = end
    for row in range(kept):
        for column in range(1, words.shape[1]):
            state, integer, fraction = _random(state)
            i = integer * len(share) >> 32
            words[row, column] = choices[i, int(fraction >= share[i])]
    return kept
