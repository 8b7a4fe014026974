"""Interrupts, failed saves, further training and oversized input leave what was there intact."""

import _thread
import errno
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from course_kernels.word2vec_trainers import Word2VecTrainer
from helpers import (
    Interrupted,
    LanguageModel,
    WordVectors,
    train_language_model,
    train_word_vectors,
)
from helpers.history import Diverged
from helpers.sequence.task import Task

LINES = ["The quick brown fox jumps over the lazy dog."] * 60
SMALL = {"hidden": 32, "epochs": 3, "batch_size": 4, "num_steps": 12, "progress": False}
linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is capped with Linux's limits")


@pytest.fixture
def model():
    return train_language_model(LINES, "gru", letters_only=False, **SMALL)


def control_c_after(epochs):
    def on_epoch(history):
        if len(history.loss) == epochs:
            raise KeyboardInterrupt

    return on_epoch


def test_an_interrupt_stops_the_caller_and_holds_the_model(tmp_path):
    with pytest.raises(KeyboardInterrupt, match="Interrupted.latest.model") as stop:
        train_language_model(LINES, **SMALL | {"epochs": 50}, on_epoch=control_c_after(5))
    model = stop.value.model
    assert model is Interrupted.latest.model and len(model.history.loss) == 5
    assert model.bits_per_character(LINES[0]) < 1
    with pytest.raises(Interrupted):
        model.train_more(LINES, 50, on_epoch=control_c_after(7), progress=False)
    model.save(tmp_path / "model.pt")
    assert len(LanguageModel.load(tmp_path / "model.pt").history.loss) == 7


@pytest.mark.parametrize("kind", ["skipgram", "fasttext"])
def test_an_interrupt_holds_the_word_vectors(kind, monkeypatch):
    learn, calls = Word2VecTrainer.learn, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 100:
            _thread.interrupt_main()
        return learn(*arguments)

    monkeypatch.setattr(Word2VecTrainer, "learn", interrupted)
    lines = ["cat dog cow " * 3, "red blue pink " * 3] * 200
    with pytest.raises(Interrupted) as stop:
        train_word_vectors(lines, kind, epochs=10**5, device="cpu", progress=False)
    vectors = stop.value.model
    assert set(dict(vectors.most_similar("cat", 2))) == {"dog", "cow"}
    assert 90 < len(vectors.history.loss) < 10**5


def test_ids_of_another_vocabulary_are_refused(model, tmp_path):
    model.save(tmp_path / "model.pt")
    network = LanguageModel.load(tmp_path / "model.pt").network
    task = Task.from_source(LINES, torch.device("cpu"))
    for use in (lambda: task.train(network, 1, 0.01, 4, 12), lambda: task.score(network)):
        with pytest.raises(ValueError, match="another vocabulary.*train_more"):
            use()


def test_further_training_keeps_the_cleaning_and_names_what_is_new(model):
    before = model.bits_per_character(LINES[0])
    with pytest.warns(UserWarning, match="'Ω'"):
        model.train_more([*LINES, "Ω", *LINES], progress=False)
    assert model.bits_per_character(LINES[0]) < before
    with pytest.warns(UserWarning, match="'ñ'"):
        model.generate("The ñ", 1)


def test_further_training_that_diverges_leaves_the_model_as_it_was(model):
    before = model.bits_per_character(LINES[0]), model.history
    with pytest.raises(Diverged):
        model.train_more(LINES, 3, learning_rate=1e30, progress=False)
    assert (model.bits_per_character(LINES[0]), model.history) == before


def test_validation_text_of_ones_own_is_scored_and_never_learned():
    model = train_language_model([*LINES, "é"], validation=["the ñ fox"], **SMALL)
    assert "é" in model.vocab and "ñ" not in model.vocab
    bits = model.history.held_out[-1] / math.log(2)
    assert bits == pytest.approx(model.bits_per_character("the ñ fox"))


def test_a_network_that_would_load_as_another_is_not_saved(tmp_path):
    model = train_language_model(LINES, **SMALL)
    model.network.body.stack = torch.nn.RNN(32, 32, batch_first=True, nonlinearity="relu")
    with pytest.raises(ValueError, match="state_dict"):
        model.save(tmp_path / "model.pt")


@pytest.fixture(params=["model", "vectors"])
def save(request, model):
    return (model if request.param == "model" else WordVectors("ab", np.ones((2, 9000)))).save


def test_a_read_only_file_is_not_replaced(save, tmp_path):
    path = tmp_path / "mine"
    path.write_bytes(b"old"), path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only.*mine"):
        save(path)
    assert path.read_bytes() == b"old"


def test_a_read_only_folder_is_reported_under_the_users_name(save, tmp_path, monkeypatch):
    def refuse(path, *_):  # the root user, as in CI, may write anywhere
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(PermissionError, match="Permission denied: '.*mine'"):
        save(tmp_path / "mine")


@linux
def test_a_write_that_runs_out_of_room_names_the_file_and_the_cause(save, tmp_path):
    import resource

    (tmp_path / "mine").write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large: '.*mine'"):
            save(tmp_path / "mine")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


CAPPED = """
import re, resource, pytest
from pathlib import Path
from helpers import train_language_model, train_word_vectors
def size(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
def train(cell, hidden):
    return train_language_model(["ab cd " * 900], cell, hidden, 1, progress=False)
gru, transformer = train("gru", 128), train("transformer", 256)
train_word_vectors(["ab cd " * 900], progress=False)
resource.setrlimit(resource.RLIMIT_DATA, [size("VmData") + 400 * 2**20] * 2)
"""


def run_with_400_mb_to_spare(code, folder):
    env = os.environ | {"COURSE_DEVICE": "cpu"}
    subprocess.run([sys.executable, "-c", CAPPED + code], cwd=folder, env=env, check=True)


@linux
@pytest.mark.slow
def test_memory_is_flat_in_a_scored_text_and_a_prompt(tmp_path):
    code = """
assert gru.bits_per_character("ab cd " * 850_000) < 2
assert len(transformer.generate("ab cd " * 5000, 1)) == 30_001
"""
    run_with_400_mb_to_spare(code, tmp_path)


@linux
@pytest.mark.slow
def test_what_is_too_large_is_refused_at_once_with_the_limit(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(5 * 10**9)  # sparse: it takes no room
    code = """
for train, source, settings in [
    (train_language_model, "huge.txt", {}),
    (train_language_model, "alice", {"hidden": 10**6}),
    (train_language_model, "alice", {"hidden": 8000, "cell": "lstm"}),
    (train_language_model, "persuasion", {"cell": "transformer", "num_steps": 4000}),
    (train_word_vectors, "huge.txt", {}),
    (train_word_vectors, "alice", {"dim": 10**6}),
]:
    with pytest.raises(ValueError, match=r"limit of [\\d,]+"):
        train(source, **settings)
"""
    run_with_400_mb_to_spare(code, tmp_path)
