"""Properties of byte-pair encoding."""

import re
from collections import Counter
from itertools import pairwise

from hypothesis import example, given, settings
from hypothesis import strategies as st

from helpers import bpe

# Few letters, so that pairs repeat and overlap; two of them take several bytes.
repetitive = st.text("aab é月\n.", max_size=80)
any_text = st.text(max_size=80) | repetitive
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def replay(text, merges):
    """Each chunk's symbols after making every merge in turn."""
    spelt = [bpe.single_bytes(chunk) for chunk in bpe.chunks_of(text)]
    for pair in merges:
        spelt = [bpe.merge(symbols, pair) for symbols in spelt]
    return spelt


@seeded
@given(symbols=st.lists(st.sampled_from([b"a", b"b", b"xa", b"bx"])), second=st.sampled_from("ab"))
@example(symbols=[b"xa", b"b"], second="b")
@example(symbols=[b"a", b"a", b"a"], second="a")
def test_a_merge_glues_whole_symbols_from_the_left(symbols, second):
    fenced = "".join(f"<{symbol.decode()}>" for symbol in symbols)
    wanted = re.findall(rb"<(\w+)>", fenced.replace(f"<a><{second}>", f"<a{second}>").encode())
    before = list(symbols)
    assert bpe.merge(symbols, (b"a", second.encode())) == wanted
    assert symbols == before


@seeded
@given(training=repetitive, text=any_text)
@example(training="", text="")
@example(training="a a a", text="\ufeffe\u0301_\r\n\x00\x1c\x85  🙂 ")
def test_any_text_comes_back_from_known_tokens(training, text):
    merges = bpe.learn_merges(training, 30)
    tokens = bpe.encode(text, merges)
    assert bpe.decode(tokens) == text
    assert {token for token in tokens if len(token) != 1} <= {a + b for a, b in merges}


@seeded
@given(training=repetitive, text=repetitive)
@example(training="bc.bc.bc.ab.ab", text="abc")
def test_encoding_equals_making_the_merges_in_order(training, text):
    merges = bpe.learn_merges(training, 30)
    for sample in (training, text):
        assert bpe.encode(sample, merges) == sum(replay(sample, merges), [])


@seeded
@given(training=repetitive, limit=st.integers(0, 30))
def test_each_merge_is_a_commonest_pair_by_a_fresh_count(training, limit):
    merges = bpe.learn_merges(training, limit)
    counts = [
        Counter(pair for symbols in replay(training, merges[:n]) for pair in pairwise(symbols))
        for n in range(len(merges) + 1)
    ]
    for pair, count in zip(merges, counts, strict=False):
        assert count[pair] == max(count.values()) >= 2
    assert len(merges) <= limit
    assert len(merges) == limit or max(counts[-1].values(), default=0) < 2


@seeded
@given(training=repetitive, limit=st.integers(0, 10))
def test_a_shorter_list_is_the_start_of_a_longer_and_no_symbol_is_made_twice(training, limit):
    merges = bpe.learn_merges(training, 30)
    assert bpe.learn_merges(training, limit) == merges[:limit]
    assert len({a + b for a, b in merges}) == len(merges)
