"""`str.translate` for long texts. Beyond ASCII, Python's own looks up every character anew."""

from collections.abc import Callable

import numpy as np


def translate(text: str, replacement: Callable[[str], str]) -> str:
    """`"".join(map(replacement, text))`, asking about each distinct character only once."""
    if text.isascii():
        return text.translate({code: replacement(chr(code)) for code in range(128)})
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    table = np.zeros(codes.max() + 1, np.uint32)
    table[codes] = 1
    uneven = {}  # replacements that are not one character long
    for code in np.flatnonzero(table).tolist():
        new = replacement(chr(code))
        if len(new) != 1:
            uneven[chr(code)] = new
        table[code] = ord(new) if len(new) == 1 else code
    text = table[codes].tobytes().decode("utf-32-le", "surrogatepass")
    for old, new in uneven.items():  # right so long as no replacement holds one of these again
        text = text.replace(old, new)
    return text
