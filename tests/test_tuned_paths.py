"""A tuned path never changes what a learner's code does, and never needs torch's private API."""

import sys
from operator import attrgetter

import pytest
import torch
from torch import nn

from course_kernels import disabled, fused, inspection, precision, steps
from helpers import train_language_model
from helpers.sequence.network import CELLS, OUR_PARTS, LanguageNetwork, build_network
from helpers.sequence.task import Task

IDS = torch.arange(32 * 20).view(32, 20) % 11  # large enough for every tuned path


def logits(network):
    return network(IDS, network.initial_state(len(IDS)))[0]


@pytest.mark.parametrize("cell", CELLS)
def test_the_librarys_own_networks_qualify(cell):
    assert inspection.unmodified(build_network(11, cell, 32, layers=2, dropout=0.1), OUR_PARTS)


class Halved(nn.GRU):
    def forward(self, X, h):
        return super().forward(X / 2, h)


def with_its_own_forward():
    layer = nn.GRU(32, 128, batch_first=True)
    layer.forward = lambda X, h: nn.GRU.forward(layer, X / 2, h)
    return layer


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.RNN(32, 128, batch_first=True, nonlinearity="relu"),
        lambda: nn.GRU(32, 128, batch_first=True, bias=False),
        lambda: Halved(32, 128, batch_first=True),
        with_its_own_forward,
        lambda: nn.utils.parametrizations.orthogonal(
            nn.RNN(32, 128, batch_first=True), "weight_hh_l0"
        ),
    ],
    ids=["relu", "no bias", "subclass", "patched", "parametrised"],
)
def test_the_layer_that_was_asked_for_is_the_one_that_runs(make):
    network = build_network(11, "rnn", 128)
    network.body.stack = layer = make()
    assert torch.equal(logits(network), network.output(layer(network.embedding(IDS), None)[0]))


@pytest.mark.parametrize("layer", [nn.GRU, nn.LSTM])
def test_a_layer_of_another_cell_can_be_put_in(layer):
    network = build_network(11, "rnn", 16)
    network.body.stack = layer(32, 16, batch_first=True)
    wanted = network.output(network.body.stack(network.embedding(IDS))[0])
    torch.testing.assert_close(logits(network), wanted)


def test_a_patched_class_is_obeyed(monkeypatch):
    monkeypatch.setattr(nn.GRU, "forward", lambda self, X, h: (X.new_zeros(32, 20, 16), h))
    network = build_network(11, "gru", 16)
    assert torch.equal(logits(network)[3, 7], network.output.bias)


@pytest.mark.parametrize("cell, time", [("rnn", 20), ("gru", 20), ("lstm", 20), ("lstm", 1)])
@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward", "global"])
def test_hooks_run_and_see_float32(cell, time, kind):
    network, seen = build_network(11, cell, 128).train(time > 1), []

    def hook(module, tensors, *outputs):
        if module is network.body.stack:
            seen.append(outputs[0][0].dtype if outputs else tensors[0].dtype)

    everywhere = nn.modules.module.register_module_forward_hook
    with getattr(network.body.stack, f"register_{kind}_hook", everywhere)(hook):
        network(IDS[:, :time], network.initial_state(32))[0].sum().backward()
    assert seen == [torch.float32]


def test_a_learners_own_body_is_not_put_in_bfloat16():
    class Body(nn.Linear):
        def initial_state(self, batch_size):
            return torch.zeros(1)

        def forward(self, X, state):
            return super().forward(X), state

    network = LanguageNetwork(Body(8, 256), 11, 8, 256)
    assert torch.equal(logits(network), network.output(network.body(network.embedding(IDS), 0)[0]))


@pytest.mark.parametrize("cell", ["rnn", "gru"])
def test_a_gradient_can_be_differentiated_again(cell):
    network = build_network(11, cell, 8, layers=2)

    def second_derivatives():
        weights = list(network.parameters())
        first = torch.autograd.grad(logits(network).sin().mean(), weights, create_graph=True)
        return torch.autograd.grad(sum(g.square().sum() for g in first), weights)

    ours = second_derivatives()
    with disabled():
        torch.testing.assert_close(ours, second_derivatives())


def test_torch_func_works_on_a_network():
    network = build_network(11, "gru", 8)
    state = network.initial_state(32).requires_grad_()
    (wanted,) = torch.autograd.grad(network(IDS, state)[0].sum(), state)
    torch.testing.assert_close(torch.func.grad(lambda s: network(IDS, s)[0].sum())(state), wanted)


def test_a_state_of_the_wrong_shape_gets_torchs_own_error():
    network = build_network(11, "gru", 8)
    with pytest.raises(RuntimeError, match="Expected hidden size"):
        network(IDS, network.initial_state(1))


def test_only_an_unmodified_library_network_is_replayed_unasked(monkeypatch):
    asked = []
    monkeypatch.setattr(steps, "GRAPH_DEVICE", "cpu")
    monkeypatch.setattr(steps, "_replayed", lambda *_: asked.append(1) or sys.exit())
    task, network = Task("abc" * 400, "", torch.device("cpu")), build_network(4, "gru", 8)
    with pytest.raises(SystemExit):
        task.train(network, 1, 0.01, progress=False)
    network.output.weight.register_hook(lambda gradient: gradient)
    task.train(network, 1, 0.01, progress=False)
    with pytest.raises(SystemExit):
        task.train(network, 1, 0.01, progress=False, replay=True)
    assert len(asked) == 2


def test_training_and_writing_survive_the_loss_of_every_private_call(monkeypatch):
    def run():
        settings = {"hidden": 200, "epochs": 1, "device": "cpu", "progress": False}
        models = [train_language_model(["ab cd " * 900], c, **settings) for c in ("gru", "lstm")]
        return [(m.history.held_out, m.generate("ab", 9, temperature=0)) for m in models]

    with disabled():
        wanted = run()
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    monkeypatch.delattr(torch, "lstm_cell")
    monkeypatch.setattr(steps, "GRAPH_DEVICE", "cpu")
    monkeypatch.delitem(sys.modules, "course_kernels.graphs", raising=False)
    monkeypatch.setitem(sys.modules, "torch.utils._pytree", None)
    monkeypatch.setattr(fused, "onednn_works", fused.onednn_works.__wrapped__)  # not cached
    monkeypatch.setattr(precision, "native_bfloat16", precision.native_bfloat16.__wrapped__)
    assert run() == [(pytest.approx(loss, abs=1e-3), text) for loss, text in wanted]
    monkeypatch.setattr(inspection, "HOOKS", attrgetter("_hooks_by_another_name"))
    assert run() == [(pytest.approx(loss, abs=1e-3), text) for loss, text in wanted]
