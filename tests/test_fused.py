"""The tuned CPU path is held to torch.nn, with the same weights."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from course_kernels import disabled, fused, fused_gates
from course_kernels.compiler import compiled
from course_kernels.dropout import dropout
from course_kernels.fused import FusedLayer
from course_kernels.precision import native_bfloat16
from helpers.sequence.network import build_network

FUSED = ["rnn", "gru"]


def results(network, ids, state):
    """Logits, the new state, and the gradient of a function of both for everything upstream."""
    state = state.clone().requires_grad_()
    logits, last = network(ids, state)
    total = logits.sin().sum() + last.cos().sum()
    return [logits, last, *torch.autograd.grad(total, [state, *network.parameters()])]


def errors(cell, hidden, layers, batch, bfloat16=False):
    """How far each result is from that of float32 torch.nn, as a fraction of its size."""
    torch.manual_seed(0)
    network = build_network(11, cell, hidden, layers)
    ids = torch.randint(11, (batch, 17))
    state = 0.5 * torch.randn_like(network.initial_state(batch))
    with nullcontext() if bfloat16 else disabled("bfloat16"):
        ours = results(network, ids, state)
    with disabled():
        theirs = results(network, ids, state)
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    return [((a - b).norm() / b.norm()).item() for a, b in zip(ours, theirs, strict=True)]


@pytest.mark.parametrize("cell", FUSED)
@pytest.mark.parametrize("hidden, layers, batch", [(1, 1, 1), (37, 2, 3), (200, 2, 32)])
def test_float32_equals_torch_nn(cell, hidden, layers, batch):
    assert 0 < max(errors(cell, hidden, layers, batch)) < 2e-5  # 0 would mean the same code ran


@pytest.mark.parametrize("cell", FUSED)
def test_a_cpu_without_onednn_gets_the_same_results(cell, monkeypatch):
    monkeypatch.setattr(fused, "onednn_works", lambda: False)
    assert 0 < max(errors(cell, 200, 1, 32)) < 2e-5


@pytest.mark.parametrize("cell", [*FUSED, "lstm"])
def test_bfloat16_is_within_its_rounding_of_torch_nn(cell):
    if not native_bfloat16():
        pytest.skip("this CPU has no bfloat16 products")
    assert 1e-4 < max(errors(cell, 200, 2, 32, bfloat16=True)) < 2e-2


@pytest.mark.parametrize("cell, blocks", [("rnn", 1), ("gru", 3)])
def test_the_backward_pass_matches_finite_differences(cell, blocks):
    torch.manual_seed(0)
    shapes = [(4, 2, 2), (2, 3), (blocks * 3, 2), (blocks * 3, 3), (blocks * 3,), (blocks * 3,)]
    tensors = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(lambda *t: FusedLayer.apply(cell, torch.float64, *t), tensors)


@pytest.mark.parametrize("cell", [*FUSED, "lstm"])
@pytest.mark.parametrize("batch, time", [(32, 20), (1, 20), (1, 1), (3, 1)])
def test_scoring_and_writing_stay_in_float32(cell, batch, time):
    torch.manual_seed(0)
    network = build_network(11, cell, 128, layers=2, dropout=0.5).eval()
    ids, state = torch.randint(11, (batch, time)), torch.randn_like(network.initial_state(batch))
    ours = network(ids, state)
    with disabled():
        torch.testing.assert_close(ours, network(ids, state), atol=1e-5, rtol=0)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_network_cast_to_another_precision_still_gives_the_same_logits(dtype):
    network, ids = build_network(11, "gru", 8), torch.randint(11, (2, 20))
    wanted, _ = network(ids, network.initial_state(2))
    logits, _ = network.to(dtype)(ids, network.initial_state(2))
    torch.testing.assert_close(logits.float(), wanted, atol=0.05, rtol=0)


@pytest.mark.parametrize("cell", FUSED)
def test_dropout_acts_between_layers_and_not_on_the_input(cell):
    body = build_network(11, cell, 8, layers=2, dropout=0.5).body
    X, state = torch.randn(2, 20, 32), body.initial_state(2)
    first, second = (body(X, state)[1][0] for _ in range(2))  # (layers, batch, hidden)
    assert torch.equal(first[0], second[0])
    assert not torch.allclose(first[1], second[1])


@pytest.mark.parametrize("rate", [0.1, 0.75])
def test_drop_zeroes_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(50_001, 4), rate)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / (1 - rate)])
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    torch.testing.assert_close(dropped.T.corrcoef(), torch.eye(4), atol=0.02, rtol=0)


def test_tanh_is_right_to_float32_and_passes_nan_on():
    x = np.float32([*np.linspace(-12, 12, 20_001), 1e-20, 1e30, np.inf, -np.inf, np.nan])
    X, zeros = x.reshape(1, 1, 1, -1), np.zeros((1, 1, len(x)), np.float32)
    H, M = np.zeros((2, 2, 1, len(x)), np.float32)
    fused_gates.rnn_forward(0, X, zeros, H, M, np.empty_like(X))
    np.testing.assert_allclose(M[1, 0], np.tanh(x.astype(np.float64)), rtol=6e-7)


def test_a_function_with_no_file_to_cache_beside_still_compiles():
    assert compiled(eval("lambda x: x + 1"))(1) == 2
