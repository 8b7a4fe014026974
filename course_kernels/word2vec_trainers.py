"""How a stretch of corpus reaches word2vec's kernels, on the CPU or on a GPU."""

import ctypes
import logging
import warnings
from typing import Any

import numpy as np

from course_kernels import word2vec
from course_kernels.draws import Sampler
from course_kernels.rows import as_matrix, as_rows


class Word2VecTrainer:
    """Runs the kernel that `model` names. fastText's `bags` are its `pieces` and `starts`."""

    job = 10_000  # words of the corpus given to a thread at a time

    def __init__(
        self,
        model: str,
        sampler: Sampler,
        inputs: np.ndarray,
        outputs: np.ndarray,
        rate: float,
        bags: tuple[np.ndarray, ...] = (),
    ) -> None:
        self.update, self.bags = getattr(word2vec, model), bags
        self.sampler, self.items, self.rate = sampler, len(sampler.ids), rate
        self.inputs, self.outputs, self.dim = as_rows(inputs), as_rows(outputs), inputs.shape[1]

    def learn(self, start: int, stop: int, left: float, seed: int) -> tuple[float, int]:
        draws = self.sampler.draw(start, stop, seed)
        scratch = word2vec.scratch_for(self.inputs, draws)
        loss, predictions = self.update(
            self.inputs, self.outputs, draws, scratch, self.rate * left, *self.bags
        )
        if not np.isfinite(self.outputs["numbers"][0]).all():  # a looked-up loss would hide it
            loss = np.nan
        return loss, predictions * draws.words.shape[1]

    def weights(self) -> np.ndarray:
        return as_matrix(self.inputs, self.dim)


def rate_scale(sampler: Sampler) -> float:
    """A factor for the learning rate: 1 at the default settings, less where a step would overshoot.

    One step sums over a whole window and its noise words. That sum is larger when they are many,
    and much larger when the vocabulary is so small that the noise words repeat.
    """
    pairs = sampler.window * (1 + sampler.negatives)
    pairs_on_one_row = sampler.window * (1 + sampler.negatives * sampler.noise.max())
    return min(1.0, (30 / pairs) ** 0.5, 15 / float(pairs_on_one_row))


def has_nvidia_driver() -> bool:
    """Could Triton run here? This takes no time, where importing torch to ask takes seconds."""
    try:
        ctypes.CDLL("libcuda.so.1")  # Triton is for Linux only
    except OSError:
        return False
    return True


def on_gpu(trainer: Any, counts: list[int], gpu: Any, asked: bool) -> Any:
    """A trainer that does the same work on a GPU, or else this one: with a warning, if `asked`."""
    try:
        if getattr(trainer, "update", None) is not word2vec.skipgram or gpu.type != "cuda":
            raise NotImplementedError("the only GPU kernel is skip-gram's, for CUDA")
        from course_kernels.word2vec_gpu import GPUSkipGramTrainer

        return GPUSkipGramTrainer(trainer, np.array(counts), gpu)
    except Exception as error:  # Triton needs a recent GPU and a C compiler, and fails in many ways
        message = f"Training on the CPU instead of {gpu}: {error}"
        if asked:
            warnings.warn(message, stacklevel=3)
        else:
            logging.getLogger(__name__).info(message)
        return trainer
