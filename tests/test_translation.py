"""The split, padding, decoding and scores of the translation lessons."""

import math

import pytest
import sacrebleu
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from helpers.devices import seeded
from helpers.sequence.seq2seq import (
    LONG_RECIPE,
    QUICK_RECIPE,
    Encoder,
    Translator,
    masked_losses,
    teacher_forced_losses,
    train_translator,
    translate,
)
from helpers.sequence.translation import (
    BOS,
    EOS,
    PAD,
    UNK,
    Codec,
    bare,
    families,
    look_up,
    normalise,
    pad,
    pair_batches,
    read_sentence_pairs,
    references,
    score,
    split_pairs,
)

PAIRS = [
    ("猫。", "a cat."),
    ("我不喜欢猫。", "i don't like cats."),
    ("我喜欢狗,不喜欢猫。", "i like dogs, not cats."),
    ("狗不喜欢我。", "dogs don't like me."),
]
CHINESE, ENGLISH = map(list, zip(*PAIRS, strict=True))
CODEC = Codec(PAIRS, min_count=1)
EXAMPLES = CODEC.encode(PAIRS)
SOURCE, TARGET = map(pad, zip(*EXAMPLES, strict=True))


@pytest.fixture
def model():
    with seeded(0):
        yield Translator(CODEC, hidden=16)


def test_no_sentence_is_in_two_parts_of_the_split():
    pairs = read_sentence_pairs()
    parts = split_pairs(pairs, longest=10_000)
    sentences = [{bare(sentence) for pair in part for sentence in pair} for part in parts]
    assert sum(map(len, sentences)) == len(set.union(*sentences))
    assert sorted(pair for part in parts for pair in part) == sorted(pairs)
    assert min(map(len, parts)) > 1000


def test_a_length_limit_moves_no_pair_to_another_part():
    pairs = [("字" * (i % 7) + str(i), f"number {i // 2}") for i in range(400)]
    for short, whole in zip(split_pairs(pairs, 5), split_pairs(pairs, 99), strict=True):
        assert short and short == [pair for pair in whole if len(pair[0]) <= 5]


def test_families_follow_chains_through_case_and_punctuation():
    raw = [
        ("你好！", "Hello"),
        ("谢谢", "Thanks"),
        ("嗨", "HI!"),
        ("你好。", "Hi"),
        ("喂", "hello?"),
    ]
    found = families([(normalise(zh), normalise(en)) for zh, en in raw])
    assert [len(family) for family in found] == [4, 1]


def test_english_survives_the_trip_through_ids():
    assert CODEC.text(CODEC.target("I don’t like dogs, not cats.")[1:-1]) == (
        "i don't like dogs, not cats."
    )
    assert CODEC.text([]) == ""


def test_batches_hold_every_example_once_and_group_them_by_length():
    examples = [([10 + i] * (1 + i % 3), [50 + i] * 2) for i in range(12)]
    batches = pair_batches(examples, size=4)
    rows = [row for s, t in batches for row in zip(s.tolist(), t.tolist(), strict=True)]
    assert sorted(rows) == examples  # with no padding at all
    assert sorted(len(source) for source, _ in pair_batches(examples, size=5)) == [2, 5, 5]


@pytest.mark.parametrize("width", [4, 10])
def test_uniform_logits_cost_ln_10_a_token_however_wide_the_padding(width):
    labels = torch.full((2, width), PAD)
    labels[0, :4], labels[1, :2] = 7, 8
    losses = masked_losses(nn.Identity(), torch.zeros(2, width, 10), labels)
    assert losses.tolist() == pytest.approx([math.log(10)] * 6)


def test_encoder_equals_torchs_bidirectional_lstm_on_packed_sentences():
    encoder = Encoder(len(CODEC.source_vocab), hidden=8)
    reference = nn.LSTM(8, 4, batch_first=True, bidirectional=True)
    leftwards = {f"{name}_reverse": w for name, w in encoder.leftwards.state_dict().items()}
    reference.load_state_dict(encoder.rightwards.state_dict() | leftwards)
    encoder.norm = nn.Identity()
    lengths = [len(source) for source, _ in EXAMPLES]
    packed = pack_padded_sequence(encoder.embedding(SOURCE), lengths, True, enforce_sorted=False)
    states, (last, _) = reference(packed)
    summary, ours, real = encoder(SOURCE)
    torch.testing.assert_close(summary, torch.cat([*last], dim=-1))
    torch.testing.assert_close(ours[real], pad_packed_sequence(states, True)[0][real])


def test_a_sentence_alone_and_padded_gives_the_same_results(model):
    summaries = [model.encoder(pad([source])).summary for source, _ in EXAMPLES]
    assert torch.allclose(torch.cat(summaries), model.encoder(SOURCE).summary, atol=1e-5)
    losses = [teacher_forced_losses(model, pad([s]), pad([t])) for s, t in EXAMPLES]
    assert torch.allclose(
        torch.cat(losses), teacher_forced_losses(model, SOURCE, TARGET), atol=1e-4
    )
    assert [translate(model, CODEC, [zh])[0] for zh in CHINESE] == translate(model, CODEC, CHINESE)


def test_a_whole_target_and_token_by_token_give_the_same_logits(model):
    encoded, state = model.encoder(SOURCE), None
    whole = model.output(model.decode(TARGET, encoded)[0])
    for t in range(TARGET.shape[1]):
        features, state = model.decode(TARGET[:, t : t + 1], encoded, state)
        assert torch.allclose(model.output(features[:, 0]), whole[:, t], atol=1e-5)


def test_translation_ends_and_holds_only_words_whatever_the_model_prefers(model):
    with torch.no_grad():
        model.output.bias[[UNK, PAD, BOS]] = 200
        model.output.bias[CODEC.target_vocab["cat"]] = 100
    outputs = translate(model, CODEC, ["", "Ω?"])
    assert [output.split() for output in outputs] == [["cat"] * 7, ["cat"] * 11]
    with torch.no_grad():
        model.output.bias[EOS] = 150
    assert translate(model, CODEC, ["猫"]) == [""]


@pytest.mark.parametrize("sentences", ["猫。", []])
def test_translate_wants_a_list(model, sentences):
    with pytest.raises(ValueError, match="list"):
        translate(model, CODEC, sentences)


@pytest.mark.parametrize("dropout", [QUICK_RECIPE.dropout, LONG_RECIPE.dropout])
def test_training_learns_four_sentences_and_is_scored_without_dropout(dropout):
    with seeded(0):
        model = Translator(CODEC, 32, dropout)
        history = train_translator(model, EXAMPLES, EXAMPLES, QUICK_RECIPE._replace(epochs=60))
    assert translate(model, CODEC, CHINESE) == ENGLISH
    loss = teacher_forced_losses(model.eval(), SOURCE, TARGET).mean().item()
    assert history.held_out[-1] == pytest.approx(loss, abs=1e-5)


def test_the_baseline_finds_the_most_similar_sentence():
    assert look_up(CHINESE, PAIRS) == PAIRS
    assert look_up(["狗不喜欢你。", "", "Ω"], PAIRS) == [PAIRS[3], PAIRS[0], PAIRS[0]]


@pytest.mark.parametrize("output", ["", "cats", "i like cats a lot."])
def test_scores_of_short_and_empty_outputs_are_sacrebleus(output):
    reference = "i like cats very much."
    assert score([output], [[reference]]) == {
        "BLEU": sacrebleu.corpus_bleu([output], [[reference]]).score,
        "chrF": sacrebleu.corpus_chrf([output], [[reference]]).score,
    }


def test_every_reference_counts_and_a_missing_one_is_not_an_empty_one():
    accepted = references([("甲", "a b c d e"), ("乙", "p q r s t u v w x y"), ("甲", "f g h i j")])
    answers = list(accepted.values())
    assert score(["f g h i j", answers[1][0]], answers) == pytest.approx({"BLEU": 100, "chrF": 100})
    # An empty second reference would be the closest in length, and lift the brevity penalty.
    brief = score(["f g h i j", "p q r s"], answers)["BLEU"]
    assert brief == pytest.approx(100 * math.exp(1 - 15 / 9))


@pytest.mark.parametrize(
    ("outputs", "accepted"), [([], []), (["a"], [["a"], ["b"]]), (["a"], ["a"]), (["a"], [[]])]
)
def test_scoring_refuses_references_that_do_not_fit(outputs, accepted):
    with pytest.raises(ValueError, match="sentence"):
        score(outputs, accepted)


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("", "{zh}\t{en}"),
        ("English\t中文\n", "{en}\t{zh}"),
        ("", "CC-BY 2.0 by someone\t{zh}\t{en}"),
        ("", "{en}\t{zh}\tCC-BY 2.0 (France) Attribution: someone"),
        ("id\t中文\tlang\t英文\n", "s17\t{zh}\teng\t{en}"),
        ("english,chinese\n", '"{en}","{zh}"'),
    ],
)
def test_a_table_of_ones_own_pairs_is_read_in_either_direction(tmp_path, header, layout):
    path = tmp_path / "pairs.txt"
    text = header + "\n".join(layout.format(zh=zh, en=en.capitalize()) for zh, en in PAIRS)
    path.write_text(text, encoding="utf-8")
    assert read_sentence_pairs(path) == PAIRS
    assert read_sentence_pairs(path, into="chinese") == [pair[::-1] for pair in PAIRS]


def test_columns_that_cannot_be_told_apart_are_asked_for(tmp_path):
    path = tmp_path / "pairs.tsv"
    path.write_text("繁体\t简体\ten\n貓。\t猫。\ta cat.\n", encoding="utf-8")
    with pytest.raises(ValueError, match="columns="):
        read_sentence_pairs(path)
    assert read_sentence_pairs(path, columns=("简体", "en")) == PAIRS[:1]
    with pytest.raises(ValueError, match="is not Chinese"):
        read_sentence_pairs(path, columns=("en", "简体"))


def test_segmented_chinese_and_capitals_make_no_difference(tmp_path):
    (tmp_path / "a.tsv").write_text("我 喜欢 New York 和 猫 。\tI do.", encoding="utf-8")
    assert read_sentence_pairs(tmp_path / "a.tsv") == [("我喜欢new york和猫。", "i do.")]
    assert score(["i like cats a lot."], [["I like cats a lot."]])["BLEU"] == pytest.approx(100)


def test_english_into_chinese_trains_and_is_scored_by_characters():
    swapped = [pair[::-1] for pair in PAIRS]
    codec = Codec(swapped, min_count=1)
    examples = codec.encode(swapped)
    assert not any(UNK in source + target for source, target in examples)
    with seeded(0):
        model = Translator(codec, 32)
        train_translator(model, examples, examples, QUICK_RECIPE._replace(epochs=60))
    assert translate(model, codec, ENGLISH) == CHINESE
    assert look_up(["dogs don't like you."], swapped) == [swapped[3]]
    one_wrong = score(["我昨天在图书馆看见了她"], [["我昨天在图书馆看见了他"]])["BLEU"]
    assert one_wrong == pytest.approx(100 * (7 / 11) ** (1 / 4))  # 10/11 * 9/10 * 8/9 * 7/8
