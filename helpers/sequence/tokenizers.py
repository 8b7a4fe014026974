"""The ways in which a language model cuts text into tokens, and joins them up again.

Joining gives back exactly the text that was cut, so all their bits per character can be compared.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import regex

from helpers import bpe
from helpers.sequence.ngrams import KneserNey
from helpers.text import HAN, Vocab, pieces, segment

WORD = rf"(?:(?!{HAN})[\p{{L}}\p{{M}}\p{{N}}])"  # a character of a script that spaces its words
BPE_SAMPLE = 300  # characters to learn from for each piece; the whole of a long text takes long


@dataclass
class Characters:
    """Each character is a token."""

    def split(self, text: Sequence[str]) -> Iterable[str]:
        return text

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)

    def vocab(self, text: Sequence[str], size: int | None = None) -> Vocab:
        return Vocab(dict(Counter(text).most_common(size)))

    def spelling_bits(self, tokens: Sequence[str], vocab: Vocab) -> float:
        """What the unknown ones among these tokens cost, on top of the bits for <unk>."""
        return 0.0


class Words(Characters):
    """Words, and each other character. One space between two words goes without saying."""

    def split(self, text: Sequence[str]) -> Iterator[str]:
        pattern = rf"({WORD}+)(?: (?={WORD}))?|({HAN}+)|(.)"
        for match in regex.finditer(pattern, text, regex.DOTALL):
            word, chinese, other = match.groups()
            yield from segment(chinese) if chinese else [word or other]

    def join(self, tokens: Sequence[str]) -> str:
        spaced = (" " * self.apart(before, token) + token for before, token in pairwise(tokens))
        return "".join([*tokens[:1], *spaced])

    def apart(self, before: str, after: str) -> bool:
        return bool(regex.match(WORD, before) and regex.match(WORD, after))

    def vocab(self, text: Sequence[str], size: int | None = None) -> Vocab:
        """Words that are seen only once become <unk>, so the model learns when to expect one."""
        return Vocab(dict(Counter(self.split(text)).most_common(size or 10_000)), min_count=2)

    def spelling_bits(self, tokens: Sequence[str], vocab: Vocab) -> float:
        """An unknown word is spelt out, to its end, by a trigram model of the known words."""
        speller = KneserNey("\n\n" + "\n".join(vocab.tokens[1:]) + "\n", order=3)
        unknown = Counter(f"\n{token}\n" for token in tokens if token not in vocab)
        return sum(
            -count * math.log2(speller.probability(word[max(0, t - 2) : t], word[t]))
            for word, count in unknown.items()
            for t in range(1, len(word))
        )


class Given(Words):
    """The user's own tokens, with one for each line break. A plain text is cut at its spaces."""

    def split(self, text: Sequence[str]) -> Iterator[str]:
        return iter(regex.findall(r"\S+|\n", text) if isinstance(text, str) else text)

    def apart(self, before: str, after: str) -> bool:
        return "\n" not in (before, after)


@dataclass
class BytePairs(Characters):
    """BPE pieces, of which none is ever unknown. A piece's bytes are kept as Latin-1 characters."""

    merges: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def learn(cls, text: str, size: int | None) -> "BytePairs":
        if (size := size or 1000) < 256:
            raise ValueError(f"vocab_size must be at least the 256 single bytes, not {size}")
        every = math.ceil(len(text) / (BPE_SAMPLE * size))
        merges = bpe.learn_merges("".join(list(pieces([text], 10_000))[::every]), size - 256)
        return cls([(a.decode("latin-1"), b.decode("latin-1")) for a, b in merges])

    def split(self, text: Sequence[str]) -> Iterator[str]:
        merges = [(a.encode("latin-1"), b.encode("latin-1")) for a, b in self.merges]
        for piece in pieces([str(text)], 2**20):
            yield from (token.decode("latin-1") for token in bpe.encode(piece, merges))

    def join(self, tokens: Sequence[str]) -> str:
        return bpe.decode(token.encode("latin-1") for token in tokens)

    def vocab(self, text: Sequence[str], size: int | None = None) -> Vocab:
        every_piece = [*map(chr, range(256)), *map("".join, self.merges)]
        return Vocab(dict.fromkeys(every_piece, 0) | Counter(self.split(text)), min_count=0)


TOKENIZERS = {"characters": Characters, "words": Words, "bpe": BytePairs, "given": Given}


def learn_tokenizer(kind: str, text: Sequence[str], size: int | None) -> Characters:
    """The tokenizer of this kind for a training text. A list of tokens is already cut."""
    if kind not in ("characters", "words", "bpe"):
        raise ValueError(f"tokens must be 'characters', 'words' or 'bpe', not {kind!r}")
    if isinstance(text, str):
        return BytePairs.learn(text, size) if kind == "bpe" else TOKENIZERS[kind]()
    if kind == "bpe":
        raise ValueError("Token lists are taken as they are; for BPE, give lines of text")
    return Characters() if kind == "characters" and set(map(len, text)) == {1} else Given()
