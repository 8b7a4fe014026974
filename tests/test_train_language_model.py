"""From text to a trained network, for every cell."""

import math

import pytest
import torch

from course_kernels import disabled
from helpers import LanguageModel, train_language_model
from helpers.datasets import read_text
from helpers.sequence.network import CELLS, build_network
from helpers.sequence.ngrams import KneserNey
from helpers.text import clean, split

TEXT = "xab yac " * 200  # the letter after "a" depends on the one before it
SMALL = {"hidden": 32, "epochs": 3, "batch_size": 4, "num_steps": 16, "progress": False}


@pytest.mark.parametrize("cell", CELLS)
def test_every_cell_learns_to_look_back_and_survives_saving(cell, tmp_path):
    model = train_language_model([TEXT], cell, layers=2, dropout=0.1, **SMALL)
    assert model.history.held_out[-1] / math.log(2) < 0.1  # with no memory the best is 0.5
    model.save(tmp_path / "model")
    loaded = LanguageModel.load(tmp_path / "model")
    assert loaded.generate("xab ya", 9, temperature=0) == "xab yac xab yac"
    assert loaded.bits_per_character(TEXT) == model.bits_per_character(TEXT)
    assert (loaded.settings["layers"], loaded.settings["dropout"]) == (2, 0.1)


@pytest.mark.parametrize("cell", CELLS)
def test_dropout_acts_in_training_only(cell):
    network, ids = build_network(5, cell, 32, dropout=0.5), torch.randint(5, (2, 4))
    for training in (True, False):
        first, second = (network.train(training)(ids, network.initial_state(2))[0] for _ in "12")
        assert torch.equal(first, second) != training


def test_the_seed_decides_the_run_and_the_callers_random_state_is_kept():
    before = torch.get_rng_state()
    runs = [
        train_language_model([TEXT], "gru", device="cpu", seed=s, validation=0, **SMALL)
        for s in (1, 1, 2)
    ]
    assert runs[0].history.step_loss == runs[1].history.step_loss != runs[2].history.step_loss
    assert torch.equal(before, torch.get_rng_state()) and runs[0].history.held_out == []


def test_the_last_tenth_of_a_file_is_never_learned(tmp_path):
    path, seen = tmp_path / "text.txt", []
    path.write_text("ab" * 450 + "z" * 100)
    model = train_language_model(path, on_epoch=lambda history: seen.append(1), **SMALL)
    assert "z" not in model.vocab and len(seen) == 3
    scored = model.history.held_out[-1] / math.log(2)
    assert scored == pytest.approx(model.bits_per_character("z" * 100))


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"cell": "LSTM2"}, "cell must be one of"),
        ({"hidden": 0}, "hidden"),
        ({"layers": 0}, "layers"),
        ({"dropout": 1.0}, "dropout"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"source": ["far too short to learn anything from"]}, "shorter than one batch"),
        ({"source": ["1234"]}, "no letters"),
        ({"validation": 1.5}, "fraction"),
    ],
)
def test_bad_settings_are_refused_by_name(change, cause):
    with pytest.raises(ValueError, match=cause):
        train_language_model(**{"source": [TEXT], **SMALL, **change})


@pytest.mark.slow
@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
def test_the_tuned_path_scores_as_float32_torch_nn_does(cell):
    text = clean(read_text("persuasion"))[:110_000]
    texts = split(text)

    def bits():
        model = train_language_model([text], cell, 128, 1, 32, 16, "cpu", progress=False)
        return model.history.held_out[-1] / math.log(2)

    ours = bits()
    with disabled():
        assert ours == pytest.approx(bits(), abs=0.02)
    no_memory = KneserNey(texts[0], order=2).bits_per_character(texts[1])
    assert ours < no_memory - 0.3
