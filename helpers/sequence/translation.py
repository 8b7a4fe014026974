"""Chinese sentences and their English translations: a fair split, batches, a baseline, scores."""

import math
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import torch
from sacrebleu import BLEU, CHRF
from torch import Tensor

from helpers.datasets import bundled
from helpers.text import UNKNOWN, Vocab

Pair = tuple[str, str]  # Chinese, English
Example = tuple[list[int], list[int]]  # the same, as ids
RESERVED = (UNKNOWN, "<pad>", "<bos>", "<eos>")
UNK, PAD, BOS, EOS = range(4)


def normalise(sentence: str) -> str:
    """Lower case, with plain forms for full-width punctuation and curly apostrophes."""
    return unicodedata.normalize("NFKC", sentence).lower().replace("’", "'").strip()


def read_sentence_pairs() -> list[Pair]:
    """Tatoeba's pairs, normalised, each once. A sentence may be in several pairs."""
    rows = (line.split("\t") for line in bundled("tatoeba_zh_en.tsv.xz").splitlines())
    return list(dict.fromkeys((normalise(row[1]), normalise(row[3])) for row in rows))


def bare(sentence: str) -> str:
    """Only the letters and digits: sentences that agree in these count as the same sentence."""
    return re.sub(r"\W", "", sentence)


def families(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Group the pairs that share a sentence, directly or through a chain of other pairs."""
    holding = defaultdict(list)
    for pair in pairs:
        for sentence in pair:
            holding[bare(sentence)].append(pair)
    found, placed = [], set()
    for pair in pairs:
        family, waiting = [], [pair]
        while waiting:
            if (member := waiting.pop()) not in placed:
                placed.add(member)
                family.append(member)
                for sentence in member:  # its relatives join the queue, once only
                    waiting += holding.pop(bare(sentence), [])
        if family:
            found.append(family)
    return found


def split_pairs(pairs: Sequence[Pair], longest: int) -> list[list[Pair]]:
    """Training, validation and test pairs, with at most `longest` Chinese characters.

    Whole families are dealt out, 94%, 2% and 4% of them, in the same way on every call.
    """
    groups = families(pairs)
    random.Random(0).shuffle(groups)
    test, validation = int(0.04 * len(groups)), int(0.06 * len(groups))
    parts = groups[validation:], groups[test:validation], groups[:test]
    return [[p for family in part for p in family if len(p[0]) <= longest] for part in parts]


def references(pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """Each Chinese sentence, with all its translations."""
    found = defaultdict(list)
    for chinese, english in pairs:
        found[chinese].append(english)
    return dict(found)


def english_tokens(sentence: str) -> list[str]:
    """Words, endings such as 's, and punctuation marks."""
    return re.findall(r"'?\w+|\S", sentence)


def pad(rows: Sequence[Sequence[int]], device: torch.device | None = None) -> Tensor:
    """Lists of ids as one tensor, (batch, time), the shorter ones filled out with <pad>."""
    width = max(map(len, rows))
    return torch.tensor([[*row, *[PAD] * (width - len(row))] for row in rows], device=device)


class Codec:
    """Both vocabularies, built from training pairs: Chinese characters and English words."""

    def __init__(self, pairs: Sequence[Pair], min_count: int) -> None:
        self.chinese = Vocab("".join(zh for zh, _ in pairs), 2, RESERVED)
        self.english = Vocab(english_tokens(" ".join(en for _, en in pairs)), min_count, RESERVED)

    def source(self, chinese: str) -> list[int]:
        return [*self.chinese.encode(normalise(chinese)), EOS]

    def target(self, english: str) -> list[int]:
        return [BOS, *self.english.encode(english_tokens(normalise(english))), EOS]

    def encode(self, pairs: Sequence[Pair]) -> list[Example]:
        return [(self.source(chinese), self.target(english)) for chinese, english in pairs]

    def text(self, ids: Sequence[int]) -> str:
        """English ids as a sentence, with no space before an ending or a closing mark."""
        return re.sub(r" (?=['.,?!:;])", "", " ".join(self.english.decode(ids)))


def pair_batches(
    examples: Sequence[Example], size: int, device: torch.device | None = None
) -> list[tuple[Tensor, Tensor]]:
    """Padded (source, target) batches in random order, each of examples of much the same length."""
    shuffled = [examples[i] for i in torch.randperm(len(examples)).tolist()]
    shuffled.sort(key=lambda example: (len(example[0]), len(example[1])))  # ties stay shuffled
    batches = []
    for index in torch.randperm(math.ceil(len(examples) / size)).tolist():
        sources, targets = zip(*shuffled[index * size : (index + 1) * size], strict=True)
        batches.append((pad(sources, device), pad(targets, device)))
    return batches


def look_up(sentences: Sequence[str], pairs: Sequence[Pair]) -> list[Pair]:
    """The baseline: for each sentence, the pair whose Chinese is most like it.

    Likeness is the cosine between sets of characters and character pairs; rare ones count more.
    """

    def pieces(text: str) -> dict[str, None]:
        return dict.fromkeys([*text, *map(str.__add__, text, text[1:])])

    holders = defaultdict(list)
    for row, (chinese, _) in enumerate(pairs):
        for piece in pieces(chinese):
            holders[piece].append(row)
    rows = {piece: np.array(found) for piece, found in holders.items()}
    weight = {piece: math.log(1 + len(pairs) / len(found)) for piece, found in rows.items()}

    def overlap(shared: Sequence[str]) -> np.ndarray:
        total = np.zeros(len(pairs))
        for piece in shared:
            total[rows[piece]] += weight[piece]
        return total

    size = np.sqrt(overlap(list(rows)))
    likeness = (overlap([p for p in pieces(text) if p in rows]) / size for text in sentences)
    return [pairs[scores.argmax()] for scores in likeness]


def score(outputs: Sequence[str], accepted: Sequence[Sequence[str]]) -> dict[str, float]:
    """sacrebleu's BLEU and chrF, 0 to 100, for outputs that each have one or more references."""
    if not outputs or len(outputs) != len(accepted):
        raise ValueError(f"Cannot score {len(outputs)} outputs on {len(accepted)} sentences")
    if any(isinstance(choices, str) or not choices for choices in accepted):
        raise ValueError("Each sentence needs a list of one or more references")
    columns: list = list(zip_longest(*accepted))  # sacrebleu wants all first references, and so on
    return {
        "BLEU": BLEU().corpus_score(outputs, columns).score,
        "chrF": CHRF().corpus_score(outputs, columns).score,
    }
