"""Sharing an epoch among threads that update the same weights, without locks."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Protocol

import numpy as np

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_threads() -> int:
    """Every core, unless OMP_NUM_THREADS allows fewer, as a shared server may."""
    allowed = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(CORES, int(allowed) or CORES) if allowed.isdecimal() else CORES


class Trainer(Protocol):
    """An epoch is `items` words or pairs, of which a thread takes `job` at once."""

    items: int
    job: int

    def learn(self, start: int, stop: int, left: float, seed: int) -> tuple[float, int]:
        """Learn from some items, with the fraction `left` of the run still to come.

        Returns the sum of some losses, and how many there were.
        """

    def weights(self) -> np.ndarray:
        """The trained matrix, as it is now."""


def run_epoch(
    trainer: Trainer,
    epoch: int,
    epochs: int,
    threads: int,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> float:
    """Cut an epoch into jobs, shuffle them, and let threads take them as fast as they can.

    `report` is told the fraction of the epoch that is done. Returns the mean loss.
    """
    starts = np.arange(0, trainer.items, trainer.job)
    left = 1 - (epoch + (np.arange(len(starts)) + 0.5) / len(starts)) / epochs
    seeds = rng.integers(2**63, size=len(starts))
    jobs = deque(zip(rng.permutation(starts), left, seeds, strict=True))

    def work() -> list[tuple[float, int]]:
        results: list[tuple[float, int]] = []
        while True:
            try:
                start, left, seed = jobs.popleft()
            except IndexError:
                return results
            results.append(trainer.learn(start, start + trainer.job, left, seed))

    with ThreadPoolExecutor(threads, "word-vectors") as pool:
        try:
            workers = [pool.submit(work) for _ in range(min(threads, len(starts)))]
            while not wait(workers, timeout=0.1, return_when=FIRST_COMPLETED).done:
                report(1 - len(jobs) / len(starts))
        finally:
            jobs.clear()  # after an interrupt or a fault, no thread finds another job
    losses, counts = zip(*(result for worker in workers for result in worker.result()), strict=True)
    return float(sum(losses)) / max(sum(counts), 1)
