"""A trained character model: it writes text, scores text, and can be saved."""

import unicodedata
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from helpers.devices import choose_device
from helpers.files import atomic_write
from helpers.history import History
from helpers.sequence.decoding import continue_ids, next_token_probabilities
from helpers.sequence.network import Network, build_network
from helpers.sequence.scoring import bits_per_token
from helpers.text import Vocab, clean

FORMAT, VERSION = "sequence-course language model", 1


def characters(text: str, letters_only: bool) -> str:
    """Text as a model reads it: letters and spaces, or every character as it was written."""
    return clean(text) if letters_only else unicodedata.normalize("NFC", text).replace("\r\n", "\n")


@dataclass
class LanguageModel:
    """A network together with its vocabulary, so that it deals in text and not in ids."""

    network: Network = field(repr=False)
    vocab: Vocab
    letters_only: bool = True
    settings: dict[str, Any] = field(default_factory=dict)  # what build_network was given
    history: History = field(default_factory=History, repr=False)

    def generate(
        self,
        prefix: str = "",
        length: int = 100,
        *,
        temperature: float = 0.8,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> str:
        """Return the prefix and `length` more characters. Temperature 0 takes the likeliest."""
        if length < 0:
            raise ValueError(f"length must be 0 or more, not {length}")
        generator = None if seed is None else torch.Generator().manual_seed(seed)

        def choose(logits: Tensor) -> Tensor:
            p = next_token_probabilities(logits, temperature, top_k, top_p)
            return torch.multinomial(p, 1, generator=generator)

        banned = [self.vocab[token] for token in self.vocab.reserved]
        ids = continue_ids(
            self.network, self._encode(self._warm_up(prefix)), length, choose, banned
        )
        return prefix + "".join(self.vocab.decode(ids))

    def bits_per_character(self, text: str) -> float:
        """The mean surprise at each character after the first. Unseen characters count as <unk>."""
        return bits_per_token(self.network, self._encode(characters(text, self.letters_only)))

    def save(self, path: str | Path) -> None:
        """Write the model to one file, which `LanguageModel.load` reads on any device."""
        if not self.settings:
            raise ValueError("Only a model from train_language_model can be saved this way")
        contents = {
            "format": FORMAT,
            "version": VERSION,
            "settings": self.settings,
            "letters_only": self.letters_only,
            "counts": dict(zip(self.vocab.tokens, self.vocab.counts, strict=True)),
            "history": vars(self.history),
            "weights": {name: w.cpu() for name, w in self.network.state_dict().items()},
        }
        with atomic_write(path) as file:
            torch.save(contents, file)

    @classmethod
    def load(cls, path: str | Path, device: str | torch.device | None = None) -> "LanguageModel":
        """Read a saved model. Only tensors and plain values are unpacked: no code is run."""
        place = choose_device(device)
        with Path(path).expanduser().open("rb") as file:
            try:
                if zipfile.ZipFile(file).testzip() is not None:  # torch ignores the checksums
                    raise ValueError("a checksum is wrong")
                file.seek(0)
                saved = torch.load(file, map_location="cpu", weights_only=True)
                if not isinstance(saved, dict) or saved["format"] != FORMAT:
                    raise ValueError("it holds something else")
                if saved["version"] > VERSION:
                    raise ValueError("a newer release of the course wrote it; please upgrade")
                if saved["settings"].get("layers", 1) > len(saved["weights"]):
                    raise ValueError("it claims more layers than it holds")
                vocab = Vocab(saved["counts"])
                with torch.device("meta"):  # shapes only: the file supplies the numbers
                    network = build_network(len(vocab), **saved["settings"])
                network.load_state_dict(saved["weights"], assign=True)
                details = saved["letters_only"], saved["settings"], History(**saved["history"])
            except Exception as error:
                reason = error if type(error) is ValueError else "it is damaged or of another kind"
                raise ValueError(f"{path} cannot be read as a language model: {reason}") from error
        return cls(network.to(place).eval(), vocab, *details)

    def _warm_up(self, prefix: str) -> str:
        """The characters to read before writing. With no prefix, start a new line or word."""
        text = characters(prefix, self.letters_only)
        if self.letters_only and text and not clean(prefix[-1]):
            text += " "  # the prefix ends between two words
        if text.strip() and set(text.replace(" ", "")).isdisjoint(self.vocab):
            raise ValueError(f"The model has seen none of the characters in {prefix!r}")
        return text or next((gap for gap in "\n " if gap in self.vocab), self.vocab.tokens[1])

    def _encode(self, text: str) -> Tensor:
        device = next(self.network.parameters()).device
        return torch.tensor(self.vocab.encode(text), dtype=torch.long, device=device)
