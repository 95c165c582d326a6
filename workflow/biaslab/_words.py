"""The words of a text, in any script."""

import re
import unicodedata
from functools import cache

# Thai, Lao, Burmese, Khmer, kana and Han, which put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"


def words_of(text: str) -> list[str]:
    """In lower case, without single Latin letters. An emoji is a word.

    In a script without spaces, every run of one to three characters stands in for a word.
    """
    if text.isascii():
        return re.findall(r"\w\w+", text.lower())
    found = []
    for run, word in _pattern().findall(unicodedata.normalize("NFKC", text).lower()):
        found += [run[i : i + n] for n in (1, 2, 3) for i in range(len(run) - n + 1)]
        if len(word) > 1 or not word.isascii():
            found.append(word)
    return found


@cache
def _pattern() -> re.Pattern[str]:
    """Python's \\w leaves out combining marks, such as the vowel signs of Hindi."""
    letters = map(chr, range(0x300, 0x1F000))
    marks = "".join(c for c in letters if unicodedata.category(c)[0] == "M" and c != "\ufe0f")
    return re.compile(f"([{_UNSPACED}]+)|((?:[^\\W{_UNSPACED}]|[{marks}\u200c])+|[{_EMOJI}])")
