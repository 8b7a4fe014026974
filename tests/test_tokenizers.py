"""Language models over characters, words and BPE pieces do the same things, comparably."""

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import LanguageModel, train_language_model
from helpers.sequence import language_model
from helpers.sequence.ngrams import KneserNey
from helpers.sequence.tokenizers import BytePairs, Words
from helpers.text import clean

KINDS = ["characters", "words", "bpe"]
LINES = ["The quick brown fox jumps over the lazy dog.", "我们今天去北京看朋友。"] * 100
SMALL = {"hidden": 32, "epochs": 8, "batch_size": 4, "num_steps": 8, "progress": False}


@pytest.fixture(scope="module", params=itertools.product(KINDS, [True, False]), ids=str)
def model(request):
    tokens, letters_only = request.param
    return train_language_model(LINES, "gru", tokens=tokens, letters_only=letters_only, **SMALL)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("ab é1,\n北京我हि_", max_size=40) | st.text(max_size=40))
def test_joining_gives_back_the_text_that_was_cut(text):
    for tokenizer in (Words(), BytePairs.learn(" ".join(LINES), 300)):
        assert tokenizer.join(list(tokenizer.split(text))) == text


def test_words_are_plain_words():
    tokens = Words().split("the cat, 我们喜欢北京 too")
    assert list(tokens) == ["the", "cat", ",", " ", "我们", "喜欢", "北京", " ", "too"]


@pytest.mark.parametrize("prefix", ["The quick", "The quick "])
def test_each_writes_on_from_a_prefix(model, prefix):
    assert model.generate(prefix, 20, temperature=0).startswith("The quick brown fox")
    assert model.generate(prefix, 0) == prefix and model.generate("", 9, seed=0).strip()


def test_each_saves_loads_and_trains_further(model, tmp_path):
    model.save(tmp_path / "model.pt")
    loaded, text = LanguageModel.load(tmp_path / "model.pt"), "\n".join(LINES[:6])
    assert loaded.bits_per_character(text) == model.bits_per_character(text) < 0.5
    assert loaded.generate("The", 30, seed=1) == model.generate("The", 30, seed=1)
    more = ["The lazy fox jumps over the quick brown dog."] * 200
    before = loaded.bits_per_character(more)
    loaded.train_more(more, epochs=2, progress=False)
    assert loaded.bits_per_character(more) < before / 2
    assert loaded.vocab.tokens == model.vocab.tokens
    assert loaded.history.loss[:8] == model.history.loss and len(loaded.history.held_out) == 10


def test_scoring_in_sections_gives_the_same_bits(model, monkeypatch):
    text = "\n".join(LINES[:30]) + " a zebra"
    whole = model.bits_per_character(text)
    monkeypatch.setattr(language_model, "SECTION", 50)
    assert model.bits_per_character(text) == pytest.approx(whole, abs=0.02)


def test_bits_are_the_tokens_bits_and_the_spelling_over_the_characters():
    model = train_language_model(LINES[::2], tokens="words", **SMALL | {"epochs": 1})
    (
        torch.nn.init.zeros_(model.network.output.weight),
        torch.nn.init.zeros_(model.network.output.bias),
    )
    each = math.log2(len(model.vocab))
    assert model.bits_per_character("the lazy fox") == pytest.approx(2 * each / len(" lazy fox"))
    speller = KneserNey("\n\n" + "\n".join(model.vocab.tokens[1:]) + "\n", 3)
    chances = [speller.probability(*pair) for pair in [("\n", "o"), ("\no", "x"), ("ox", "\n")]]
    spelling = -math.log2(math.prod(chances))
    assert model.bits_per_character("the ox") == pytest.approx((each + spelling) / len(" ox"))


@pytest.mark.parametrize("tokens", KINDS)
def test_no_kind_gives_texts_more_probability_than_there_is(tokens):
    """An unknown word that cost only <unk> would make this sum far greater than 1."""
    lines = [f"a {''.join(w)} a b" for w in itertools.product("ab", repeat=7)]
    model = train_language_model(lines, tokens=tokens, vocab_size=256, **SMALL | {"epochs": 2})
    texts = ["a " + "".join(letters) for letters in itertools.product("ab", repeat=6)]
    assert 0 < sum(2 ** (-7 * model.bits_per_character(text)) for text in texts) <= 1


def test_an_n_gram_and_a_network_score_the_same_text(tmp_path):
    passage, path = "The QUICK, brown fox!\r\n", tmp_path / "test.txt"
    path.write_bytes(passage.encode("utf-16"))
    models = [KneserNey(clean(" ".join(LINES)), 3), KneserNey(LINES, 3)]
    for model in [*models, train_language_model(LINES, **SMALL | {"epochs": 1})]:
        scores = map(model.bits_per_character, [passage, path, str(path), [passage]])
        assert set(scores) == {model.bits_per_character("the quick brown fox")}
    raw = KneserNey("\n".join(LINES), 3)
    assert raw.bits_per_character("The quick") < raw.bits_per_character("THE QUICK")


def test_token_lists_make_a_model_of_those_tokens(tmp_path):
    model = train_language_model([["I", "love", "New_York", "!"]] * 200, **SMALL)
    model.save(tmp_path / "model.pt")
    loaded = LanguageModel.load(tmp_path / "model.pt")
    assert loaded.generate("I love", 4, temperature=0) == "I love New_York !\nI"
    assert loaded.bits_per_character([["I", "love"]]) == loaded.bits_per_character("I love\n")
