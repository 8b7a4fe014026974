"""The counting models, against nltk, arithmetic by hand and the course's reference scores."""

import math
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.lm import KneserNeyInterpolated
from nltk.util import everygrams

from helpers.datasets import read_text
from helpers.sequence.ngrams import KneserNey, count_grams, kneser_ney_counts, mean_surprise
from helpers.text import clean, split

TEXT = "xylophones the cat sat on the mat and then the rat sat on that hat"


def nltk_model(text, order, discount):
    tokens = ["<s>", *text]
    model = KneserNeyInterpolated(order, discount)
    model.fit([everygrams(tokens, max_len=order)], tokens)
    return model


@pytest.mark.parametrize(("order", "discount"), [(2, 0.75), (3, 0.75), (3, 0.2), (5, 0.9)])
def test_probabilities_are_nltks_apart_from_the_share_kept_for_unknowns(order, discount):
    ours, theirs = KneserNey(TEXT, order, discount), nltk_model(TEXT, order, discount)
    alphabet = sorted(set(TEXT))
    for context in [*count_grams(TEXT, order - 1), *count_grams("the rat hat a zoo", order - 1)]:
        # nltk gives an unknown character nothing; we take its share evenly from the known ones.
        share = ours.probability(context, "?") / len(alphabet)
        found = [ours.probability(context, c) + share for c in alphabet]
        assert found == pytest.approx([theirs.score(c, tuple(context)) for c in alphabet])


def test_a_bigram_by_hand():
    model = KneserNey("abab", order=2, discount=0.5)  # a follows b and the start; b follows a
    a, b, unknown = (1.5 + 1 / 3) / 3, (0.5 + 1 / 3) / 3, (1 / 3) / 3
    assert [model.probability("", c) for c in "ab?"] == pytest.approx([a, b, unknown])
    after_a = [0.5 * a / 2, (1.5 + 0.5 * b) / 2, 0.5 * unknown / 2]
    assert [model.probability("a", c) for c in "ab?"] == pytest.approx(after_a)


def test_shorter_grams_count_their_different_predecessors():
    assert kneser_ney_counts("qu qu au", 2) == {
        **{"qu": 2, "u ": 2, " q": 1, " a": 1, "au": 1},
        **{"q": 2, "u": 2, " ": 1, "a": 1},
    }


@settings(deadline=None, database=None)
@given(
    text=st.text("abc 月", min_size=5, max_size=30),
    context=st.text("abcd 月", max_size=6),
    order=st.integers(1, 5),
    discount=st.floats(0.01, 1),
)
def test_known_characters_and_one_unknown_share_all_the_probability(text, context, order, discount):
    model = KneserNey(text, order, discount)
    chances = [model.probability(context, c) for c in {*text, "?"}]
    assert min(chances) > 0 and sum(chances) == pytest.approx(1)


def test_a_character_seen_only_at_the_start_is_known():
    model = KneserNey("xabab", order=3)
    assert model.probability("", "x") > model.probability("", "?")


def test_scores_are_a_distribution_over_whole_continuations():
    model = KneserNey("abbabaab", order=3)
    texts = ["a" + "".join(rest) for rest in product("abz", repeat=4)]
    assert sum(2 ** (-4 * model.bits_per_character(t)) for t in texts) == pytest.approx(1)


def test_each_character_is_scored_once_on_what_came_before():
    asked = []

    def probability(context, character):
        asked.append((context, character))
        return 0.25

    assert mean_surprise(probability, "abcde", order=3) == 2
    assert asked == [("a", "b"), ("ab", "c"), ("bc", "d"), ("cd", "e")]
    assert mean_surprise(lambda context, character: 0, "ab", order=2) == math.inf


@pytest.mark.parametrize(
    ("source", "order", "bits"),
    [
        ("persuasion", 3, 2.59),
        ("persuasion", 5, 1.78),
        ("persuasion", 7, 1.69),
        ("alice", 7, 1.81),
    ],
)
def test_reference_scores(source, order, bits):
    train, held_out = split(clean(read_text(source)))
    assert KneserNey(train, order).bits_per_character(held_out) == pytest.approx(bits, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("abc", 0), "order must be above 0"),
        (("ab", 3), "3 characters or more"),
        (("abc", 2, 0), "discount above 0"),
        (("abc", 2, 1.5), "up to 1"),
    ],
)
def test_bad_settings_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        KneserNey(*arguments)


def test_one_character_cannot_be_scored():
    with pytest.raises(ValueError, match="at least two characters"):
        KneserNey(TEXT, 3).bits_per_character("a")
