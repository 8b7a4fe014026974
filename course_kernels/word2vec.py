"""Skip-gram, CBOW and fastText on the CPU: plain SGD, with the gradients written by hand.

All three are built from one `step`, in which some vectors `v` each try to tell a word from its
noise words. They differ only in where `v` comes from. Threads call these functions on the same
matrices at once, without locks: now and then an update is lost, and SGD does not mind.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from course_kernels.compiler import compiled
from course_kernels.draws import Draws
from course_kernels.rows import add_scaled, as_rows, dot, load, prefetch, store

# A margin is a score, negated for a noise word. Its loss and the loss's slope are looked up.
LIMIT, PER_UNIT = 10, 128
_MARGINS = np.arange(-LIMIT * PER_UNIT, LIMIT * PER_UNIT + 1) / PER_UNIT
LOSS = np.logaddexp(0, -_MARGINS).astype(np.float32)  # -log sigmoid(margin)
SLOPE = (1 / (1 + np.exp(_MARGINS))).astype(np.float32)  # 1 - sigmoid(margin)
AHEAD = 2  # rows are asked for this many words before they are needed


class Scratch(NamedTuple):
    """Working space for one thread."""

    v: np.ndarray  # (most,) rows: the vectors being scored
    change: np.ndarray  # (most,) rows: what to add to each
    errors: np.ndarray  # (most, 1 + negatives)
    zero: np.ndarray  # one row of zeros


def scratch_for(rows: np.ndarray, draws: Draws) -> Scratch:
    most = int((draws.windows[:, 1] - draws.windows[:, 0]).max(initial=1))
    space = as_rows(np.zeros((2 * most + 1, rows.itemsize // 4)))
    errors = np.empty((most, draws.words.shape[1]), np.float32)
    return Scratch(space[:most], space[most:-1], errors, space[-1:])


@compiled
def step(
    scratch: Scratch, count: int, outputs: np.ndarray, words: np.ndarray, rate: float
) -> float:
    """Score `count` vectors against `words[0]` and its noise words, and return the summed loss.

    The words' output vectors are moved, and the move for each `v` is left in `change`.
    """
    v, change, errors, zero = scratch
    for j in range(len(words)):
        u = load(outputs, words[j])
        for i in range(count):
            errors[i, j] = dot(load(v, i), u)

    loss = np.float32(0)
    for j in range(len(words)):
        sign = np.float32(1 if j == 0 else -1)
        counts = np.float32(j == 0 or words[j] != words[0])  # a word is not its own noise
        for i in range(count):
            place = sign * errors[i, j] * np.float32(PER_UNIT) + np.float32(LIMIT * PER_UNIT + 0.5)
            place = place if place > 0 else np.float32(0)  # also takes care of NaN
            entry = np.uint32(min(place, np.float32(len(LOSS) - 1)))
            errors[i, j] = counts * sign * np.float32(rate) * SLOPE[entry]
            loss += counts * LOSS[entry]

    for i in range(count):
        total = load(zero, 0)
        for j in range(len(words)):
            total = add_scaled(total, errors[i, j], load(outputs, words[j]))
        store(change, i, total)
    for j in range(len(words)):
        u = load(outputs, words[j])
        for i in range(count):
            u = add_scaled(u, errors[i, j], load(v, i))
        store(outputs, words[j], u)
    return float(loss)


@compiled
def _look_ahead(inputs: np.ndarray, outputs: np.ndarray, words: np.ndarray, row: int) -> None:
    prefetch(inputs, words[min(row + AHEAD + 5, len(words) - 1), 0])
    for word in words[min(row + AHEAD, len(words) - 1)]:
        prefetch(outputs, word)


@register_jitable(forceinline=True, _nrt=False)
def _neighbour(words: np.ndarray, row: int, place: int) -> int:
    """The word at a place in the window round `row`, counting as if `row` itself were not there."""
    return words[place + (place >= row), 0]


@compiled
def skipgram(
    inputs: np.ndarray, outputs: np.ndarray, draws: Draws, scratch: Scratch, rate: float
) -> tuple[float, int]:
    """Each word of a window predicts its middle word. Returns the loss and how many predicted.

    They share the middle word's noise words, so each row fetched from memory is used many times.
    """
    words, windows = draws
    loss, predictions = 0.0, 0
    for row in range(len(words)):
        _look_ahead(inputs, outputs, words, row)
        first, count = windows[row, 0], windows[row, 1] - windows[row, 0] - 1
        for i in range(count):
            store(scratch.v, i, load(inputs, _neighbour(words, row, first + i)))
        loss += step(scratch, count, outputs, words[row], rate)
        for i in range(count):
            word = _neighbour(words, row, first + i)
            store(inputs, word, add_scaled(load(inputs, word), 1, load(scratch.change, i)))
        predictions += count
    return loss, predictions


@compiled
def cbow(
    inputs: np.ndarray, outputs: np.ndarray, draws: Draws, scratch: Scratch, rate: float
) -> tuple[float, int]:
    """The mean of a window predicts its middle word.

    As in word2vec, each member of a mean takes the mean's whole step and not just its share.
    """
    words, windows = draws
    loss, predictions = 0.0, 0
    for row in range(len(words)):
        _look_ahead(inputs, outputs, words, row)
        first, count = windows[row, 0], windows[row, 1] - windows[row, 0] - 1
        if count == 0:
            continue
        mean = load(scratch.zero, 0)
        for i in range(count):
            word = _neighbour(words, row, first + i)
            mean = add_scaled(mean, 1 / count, load(inputs, word))
        store(scratch.v, 0, mean)
        loss += step(scratch, 1, outputs, words[row], rate)
        change = load(scratch.change, 0)
        for i in range(count):
            word = _neighbour(words, row, first + i)
            store(inputs, word, add_scaled(load(inputs, word), 1, change))
        predictions += 1
    return loss, predictions


@compiled
def fasttext(
    inputs: np.ndarray,
    outputs: np.ndarray,
    draws: Draws,
    scratch: Scratch,
    rate: float,
    pieces: np.ndarray,
    starts: np.ndarray,
) -> tuple[float, int]:
    """The mean of a word's pieces predicts each word of its window.

    Word `w` is made of the input rows `pieces[starts[w] : starts[w + 1]]`.
    """
    words, windows = draws
    loss, predictions = 0.0, 0
    for row in range(len(words)):
        _look_ahead(inputs, outputs, words, min(row + 5, len(words) - 1))
        coming = words[min(row + 1, len(words) - 1), 0]
        for piece in pieces[starts[coming] : starts[coming + 1]]:
            prefetch(inputs, piece)
        bag = pieces[starts[words[row, 0]] : starts[words[row, 0] + 1]]
        mean = change = load(scratch.zero, 0)
        for piece in bag:
            mean = add_scaled(mean, 1 / len(bag), load(inputs, piece))
        store(scratch.v, 0, mean)
        for near in range(windows[row, 0], windows[row, 1]):
            if near != row:
                loss += step(scratch, 1, outputs, words[near], rate)
                change = add_scaled(change, 1, load(scratch.change, 0))
                predictions += 1
        for piece in bag:
            store(inputs, piece, add_scaled(load(inputs, piece), 1, change))
    return loss, predictions
