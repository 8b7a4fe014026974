"""Numbering the words of a text with a compiled hash table."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import count

import numpy as np

from course_kernels.compiler import compiled

NEWLINE, SPACE = ord("\n"), ord(" ")
END_OF_LINE = -1
# Each word's number, with END_OF_LINE after each sentence; each number's count; and their words.
Numbered = tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], list[str]]]


def number_words(pieces: Iterable[str]) -> Numbered:
    """Number the words of a text in which only spaces and newlines stand between them."""
    lexicon, numbers = Lexicon(), bytearray()  # a bytearray grows without copying
    for piece in pieces:
        numbers += lexicon.number(piece).data
    return np.frombuffer(numbers, np.int32), lexicon.counts[: lexicon.size], lexicon.spell


def number_token_lists(sentences: Iterable[list[str]]) -> Numbered:
    """The same for tokens, which may hold any character."""
    met: dict[str, int] = defaultdict(count().__next__)
    found = array("i")
    for sentence in sentences:
        found.extend(map(met.__getitem__, sentence))
        found.append(END_OF_LINE)
    numbers, words = np.frombuffer(found, np.int32), list(met)
    counts = np.zeros(len(words) + 1, np.int64)  # END_OF_LINE is counted in the last place
    np.add.at(counts, numbers, 1)
    return numbers, counts[:-1], lambda chosen: [str(words[i]) for i in chosen.tolist()]


def renumber(numbers: np.ndarray, final_id: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Swap in the final ids, in place, and drop words whose id is -1. Returns ids and starts."""
    starts = np.zeros(_count_lines(numbers) + 1, np.int64)
    sentences = _renumber(numbers, final_id, starts)
    return numbers[: starts[sentences]], starts[: sentences + 1]


class Lexicon:
    """Numbers words in the order they are met, and counts them, without making Python strings."""

    def __init__(self) -> None:
        self.size = 0
        self.letters = np.zeros(0, np.uint8)  # every distinct word in UTF-8, a space after each
        self.offsets = np.zeros(1, np.int64)  # where each word begins in `letters`
        self.counts = np.zeros(0, np.int64)
        self.table = np.zeros(0, np.int32)  # a hash table of word numbers, -1 where empty

    def number(self, spaced: str) -> np.ndarray:
        """The number of each word, with END_OF_LINE for each newline."""
        text = np.frombuffer(bytearray(spaced + " ", "utf-8"), np.uint8)
        most_letters, most_words = self.offsets[self.size] + len(text), self.size + len(text) // 2
        if most_letters > len(self.letters):
            self.letters = np.pad(self.letters, (0, most_letters))
        if most_words >= len(self.counts):
            self._grow(1 << most_words.bit_length())
        return self._scan(text, self.counts)

    def spell(self, numbers: np.ndarray) -> list[str]:
        letters, ends = self.letters.tobytes(), self.offsets[numbers + 1] - 1
        spans = zip(self.offsets[numbers].tolist(), ends.tolist(), strict=True)
        return [letters[start:end].decode() for start, end in spans]

    def _grow(self, capacity: int) -> None:
        """Move to a larger table, by reading the words met so far into it."""
        self.counts = np.pad(self.counts, (0, capacity - len(self.counts)))
        self.offsets = np.pad(self.offsets, (0, capacity + 1 - len(self.offsets)))
        known = self.letters[: self.offsets[self.size]]
        self.table, self.size = np.full(2 * capacity, -1, np.int32), 0
        self._scan(known, np.zeros_like(self.counts))

    def _scan(self, text: np.ndarray, counts: np.ndarray) -> np.ndarray:
        numbers = np.empty(len(text), np.int32)
        found, self.size = _scan_words(
            text, self.table, self.letters, self.offsets, counts, self.size, numbers
        )
        return numbers[:found]


@compiled
def _scan_words(
    text: np.ndarray,
    table: np.ndarray,
    letters: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    size: int,
    numbers: np.ndarray,
) -> tuple[int, int]:
    """Fill in `numbers`. Returns how many were written, and the lexicon's new size."""
    found, start, code = 0, 0, 0
    for end in range(len(text)):
        if text[end] > SPACE:
            code = (code ^ text[end]) * 0x2545F4914F6CDD1D  # wraps round at 64 bits
            continue
        length = end - start
        if length > 0:
            slot = code >> 32
            while True:  # try slot after slot, until one holds this word or is free for it
                slot = (slot + 1) & (len(table) - 1)
                word = table[slot]
                if word < 0:
                    word, table[slot] = size, size
                    for i in range(length):
                        letters[offsets[size] + i] = text[start + i]
                    letters[offsets[size] + length] = SPACE
                    offsets[size + 1] = offsets[size] + length + 1
                    size += 1
                    break
                if offsets[word + 1] - offsets[word] == length + 1:
                    differences = 0
                    for i in range(length):
                        differences |= letters[offsets[word] + i] ^ text[start + i]
                    if not differences:
                        break
            counts[word] += 1
            numbers[found] = word
            found += 1
        if text[end] == NEWLINE:
            numbers[found] = END_OF_LINE
            found += 1
        start, code = end + 1, 0
    return found, size


@compiled
def _count_lines(numbers: np.ndarray) -> int:
    lines = 0
    for number in numbers:
        lines += number == END_OF_LINE
    return lines


@compiled
def _renumber(ids: np.ndarray, final_id: np.ndarray, starts: np.ndarray) -> int:
    """Swap in the final ids and close up the gaps, in place. Returns the number of sentences."""
    kept, sentences, blank = 0, 0, True
    for number in ids:
        if number == END_OF_LINE and not blank:
            sentences += 1
            starts[sentences] = kept
        elif number != END_OF_LINE and final_id[number] >= 0:
            ids[kept] = final_id[number]
            kept += 1
        blank = number == END_OF_LINE
    return sentences
