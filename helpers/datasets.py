"""Named corpora and a user's own files, as text."""

import lzma
import os
import warnings
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from helpers.files import read_blocks

Source = str | Path | list[str]  # a name from CORPORA, the path of a text file, or lines

_PACKAGE = Path(__file__).parent
# A wheel carries the data inside the package; a checkout keeps it next door.
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"

TIME_MACHINE_URL = (
    "https://raw.githubusercontent.com/d2l-ai/d2l-en/"
    "99ca17fd7e17961d1c4b3376ceebf8bf55a8d684/data/timemachine.txt"
)
TIME_MACHINE_SHA256 = "8424dbd9532ac81f7e5f0b6add90e6952baea29158309d7d1bf3884f4e12c516"


class DownloadError(OSError):
    """A corpus is neither on this computer nor within reach."""


def bundled(name: str, *members: str) -> str:
    """Read a file of `data/`, unpacked. Of a zip file, read the members named, or all."""
    path = DATA / name
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return "\n".join(archive.read(m).decode() for m in members or archive.namelist())
    packed = path.read_bytes()
    return (lzma.decompress(packed) if path.suffix == ".xz" else packed).decode("utf-8-sig")


def download_folder() -> Path:
    """Where downloads are kept: `COURSE_DATA` if it is set, else the user's cache folder."""
    import pooch

    return Path(os.environ.get("COURSE_DATA") or pooch.os_cache("sequence-course")).expanduser()


def time_machine_path() -> Path:
    """Where The Time Machine is, or will be once it has been downloaded."""
    return download_folder() / "timemachine.txt"


def fetch(url: str, checksum: str, path: Path) -> Path:
    """Download a file, unless `path` already holds it."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, checksum, path.name, path.parent)
    except (OSError, ValueError) as error:  # ValueError: what arrived has another checksum
        raise DownloadError(
            f"{path.name} could not be downloaded. Fetch {url} some other way and save it as {path}"
        ) from error
    return path


def fetch_time_machine() -> Path:
    return fetch(TIME_MACHINE_URL, TIME_MACHINE_SHA256, time_machine_path())


def _penn_treebank(split: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # the package's source has stray backslashes
        import treebank
    return treebank.penn[split].rstrip("\n") + "\n"


CORPORA: dict[str, Callable[[], str]] = {
    "persuasion": partial(bundled, "books.zip", "austen-persuasion.txt"),
    "alice": partial(bundled, "books.zip", "carroll-alice.txt"),
    "books": partial(bundled, "books.zip"),
    "speeches": partial(bundled, "state_of_the_union.txt.xz"),
    "books_and_speeches": lambda: read_text("books") + "\n" + read_text("speeches"),
    "tang": partial(bundled, "tang_quatrains.txt.xz"),
    "ptb": partial(_penn_treebank, "train"),
    "ptb_valid": partial(_penn_treebank, "valid"),
    "ptb_test": partial(_penn_treebank, "test"),
    "time_machine": lambda: fetch_time_machine().read_text(encoding="utf-8"),
}
# These come split into words at spaces, with tokens such as "<unk>" and "n't" to be kept whole.
ALREADY_SPLIT = {"ptb", "ptb_valid", "ptb_test"}


def text_blocks(source: Source) -> Iterator[str]:
    """Yield a corpus in pieces, so that a large file is never in memory all at once.

    A piece may end anywhere, even in the middle of a word.
    """
    if isinstance(source, str) and source in CORPORA:
        yield CORPORA[source]()
        return
    if isinstance(source, list):
        yield "\n".join(source)
        return
    path = Path(source).expanduser()
    if not os.path.exists(path):
        raise FileNotFoundError(
            f"{str(source)[:200]!r} is neither a file nor a corpus ({', '.join(CORPORA)})"
        )
    blank = True
    for block in read_blocks(path):
        blank = blank and not block.strip()
        yield block
    if blank:
        raise ValueError(f"{path} is empty")


def read_text(source: Source) -> str:
    """Return the whole of a named corpus or of a text file."""
    return "".join(text_blocks(source))
