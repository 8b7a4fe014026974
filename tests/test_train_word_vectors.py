import _thread
import os
import subprocess
import sys
import threading
from itertools import pairwise

import numpy as np
import pytest

from course_kernels.draws import Sampler
from course_kernels.word2vec_trainers import Word2VecTrainer
from helpers import WordVectors, train_word_vectors
from helpers.embeddings.evaluation import score_pairs
from helpers.embeddings.train import LEARNING_RATES, MODELS

TOPICS = [
    ["cat", "dog", "horse", "cow", "sheep", "goat"],
    ["red", "blue", "green", "pink", "white", "mauve"],
]


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    """A small file in which every line keeps to one topic."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("corpus") / "topics.txt"
    path.write_text("\n".join(" ".join(rng.choice(TOPICS[i % 2], 8)) for i in range(1500)))
    return path


def train(source, model="skipgram", **settings):
    return train_word_vectors(source, model, **{"device": "cpu", "progress": False} | settings)


@pytest.mark.parametrize("model", MODELS)
def test_the_defaults_find_the_topics_of_a_tiny_corpus(topics, model):
    vectors = train(topics, model)
    for topic in TOPICS:
        assert {word for word, _ in vectors.most_similar(topic[0], k=5)} == set(topic[1:])
    assert len(vectors.history.loss) == 5 and vectors.history.loss[-1] < vectors.history.loss[0]


@pytest.mark.parametrize("model", MODELS)
def test_one_thread_and_one_seed_give_one_result(topics, model):
    first, again, other = (train(topics, model, threads=1, seed=s).matrix for s in (3, 3, 4))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_vectors_of_real_text_agree_with_people(model):
    vectors = train("books_and_speeches", model, epochs=3, threads=2)
    assert score_pairs(vectors).value > 0.2
    assert "brother" in dict(vectors.most_similar("sister", k=20))


def test_each_epoch_draws_afresh_and_reports_itself_alone(topics, monkeypatch):
    drawn, draw, learned, learn = [], Sampler.draw, [], Word2VecTrainer.learn

    def spy_draw(*arguments):
        drawn.append(draw(*arguments))
        return drawn[-1]

    def spy_learn(self, start, stop, left, seed):
        learned.append((left, *learn(self, start, stop, left, seed)))
        return learned[-1][1:]

    monkeypatch.setattr(Sampler, "draw", spy_draw)
    monkeypatch.setattr(Word2VecTrainer, "learn", spy_learn)
    monkeypatch.setattr(Word2VecTrainer, "job", 12_000)  # one job an epoch
    history = train(topics, epochs=2).history
    for one, two in pairwise(drawn[-2:]):
        assert (one.words[:500] != two.words[:500]).any(axis=0).all()
        assert (one.windows[:500] != two.windows[:500]).any()
    assert [left for left, _, _ in learned[-2:]] == [0.75, 0.25]
    assert history.loss == [loss / count for _, loss, count in learned[-2:]]
    assert history.items == [12_000, 12_000] and len(history.items_per_second) == 2


def test_fasttext_answers_for_unseen_words_before_and_after_saving(topics, tmp_path):
    vectors = train(topics, "fasttext")
    with pytest.warns(UserWarning, match="whole words only"):
        vectors.save(tmp_path / "topics.bin")
    assert vectors.most_similar("horses", k=1)[0][0] in TOPICS[0]
    assert np.array_equal(WordVectors.load(tmp_path / "topics.bin")["horses"], vectors["horses"])


@pytest.mark.parametrize("model", ["skipgram", "cbow", "fasttext"])
@pytest.mark.parametrize("text", ["yes no " * 100, ("yes " * 9 + "no ") * 50], ids=["even", "skew"])
def test_windows_and_noise_that_swamp_the_vocabulary_end_well(tmp_path, model, text):
    (tmp_path / "two.txt").write_text(text)
    vectors = train(tmp_path / "two.txt", model, window=100, negatives=20, sample=0)
    assert vectors.history.loss[-1] < 0.5 and abs(vectors.matrix).max() < 5


@pytest.mark.parametrize("text", ["one\ntwo\n" * 9, "same " * 9])
def test_a_text_with_no_pairs_is_refused(tmp_path, text):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(ValueError, match="nothing to learn from"):
        train(tmp_path / "list.txt")


@pytest.mark.parametrize(
    "setting",
    [{name: 0} for name in ("dim", "window", "negatives", "min_count", "epochs", "threads")]
    + [{"model": "bert"}, {"sample": -1}, {"dim": 2.5}, {"seed": -1}, {"device": "abacus"}]
    + [{"window": 10**10}, {"learning_rate": 0}, {"ngram_lengths": (4, 2)}],
    ids=str,
)
def test_a_bad_setting_is_named_before_anything_is_read(setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        train("no such file", **setting)


@pytest.mark.parametrize("fault", [KeyboardInterrupt, MemoryError])
def test_an_interrupt_or_a_fault_stops_every_thread(topics, monkeypatch, fault):
    learn, calls = Word2VecTrainer.learn, []

    def slow_learn(*arguments):
        with lock:
            calls.append(None)
            if len(calls) == 5 and fault is MemoryError:
                raise fault
            if len(calls) == 5:
                _thread.interrupt_main()
        threading.Event().wait(0.005)
        return learn(*arguments)

    lock = threading.Lock()
    monkeypatch.setattr(Word2VecTrainer, "learn", slow_learn)
    monkeypatch.setattr(Word2VecTrainer, "job", 2)
    with pytest.raises(fault):
        train(topics, threads=2)
    assert len(calls) < 3000  # of 6,000 in the first epoch
    assert not [t for t in threading.enumerate() if t.name.startswith("word-vectors")]


def test_divergence_is_reported(topics, monkeypatch):
    monkeypatch.setitem(LEARNING_RATES, "skipgram", 1e6)
    with pytest.raises(FloatingPointError, match="Training stopped"):
        train(topics)


def test_the_bar_can_be_shown_or_not(topics, capsys):
    train(topics)
    assert capsys.readouterr() == ("", "")
    train(topics, progress=True)
    assert "epoch" in capsys.readouterr().err


@pytest.mark.slow
def test_runs_without_a_cache_or_torch_or_modern_instructions(topics):
    code = f"""
import sys
from numba.core import caching
caching.CacheImpl._locator_classes = []  # as when no folder can be written to
from helpers import train_word_vectors
from course_kernels import word2vec as kernel
vectors = train_word_vectors({str(topics)!r}, device="cpu", progress=False)
assert isinstance(kernel.skipgram._cache, caching.NullCache) and "torch" not in sys.modules
assert vectors.most_similar("cat", k=1)[0][0] in {TOPICS[0]}
"""
    environment = os.environ | {"NUMBA_CPU_NAME": "generic"}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.parametrize("model", MODELS)
def test_the_learning_rate_can_be_chosen(topics, model):
    slow, usual = (train(topics, model, learning_rate=rate).history for rate in (1e-6, None))
    assert slow.loss[-1] == pytest.approx(slow.loss[0], rel=0.01) and slow.loss[-1] > usual.loss[-1]


def test_short_ngrams_give_a_new_chinese_word_a_vector():
    lines = [["小猫", "小狗", "小马"] * 3, ["红色", "蓝色", "绿色"] * 3] * 300
    with pytest.raises(KeyError):
        train(lines, "fasttext")["紫色的"]
    vectors = train(lines, "fasttext", ngram_lengths=(1, 2))
    assert set(dict(vectors.most_similar("紫色的", 3))) == set(lines[1])


def test_omp_num_threads_limits_the_threads(topics, monkeypatch):
    learn, used = Word2VecTrainer.learn, set()

    def spy(*arguments):
        used.add(threading.current_thread().name)
        return learn(*arguments)

    monkeypatch.setattr(Word2VecTrainer, "learn", spy)
    monkeypatch.setattr(Word2VecTrainer, "job", 100)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    train(topics)
    assert used == {"MainThread", "word-vectors_0"}
