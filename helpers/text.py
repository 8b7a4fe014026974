"""From text to tokens, and from tokens to ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

UNKNOWN = "<unk>"
HAN = "[\u3400-\u9fff\U00020000-\U0003ffff]"  # Chinese characters
Tokens = TypeVar("Tokens", bound=Sequence)


def _blank_out(text: str, keep: str) -> str:
    """Lower-case a text, then put a space for each character outside the categories `keep`.

    Unicode's categories are L for letters, M for accents and N for digits. Newlines stay.
    """
    text = unicodedata.normalize("NFC", text.lower())  # "e" + accent becomes the one letter "é"
    if text.isascii():
        return text.translate({code: _kept(code, keep) for code in range(128)})
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)  # each character's number
    table = np.zeros(codes.max() + 1, np.uint32)
    table[codes] = 1
    for code in np.flatnonzero(table):  # each distinct character is judged once
        table[code] = _kept(int(code), keep)
    return table[codes].tobytes().decode("utf-32-le")


def _kept(code: int, keep: str) -> int:
    return code if chr(code) == "\n" or unicodedata.category(chr(code))[0] in keep else ord(" ")


def clean(text: str) -> str:
    """Keep lower-case letters of any script, with one space wherever anything else stood."""
    return " ".join(_blank_out(text, keep="LM").split())


def space_words(text: str) -> str:
    """Lower-case a text and leave only spaces and newlines between its words.

    A word is a run of letters and digits. Chinese is segmented, except on lines where its
    writer has already put spaces between the words.
    """
    spaced = _blank_out(text, keep="LMN")
    if spaced.isascii() or not re.search(HAN, spaced):
        return spaced
    import rjieba

    def segment(run: re.Match[str]) -> str:
        return f" {' '.join(rjieba.cut(run[0]))} "

    return "\n".join(
        line if _has_word_spaces(original) else re.sub(f"{HAN}+", segment, line)
        for original, line in zip(text.split("\n"), spaced.split("\n"), strict=True)
    )


def _has_word_spaces(line: str) -> bool:
    """Chinese words average under two characters; clauses set apart by spaces are longer."""
    pieces = sum(bool(re.search(HAN, piece)) for piece in line.split())
    return bool(re.search(rf"{HAN}\s+{HAN}", line)) and len(re.findall(HAN, line)) <= 3 * pieces


def words(text: str) -> list[str]:
    """Split a text into lower-case words."""
    return space_words(text).split()


def split(tokens: Tokens, held_out: float = 0.1) -> tuple[Tokens, Tokens]:
    """Cut a sequence in two: the start to learn from, and the end to be scored on."""
    if not 0 < held_out < 1:
        raise ValueError(f"held_out is a fraction between 0 and 1, not {held_out}")
    cut = int(len(tokens) * (1 - held_out))
    return tokens[:cut], tokens[cut:]  # type: ignore[return-value]


class Vocab:
    """Numbers tokens: the reserved ones first, then the rest from most to least frequent.

    Give it tokens, or a mapping of tokens to counts. Ties go to the token met first.
    """

    def __init__(
        self,
        tokens: Iterable[str] | Mapping[str, int],
        min_count: int = 1,
        reserved: Sequence[str] = (UNKNOWN,),
    ) -> None:
        counts = Counter(tokens)
        frequent = [token for token, count in counts.most_common() if count >= min_count]
        self.reserved = tuple(reserved)
        self.tokens = list(dict.fromkeys([*reserved, *frequent]))
        self.ids = {token: index for index, token in enumerate(self.tokens)}
        self.counts = [counts[token] for token in self.tokens]

    def __len__(self) -> int:
        return len(self.tokens)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tokens)

    def __contains__(self, token: object) -> bool:
        return token in self.ids

    def __getitem__(self, token: str) -> int:
        """The id of a token that is in the vocabulary. Any other is an error."""
        if token not in self.ids:
            raise KeyError(f"{token!r} is not in the vocabulary")
        return self.ids[token]

    def __repr__(self) -> str:
        return f"Vocab({len(self):,} tokens)"

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """Turn tokens into ids. An unseen token becomes <unk>, if the vocabulary has one."""
        if UNKNOWN not in self.ids:
            return [self[token] for token in tokens]
        unknown = self.ids[UNKNOWN]
        return [self.ids.get(token, unknown) for token in tokens]

    def decode(self, ids: Any) -> list[str]:
        """Turn a list, array or tensor of ids into a list of tokens."""
        numbers = np.atleast_1d(ids.tolist() if hasattr(ids, "tolist") else ids).tolist()
        if any(not 0 <= number < len(self) for number in numbers):
            raise IndexError(f"ids run from 0 to {len(self) - 1}")
        return [self.tokens[number] for number in numbers]
