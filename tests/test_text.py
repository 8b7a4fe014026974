import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.text import Vocab, clean, split, words

repeatable = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("speak of him\nwas", "speak of him was"),
        ("  Don't--stop, 42 times!\r\n", "don t stop times"),
        ("Привет, МИР!", "привет мир"),
        ("白日依山盡，黃河入海流。", "白日依山盡 黃河入海流"),
        (unicodedata.normalize("NFD", "Déjà vu"), "déjà vu"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("", ""),
    ],
)
def test_clean_keeps_the_letters_of_any_script(text, cleaned):
    assert clean(text) == cleaned


def test_words_keep_digits_and_drop_punctuation():
    assert words("The B52's café,\nopen “late”") == ["the", "b52", "s", "café", "open", "late"]


def test_unspaced_chinese_is_segmented_and_its_neighbours_are_left_whole():
    assert words("我喜欢北京café。") == ["我", "喜欢", "北京", "café"]
    assert words("我喜欢北京 他也喜欢上海") == ["我", "喜欢", "北京", "他", "也", "喜欢", "上海"]


def test_spaces_round_latin_words_do_not_count_as_segmenting():
    assert words("我在学习 Python 的用法") == ["我", "在", "学习", "python", "的", "用法"]


def test_chinese_that_is_already_segmented_is_left_alone():
    assert words("我 爱 机器学习 。") == ["我", "爱", "机器学习"]


@repeatable
@given(st.text())
def test_cleaning_twice_changes_nothing(text):
    assert clean(clean(text)) == clean(text)


@repeatable
@given(st.text(), st.text())
def test_a_line_break_never_fuses_words(first, second):
    assert words(first + "\n" + second) == words(first) + words(second)
    assert clean(first + "\r\n" + second).split() == clean(first).split() + clean(second).split()


@repeatable
@given(st.lists(st.text(max_size=2)))
def test_vocab_round_trips_and_ranks_by_count(tokens):
    vocab = Vocab(tokens)
    assert vocab.decode(vocab.encode(tokens)) == tokens
    assert vocab.counts[1:] == sorted(vocab.counts[1:], reverse=True)
    assert sum(vocab.counts) == len(tokens)


def test_vocab_iterates_and_decodes_to_lists():
    vocab = Vocab("abb")
    assert list(vocab) == ["<unk>", "b", "a"]
    assert vocab.decode([]) == []
    for one in ([1], torch.tensor([1]), torch.tensor(1), np.array([1]), [torch.tensor(1)]):
        assert vocab.decode(one) == ["b"]
    for outside in (-1, 3):
        with pytest.raises(IndexError, match="0 to 2"):
            vocab.decode([outside])


def test_rare_tokens_are_unknown_but_a_missing_pad_is_an_error():
    vocab = Vocab("abb", min_count=2)
    assert vocab.encode("abz") == [0, 1, 0]
    with pytest.raises(KeyError, match="<pad>"):
        vocab["<pad>"]
    with pytest.raises(KeyError, match="'z'"):
        Vocab("ab", reserved=()).encode("z")


def test_vocab_is_the_same_in_another_process(monkeypatch):
    code = "from helpers.text import Vocab; print(Vocab('the quick brown fox').tokens)"
    for seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        printed = subprocess.check_output([sys.executable, "-c", code], text=True)
        assert printed.strip() == str(Vocab("the quick brown fox").tokens)


def test_split_holds_out_the_end():
    assert split("abcdefghij") == ("abcdefghi", "j")
    with pytest.raises(ValueError, match="fraction"):
        split("abc", held_out=10)


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("infor\u00admation", "information"),
        ("infor\u200bmation", "information"),
        ("ＧＤＰ", "gdp"),
        ("ﬁnal", "final"),
        ("𝐁𝐨𝐥𝐝", "bold"),
        ("İstanbul", "istanbul"),
        ("ΛΌΓΟΣ", "λόγος"),
        ("می\u200cخواهم", "میخواهم"),
        ("\u200fكتـــاب", "كتاب"),
        ("ｶﾞｽ", "ガス"),
        ("\u2f08\ufe00", "人"),
        ("Java™", "java"),
        ("ภาษา\u200bไทย", "ภาษา ไทย"),
    ],
)
def test_a_word_has_one_form_however_it_was_typed(typed, plain):
    assert clean(typed) == plain and words(typed) == plain.split()


def test_a_token_that_is_missing_points_to_its_lower_case():
    with pytest.raises(KeyError, match="close spellings: 'intel'"):
        Vocab(["intel", "chip"])["Intel"]
