"""The adapter round the real d2l: what it mends, and that the rest is d2l's own."""

import hashlib
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import matplotlib
import pytest
import torch
from torch import nn

from helpers import d2l
from helpers.datasets import DownloadError, time_machine_path

matplotlib.use("Agg")
CPU = torch.device("cpu")
FRENCH = "Go.\tVa !\nHi.\tSalut !\nRun!\tCours !\n" * 30


def test_it_is_the_real_module_so_a_readers_own_patch_takes_effect(monkeypatch):
    assert d2l is sys.modules["d2l.torch"] and d2l.train_ch8.__module__ == "d2l.torch"
    monkeypatch.setattr(d2l, "read_time_machine", lambda: ["abb"])
    assert d2l.load_corpus_time_machine()[0] == [2, 1, 1]


@pytest.mark.slow
def test_a_broken_torchvision_matters_only_to_code_that_uses_it(tmp_path):
    (tmp_path / "torchvision.py").write_text("raise RuntimeError('no torchvision::nms')")
    code = (
        "import sys; from helpers.d2l import Vocab, transforms;"
        "print(len(Vocab(['a'])), 'torchvision' in sys.modules); transforms.ToTensor"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.split() == ["2", "False"] and "no torchvision::nms" in run.stderr


@pytest.mark.time_machine
def test_the_time_machine_has_the_reference_ids():
    corpus, vocab = d2l.load_corpus_time_machine()
    assert (len(corpus), len(vocab)) == (170_580, 28)
    assert vocab[list("time traveller")] == [3, 5, 13, 2, 1, 3, 10, 4, 22, 2, 12, 12, 2, 10]
    assert Path(d2l.download("time_machine")) == time_machine_path()


@pytest.mark.time_machine
@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")
def test_chapter_8_trains_draws_and_writes(capsys):
    loader, vocab = d2l.load_data_time_machine(8, 10, max_tokens=500)
    d2l.train_ch8(d2l.RNNModel(nn.RNN(28, 16), 28), loader, vocab, 1, 20, CPU)
    assert "\ntime traveller" in capsys.readouterr().out
    assert list(d2l.plt.gca().lines[0].get_xdata()) == [10, 20]
    d2l.plt.close("all")


@pytest.mark.slow
def test_the_penn_treebank_needs_no_download_and_no_workers(tmp_path, monkeypatch):
    monkeypatch.setenv("COURSE_DATA", str(tmp_path))
    loader, vocab = d2l.load_data_ptb(512, 1, 1)
    assert (len(d2l.read_ptb()), len(vocab), loader.num_workers) == (42_069, 6719, 0)
    assert [tuple(part.shape) for part in next(iter(loader))] == [(512, 1)] + [(512, 4)] * 3


@pytest.fixture
def fra_eng(server, monkeypatch):
    """The bytes of a stand-in for fra-eng.zip, entered in DATA_HUB with the local server."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("fra-eng/fra.txt", FRENCH)
    entry = f"{server.url}/fra-eng.zip", hashlib.sha1(packed.getvalue()).hexdigest()
    monkeypatch.setitem(d2l.DATA_HUB, "fra-eng", entry)
    return packed.getvalue()


def test_any_other_download_is_checked_against_d2ls_hash(server, fra_eng, tmp_path):
    server.reply = 200, b"<html>Log in</html>"
    with pytest.raises(DownloadError, match="save it as .*fra-eng.zip"):
        d2l.read_data_nmt()
    assert list(tmp_path.iterdir()) == []
    server.reply = 200, fra_eng
    assert d2l.read_data_nmt() == FRENCH


@pytest.mark.parametrize("name", ["fra-eng.zip", "fra-eng/fra.txt"])
def test_data_put_there_by_hand_is_used(server, fra_eng, tmp_path, name):
    server.reply = 500, b"gone"
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(fra_eng if name.endswith("zip") else FRENCH.encode())
    assert d2l.read_data_nmt() == FRENCH


def test_bleu_of_a_short_output_is_zero_and_of_any_other_is_d2ls():
    assert d2l.bleu("va", "va !", k=2) == d2l.bleu("", "va !", k=2) == 0
    assert d2l.bleu("va", "va", k=1) == 1
    assert d2l.bleu("a b c", "a b d", k=2) == pytest.approx((2 / 3) ** 0.5 * 0.5**0.25)


@pytest.mark.parametrize(
    ("setting", "wanted"),
    [("", "cuda:0 cuda:1 cpu"), ("cpu", "cpu cpu cpu"), ("cuda:1", "cuda:1 cpu cpu")],
)
def test_try_gpu_obeys_course_device(monkeypatch, setting, wanted):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("COURSE_DEVICE", setting)
    assert " ".join(str(d2l.try_gpu(i)) for i in range(3)) == wanted
    assert d2l.try_all_gpus()[0] == d2l.try_gpu()
