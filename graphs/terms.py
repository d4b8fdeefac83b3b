"""Finding a term in a text."""

import re
import unicodedata
from functools import lru_cache

from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.parsers.preparing import prepare

# Scripts that put no spaces between words, where any character may end one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f])"


@lru_cache(maxsize=4096)
def _pattern(term: str) -> re.Pattern[str]:
    spellings = dict.fromkeys([term, unicodedata.normalize("NFC", term), unicodedata.normalize("NFD", term)])
    body = "|".join(r"\s+".join(map(re.escape, spelling.split())) for spelling in spellings)
    before = f"(?<!{_LETTER})" if re.match(_LETTER, term[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, term[-1]) else ""
    return re.compile(before + "(?:" + re.sub("['’]", "['’]", body) + ")" + after, re.IGNORECASE)


def find_term(text: str, term: str) -> list[Span]:
    """Each occurrence of `term` as whole words, whatever their case and the whitespace between them."""
    prepared = prepare(text)
    spans = [match.span() for match in _pattern(term).finditer(prepared.text)] if (term := prepare(term).text) else []
    return list(zip(*prepared.given([start for start, _ in spans], [end for _, end in spans]), strict=True))


def find_inflected(parse: Parse, term: Parse) -> list[Span]:
    """Each run of words that shares, word by word, a spelling or a lemma with the parsed `term`."""

    def forms(of: Parse) -> list[set[str]]:
        return [{a.lower(), b.lower()} for a, b in zip(of.words, of.lemmas or of.words, strict=True)]

    words, wanted = forms(parse), forms(term)
    return [
        (parse.starts[first], parse.ends[first + len(wanted) - 1])
        for first in range(len(words) - len(wanted) + 1)
        if all(words[first + i] & form for i, form in enumerate(wanted))
    ]
