"""The compiled kernels, held to autograd on the readable models and to plain Python."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import torch

from course_kernels import word2vec as kernel
from course_kernels.draws import Draws
from course_kernels.glove import adagrad_steps
from course_kernels.rows import as_matrix, as_rows
from helpers.embeddings import glove
from helpers.embeddings.corpus import Corpus, read_corpus
from helpers.embeddings.models import SkipGram, masked_loss
from helpers.embeddings.word2vec import corpus_sampler
from helpers.text import Vocab

RATE = 0.5
# Only the middle row has company. Word 1 is in its window twice, noise word 5 is drawn twice,
# and word 3 is drawn as its own noise, which must be ignored.
ONE_WINDOW = Draws(
    np.int32([[1, 0, 0, 0, 0], [2, 0, 0, 0, 0], [3, 5, 3, 5, 1], [1, 0, 0, 0, 0]]),
    np.int32([[0, 1], [1, 2], [0, 4], [3, 4]]),
)
NEAR, TARGETS = torch.tensor([1, 2, 1]), torch.tensor([[3, 5, 5, 1]])


class CBOW(SkipGram):
    """Scores targets against the mean of a bag of input vectors."""

    def forward(self, bags, targets):
        return torch.einsum("bd,btd->bt", self.centre(bags).mean(dim=1), self.context(targets))


def summed_loss(logits):
    labels = torch.zeros_like(logits).index_fill(1, torch.tensor(0), 1)
    return masked_loss(logits, labels, torch.ones_like(logits)).sum() * logits.shape[1]


def assert_same_update(update, draws, tables, loss, predictions, bag=1, extra=()):
    gradients = torch.autograd.grad(loss, tables)
    rows = [as_rows(table.detach().numpy()) for table in tables]
    result = update(*rows, draws, kernel.scratch_for(rows[0], draws), RATE, *extra)
    assert result == (pytest.approx(loss.item(), rel=3e-3), predictions)
    for moved, table, gradient, scale in zip(rows, tables, gradients, (bag, 1), strict=True):
        step = as_matrix(moved, table.shape[1]) - table.detach().numpy()
        error = np.linalg.norm(step + RATE * scale * gradient.numpy())
        assert error < 5e-3 * np.linalg.norm(step)  # the sigmoid is looked up in a table
        assert not moved["numbers"][:, table.shape[1] :].any()


def small(kind, dim, size=7):
    torch.manual_seed(0)
    model = kind(size, dim)
    for table in model.parameters():
        table.data /= dim**0.25
    return model


@pytest.mark.parametrize("dim", [1, 16, 100])
def test_skipgram_takes_autograds_step(dim):
    model = small(SkipGram, dim)
    loss = summed_loss(model(NEAR, TARGETS.expand(3, -1)))
    tables = model.centre.weight, model.context.weight
    assert_same_update(kernel.skipgram, ONE_WINDOW, tables, loss, predictions=3)


def test_cbow_gives_each_context_word_the_whole_step():
    model = small(CBOW, 100)
    loss = summed_loss(model(NEAR[None], TARGETS))
    tables = model.centre.weight, model.context.weight
    assert_same_update(kernel.cbow, ONE_WINDOW, tables, loss, predictions=1, bag=3)


def test_fasttext_is_cbow_over_a_words_pieces():
    model = small(CBOW, 100, size=9)
    draws = Draws(np.int32([[0, 3, 4], [1, 0, 0], [2, 5, 6]]), np.int32([[0, 1], [0, 3], [2, 3]]))
    pieces, starts = np.int32([0, 7, 1, 7, 8, 8, 2]), np.array([0, 2, 6, 7])
    bags, targets = torch.tensor([[1, 7, 8, 8]] * 2), torch.tensor(draws.words[::2])
    loss = summed_loss(model(bags, targets))
    tables = model.centre.weight, model.context.weight
    assert_same_update(kernel.fasttext, draws, tables, loss, 2, bag=4, extra=(pieces, starts))


@pytest.mark.parametrize("value", [1e30, -1e30, np.nan])
def test_wild_scores_stay_inside_the_table(value):
    inputs, outputs = as_rows(np.full((7, 100), value)), as_rows(np.ones((7, 100)))
    scratch = kernel.scratch_for(inputs, ONE_WINDOW)
    loss, _ = kernel.skipgram(inputs, outputs, ONE_WINDOW, scratch, RATE)
    assert loss / 3 == pytest.approx(kernel.LIMIT * {1e30: 3, -1e30: 1}.get(value, 4), abs=0.01)


def test_rows_start_on_cache_lines():
    rows = as_rows(np.ones((3, 17)))
    assert rows.ctypes.data % 64 == 0 and rows.itemsize == 128


def test_glove_takes_adagrads_step():
    torch.manual_seed(0)
    vectors, biases = torch.randn(2, 100) / 3, torch.randn(2)
    rows, moved = as_rows(vectors.numpy()), biases.numpy().copy()
    pair = np.int32([0]), np.int32([1]), np.float32([2.0]), np.float32([0.7])
    reported = adagrad_steps(rows, moved, np.ones((2, 2), np.float32), *pair, 100, RATE)

    loss = 0.7 * (vectors.requires_grad_().prod(0).sum() + biases.requires_grad_().sum() - 2) ** 2
    (loss / 2).backward()
    torch.optim.Adagrad([biases], RATE, initial_accumulator_value=1).step()
    scale = (1 + vectors.grad.square().mean(1, keepdim=True)).sqrt()  # one total for each vector
    assert reported == pytest.approx(loss.item(), rel=1e-4)
    assert np.allclose(moved, biases.detach().numpy(), atol=1e-5)
    wanted = (vectors - RATE * vectors.grad / scale).detach().numpy()
    assert np.allclose(as_matrix(rows, 100), wanted, atol=1e-5)


@pytest.mark.parametrize("by_distance", [True, False])
def test_cooccurrences_agree_with_plain_python(by_distance):
    corpus, wanted = read_corpus("alice", min_count=1), Counter()
    for start, stop in pairwise(corpus.starts):
        line = corpus.ids[start:stop].tolist()
        for distance in range(1, 6):
            for a, b in zip(line, line[distance:], strict=False):
                wanted[a, b] += 1 / distance if by_distance else 1
                wanted[b, a] += 1 / distance if by_distance else 1
    rows, columns, counts = glove.cooccurrences(corpus, 5, by_distance)
    assert len(counts) == len(wanted) > 2**16 + len(corpus.vocab)  # more than one batch
    assert np.allclose(counts, [wanted[pair] for pair in zip(rows, columns, strict=True)])


def made_up(counts, length):
    ids = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    vocab = Vocab({f"w{i}": count for i, count in enumerate(counts)}, reserved=())
    return Corpus(vocab, ids, np.r_[0 : len(ids) : length, len(ids)])


def test_noise_follows_counts_to_the_three_quarters():
    noise = corpus_sampler(made_up([81, 16, 1], 10), 5, 1021, sample=0).draw(0, 98, 0).words[:, 1:]
    assert np.allclose(
        np.bincount(noise.ravel()) / noise.size, [27 / 36, 8 / 36, 1 / 36], atol=5e-3
    )


def test_subsampling_reference_values():
    corpus = read_corpus("ptb")
    kept = np.bincount(corpus_sampler(corpus, 5, 1, 1e-4).draw(0, len(corpus.ids), 0).words[:, 0])
    assert abs(kept.sum() - 375_600) < 2000
    assert 1900 < kept[corpus.vocab["the"]] < 2350 and kept[corpus.vocab["join"]] == 45


def test_a_tiny_corpus_is_not_subsampled_away():
    draws = corpus_sampler(made_up([500] * 4, 10), 5, 1, 1e-4).draw(0, 2000, 0)
    assert 900 < len(draws.words) < 1250


def test_windows_reach_evenly_and_stay_inside_sentences():
    draws = corpus_sampler(made_up([1] * 6000, 20), 3, 1, sample=0).draw(7, 9999, 0)
    position, (first, last) = draws.words[:, 0], draws.windows.T
    assert position.tolist() == list(range(7, 6000))
    assert (position[first] // 20 == position // 20).all()
    assert (position[last - 1] // 20 == position // 20).all()
    middle = np.flatnonzero((position % 20 >= 3) & (position % 20 < 17))[3:]
    reach = middle - first[middle]
    assert (last[middle] - 1 - middle == reach).all()
    assert np.allclose(np.bincount(reach) / len(reach), [0, 1 / 3, 1 / 3, 1 / 3], atol=0.03)
