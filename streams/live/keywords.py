"""What --match means."""

import re
import unicodedata
from collections.abc import Callable, Sequence

# A letter or digit, but not of a script that leaves words unspaced or joins particles to them.
_SPACED = r"[^\W\u0e00-\u0eff\u1000-\u11ff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def _pattern(words: str) -> str:
    parts = _folded(words).split()
    before = f"(?<!{_SPACED})" if re.match(_SPACED, parts[0][0]) else ""
    after = f"(?!{_SPACED})" if re.match(_SPACED, parts[-1][-1]) else ""
    return before + r"\s+".join(map(re.escape, parts)) + after


def matcher(wanted: Sequence[str]) -> Callable[[str], bool]:
    """Whether a text has any of these whole words or phrases, in any case."""
    search = re.compile("|".join(map(_pattern, wanted))).search
    return lambda text: search(_folded(text)) is not None
