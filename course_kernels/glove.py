"""GloVe's two loops: counting co-occurrences, and AdaGrad over the pairs that occur."""

from collections.abc import Callable, Sequence

import numpy as np

from course_kernels.compiler import compiled
from course_kernels.rows import add_scaled, as_matrix, as_rows, dot, load, prefetch, store

PAIR = np.dtype([("row", np.int32), ("column", np.int32), ("count", np.float32)])
AHEAD = 8  # rows are asked for this many pairs before they are needed


def count_pairs(
    ids: np.ndarray, starts: np.ndarray, size: int, weights: np.ndarray
) -> list[np.ndarray]:
    """Rows, columns and counts for `size` words. A word d places away counts `weights[d - 1]`."""
    opens = np.zeros(len(ids) + 1, bool)  # does a sentence begin here?
    opens[starts] = True
    latest, previous = np.full(size, -1, np.int32), np.empty(len(ids), np.int32)
    _link(ids, latest, previous)

    found, batch, totals, word = bytearray(), np.empty(size + 2**16, PAIR), np.zeros(size), 0
    while word < size:
        word, pairs = _count(ids, opens, latest, previous, weights, word, totals, batch)
        found += batch[:pairs].tobytes()
    table = np.frombuffer(found, PAIR)
    return [table[name].copy() for name in ("row", "column", "count")]


@compiled
def _link(ids: np.ndarray, latest: np.ndarray, previous: np.ndarray) -> None:
    """Chain each word's occurrences together, from its latest back to its first."""
    for position, word in enumerate(ids):
        previous[position] = latest[word]
        latest[word] = position


@compiled
def _count(
    ids: np.ndarray,
    opens: np.ndarray,
    latest: np.ndarray,
    previous: np.ndarray,
    weights: np.ndarray,
    word: int,
    totals: np.ndarray,
    batch: np.ndarray,
) -> tuple[int, int]:
    """Fill `batch` with whole rows from `word` on. Returns the next word and how many pairs."""
    pairs = 0
    while word < len(totals) and pairs + len(totals) <= len(batch):
        first, position = pairs, latest[word]
        while position >= 0:
            for side in (-1, 1):
                near = position
                for weight in weights:
                    if opens[max(near, near + side)]:
                        break
                    near += side
                    if totals[ids[near]] == 0:
                        batch[pairs].row, batch[pairs].column = word, ids[near]
                        pairs += 1
                    totals[ids[near]] += weight
            position = previous[position]
        for pair in batch[first:pairs]:
            pair.count, totals[pair.column] = totals[pair.column], 0
        word += 1
    return word, pairs


class GloVeTrainer:
    """Runs AdaGrad over `pairs` (rows, columns, counts). `matrix` is every v, then every u."""

    job = 2**15

    def __init__(
        self, pairs: Sequence[np.ndarray], matrix: np.ndarray, weight: Callable, rate: float
    ) -> None:
        self.pairs, self.items, self.weight, self.rate = pairs, len(pairs[0]), weight, rate
        self.rows, self.dim = as_rows(matrix), matrix.shape[1]
        self.biases = np.zeros(len(matrix), np.float32)
        self.squares = np.ones((len(matrix), 2), np.float32)

    def learn(self, start: int, stop: int, left: float, seed: int) -> tuple[float, int]:
        rows, columns, counts = (column[start:stop] for column in self.pairs)
        pairs = rows, columns + len(self.rows) // 2, np.log(counts), self.weight(counts)
        loss = adagrad_steps(self.rows, self.biases, self.squares, *pairs, self.dim, self.rate)
        return loss, len(rows)

    def weights(self) -> np.ndarray:
        return as_matrix(self.rows, self.dim)


@compiled
def adagrad_steps(
    rows: np.ndarray,
    biases: np.ndarray,
    squares: np.ndarray,
    words: np.ndarray,
    contexts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    dim: int,
    rate: float,
) -> float:
    """Take one step for each pair, and return the summed loss.

    AdaGrad's sum of squared gradients is kept for each vector and each bias, in `squares`.
    Keeping it for every number of a vector would double the memory to be fetched.
    """
    loss = 0.0
    for pair in range(len(words)):
        prefetch(rows, words[min(pair + AHEAD, len(words) - 1)])
        prefetch(rows, contexts[min(pair + AHEAD, len(words) - 1)])
        i, j = words[pair], contexts[pair]
        v, u = load(rows, i), load(rows, j)
        error = dot(v, u) + biases[i] + biases[j] - targets[pair]
        slope = weights[pair] * error  # of half the loss
        loss += slope * error
        for row, own, other in ((i, v, u), (j, u, v)):
            squares[row, 0] += slope * slope * dot(other, other) / np.float32(dim)
            squares[row, 1] += slope * slope
            store(rows, row, add_scaled(own, -rate * slope / np.sqrt(squares[row, 0]), other))
            biases[row] -= rate * slope / np.sqrt(squares[row, 1])
    return loss
