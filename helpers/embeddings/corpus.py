"""A corpus as one array of word ids, read a piece at a time: four bytes a word."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from course_kernels.lexicon import Lexicon, renumber
from helpers.datasets import ALREADY_SPLIT, CORPORA, Source, text_blocks
from helpers.history import require_positive
from helpers.text import Vocab, space_words

MAX_BYTES = 4 * 10**9  # about 700 million words of English, which take 3 GB of memory
PIECE = 2**17  # characters numbered at a time


@dataclass(frozen=True)
class Corpus:
    """Sentence `i` is `ids[starts[i] : starts[i + 1]]`, empty if all its words were rare."""

    vocab: Vocab  # most frequent word first, nothing reserved
    ids: np.ndarray  # (words,) int32
    starts: np.ndarray  # (sentences + 1,) int64

    def __repr__(self) -> str:
        sizes = len(self.starts) - 1, len(self.ids), len(self.vocab)
        return "Corpus({:,} sentences, {:,} tokens, {:,} words)".format(*sizes)


def read_corpus(source: Source, min_count: int = 5) -> Corpus:
    """Read a named corpus or a text file. A line is a sentence, and rare words are dropped."""
    require_positive(min_count=min_count)
    path = os.path.expanduser(str(source))
    if source not in CORPORA and os.path.isfile(path) and os.path.getsize(path) > MAX_BYTES:
        raise ValueError(f"{source} is over the limit of {MAX_BYTES / 1e9:g} GB; use a part of it")

    lexicon, numbers, lines = Lexicon(), bytearray(), 1  # a bytearray grows without copying
    for piece in _pieces(source):
        spaced = piece if source in ALREADY_SPLIT else space_words(piece)
        numbers += lexicon.number(spaced).data
        lines += piece.count("\n")

    frequent = np.flatnonzero(lexicon.counts >= min_count)
    if not lexicon.size:
        raise ValueError(f"{source} has no words in it")
    if not len(frequent):
        raise ValueError(f"no word of {source} occurs {min_count} times; lower min_count")
    words = lexicon.spell(frequent)
    vocab = Vocab(dict(zip(words, lexicon.counts[frequent].tolist(), strict=True)), reserved=())
    final_id = np.full(lexicon.size, -1, np.int32)
    final_id[frequent] = vocab.encode(words)

    ids, starts = np.frombuffer(numbers, np.int32), np.zeros(lines + 1, np.int64)
    sentences = renumber(ids, final_id, starts)
    return Corpus(vocab, ids[: starts[sentences]], starts[: sentences + 1])


def _pieces(source: Source) -> Iterator[str]:
    """Cut a text at the ends of lines; a very long line is cut between words or clauses."""
    text = ""
    for block in text_blocks(source):
        text, start = text + block, 0
        while len(text) - start > PIECE:
            ends = (text.rfind(mark, start, start + PIECE) + 1 for mark in "\n \t。，、,.")
            end = next(filter(None, ends), start + PIECE)
            yield text[start:end]
            start = end
        text = text[start:]
    yield text + "\n"
