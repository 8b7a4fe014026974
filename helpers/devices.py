"""Where tensors live, and how a run is made repeatable."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, else `COURSE_DEVICE`, else CUDA if there is one, else the CPU.

    An Apple GPU ("mps") is used only on request: for small models it can be the slower choice.
    """
    present = {
        "cpu": True,
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
    }
    default = os.environ.get("COURSE_DEVICE") or ("cuda" if present["cuda"] else "cpu")
    name = str(device or default).strip().lower()
    if not present.get(name.partition(":")[0]):
        choices = " or ".join(repr(kind) for kind, found in present.items() if found)
        raise ValueError(
            f"There is no device {name!r} here; set device or COURSE_DEVICE to {choices}"
        )
    chosen = torch.device(name)
    if chosen.type == "cuda" and chosen.index and chosen.index >= torch.cuda.device_count():
        raise ValueError(f"There is no device {name!r} here; the GPUs are numbered from 0")
    return chosen


def seed_everything(seed: int) -> None:
    """Seed Python, NumPy and torch, as a lesson does once at its start."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch for one block, and give the caller's random state back afterwards."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0  # counted even if unusable
    with torch.random.fork_rng(devices=range(gpus)):
        torch.manual_seed(seed)
        yield
