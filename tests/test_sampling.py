"""word2vec's examples: subsampling, windows, noise words and batches."""

import numpy as np
import pytest

from helpers.embeddings.corpus import read_corpus
from helpers.embeddings.sampling import (
    context_windows,
    draw_negatives,
    draw_words,
    keep_probability,
    noise_probability,
    subsample,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_keep_probability_is_the_root_of_sample_over_frequency():
    assert keep_probability([900, 96, 4], 0.009) == pytest.approx([0.1, 0.09375**0.5, 1])
    assert keep_probability([5, 0], 0.25).tolist() == [0.5, 1]
    assert keep_probability([900, 1], 0).tolist() == [1, 1]


def test_subsampling_keeps_sentences_apart_even_when_one_is_emptied(rng):
    ids, starts = np.array([0, 1, 0, 0, 2, 0, 1]), np.array([0, 2, 4, 7])
    ids, starts = subsample(ids, starts, np.array([0.0, 1, 1]), rng)
    assert (ids.tolist(), starts.tolist()) == ([1, 2, 1], [0, 1, 1, 3])


def test_penn_treebank_reference_counts(rng):
    corpus = read_corpus("ptb")
    vocab = corpus.vocab
    assert (len(corpus.starts) - 1, len(corpus.ids), len(vocab)) == (42_068, 887_100, 9_858)
    ids, _ = subsample(corpus.ids, corpus.starts, keep_probability(vocab.counts), rng)
    after = np.bincount(ids)
    assert len(ids) == pytest.approx(375_600, abs=1500)
    assert (vocab.counts[vocab["the"]], vocab.counts[vocab["join"]]) == (50_770, 45)
    assert after[vocab["the"]] == pytest.approx((1e-4 * 887_100 * 50_770) ** 0.5, abs=180)
    assert after[vocab["join"]] == 45


def test_each_context_is_a_symmetric_window_within_its_sentence(rng):
    starts = np.cumsum([0, 9, 0, 1, 2, 30, 1])
    centres, contexts, mask = context_windows(np.arange(1, 44), starts, 3, rng)
    assert set(range(1, 44)) - set(centres) == {10, 43}
    assert not contexts[~mask].any()
    for centre, context, real in zip(centres, contexts, mask, strict=True):
        end = np.searchsorted(starts, centre)
        others = [w for w in range(starts[end - 1] + 1, starts[end] + 1) if w != centre]
        windows = [[w for w in others if abs(w - centre) <= reach] for reach in (1, 2, 3)]
        assert context[real].tolist() in windows


def test_every_reach_is_equally_likely(rng):
    *_, mask = context_windows(np.ones(40_000, int), np.array([0, 40_000]), 4, rng)
    assert mask.mean(axis=0) == pytest.approx(np.array([1, 2, 3, 4, 4, 3, 2, 1]) / 4, abs=0.01)


def test_a_corpus_with_nothing_left_gives_no_rows(rng):
    centres, contexts, mask = context_windows(np.array([], int), np.array([0, 0]), 2, rng)
    assert centres.shape == (0,)
    assert draw_negatives(contexts, mask, np.ones(4) / 4, 5, rng).shape == (0, 4, 5)


def test_noise_follows_counts_to_the_three_quarters_and_skips_words_never_seen(rng):
    drawn = draw_words(noise_probability([0, 81, 16, 1]), 100_000, rng)
    assert np.bincount(drawn)[0] == 0
    for part in (drawn, drawn[:30_000]):  # shuffled, so any part looks like the whole
        assert np.bincount(part)[1:] / len(part) * 36 == pytest.approx([27, 8, 1], abs=0.3)


def test_negatives_avoid_their_own_rows_context_and_keep_the_other_odds(rng):
    contexts = np.tile([[1, 0], [0, 3]], (5000, 1))
    mask = np.tile([[True, False], [True, True]], (5000, 1))
    drawn = draw_negatives(contexts, mask, np.array([0.4, 0.3, 0.2, 0.1]), 5, rng)
    assert not drawn[~mask].any()
    for words, odds in ((drawn[::2, 0], [4, 0, 2, 1]), (drawn[1::2], [0, 3, 2, 0])):
        shares = np.bincount(words.ravel(), minlength=4) / words.size
        assert shares == pytest.approx(np.array(odds) / sum(odds), rel=0.05)


def test_a_context_that_holds_nearly_all_the_noise_ends(rng):
    noise = noise_probability([1e20, 1e20, 1])
    assert (draw_negatives(np.array([[0, 1]]), np.ones((1, 2), bool), noise, 5, rng) == 2).all()


def test_a_context_that_holds_every_word_is_an_error(rng):
    with pytest.raises(ValueError, match="every word"):
        draw_negatives(np.array([[0, 1]]), np.ones((1, 2), bool), np.array([0.5, 0.5]), 5, rng)
