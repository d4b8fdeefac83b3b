"""Text as people type and export it, rewritten as parsers were trained on it, with the way back to each offset.

Training and prediction both read through `prepare`. Clean text passes unchanged.
"""

from __future__ import annotations

import html
import re
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from aspectgraph.text.emoji import VERDICTS, emoji_edits, smiley_edits
from aspectgraph.text.lines import LINE_BREAK, between_lines
from aspectgraph.text.markup import RULES, Edit

# Caches of parses are keyed on this. Raise it when any text would be prepared differently.
RULES_VERSION = 3

_CUES = [(cue, rule) for rule in RULES for cue in rule.cues]
_ENTITY = re.compile(r"&(?:amp;){0,3}(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});")
_UNSEEN = re.compile("[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]+")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f]")
_SURROGATE = re.compile("[\ud800-\udfff]")

_MARK = "(?:[’‘‛`´ʼʹ′＇\x92]|â€™|\\\\'|'')"
_APOSTROPHE = re.compile(rf"{_MARK}(?:(?<=[^\W_].)|(?<=\w\\')|(?<=\w'')|(?<=\wâ€™))(?=[^\W\d_])|[’´`](?<=s.)(?= )")
_TREEBANK = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}", "``": '"', "''": '"'}
_TREEBANK_WORD = re.compile(r"-[LR][RSC]B-|``(?<!\S..)(?!`)|''(?<!\S..)(?!\S)")
_NEGATED = "(?:is|are|was|were|do|does|did|has|have|had|ca|could|wo|would|should|must|need|ai)"
_ODD_NOT = rf"(?: ?(?:{_MARK}|['\"\ufffd;]) ?)?"
# The lookahead only turns most words away sooner.
_NOT = re.compile(rf"[nN](?![a-su-z]|t[a-z]| [a-su-z]){_ODD_NOT}[tT]\b")
_NEGATION = re.compile(rf"\b({_NEGATED}) ?n({_ODD_NOT})t\b", re.IGNORECASE)
_LOOSE_CLITIC = re.compile(rf" (?<=[A-Za-z] )(?:{_MARK} ?|' |'(?!s))(?=(?:s|m|d|ve|re|ll)\b(?!'| '(?: |$)))")
_LOUD_CLITIC = re.compile(r"'(?<=[A-Za-z]')(?:S|M|D|VE|RE|LL)\b")

# Written out twice, the first letter is looked for much faster than with {2}.
_CAPITALS = re.compile("[A-ZÀ-ÖØ-ÞА-Я][A-ZÀ-ÖØ-ÞА-Я][^a-zß-öø-ÿа-я]*")
_LOUD_WORD = re.compile(r"[^\W\d_]{2,}")
_STAYS_CAPITAL = re.compile(r"[.!?\n]\s*[^\W\d_]|\bi\b")
_LEAST_LOUD_WORDS = 3

_TIGHT_STOP = re.compile(
    r"[.!?,;](?=\w)(?:(?<=[^\W\d_]{2}.)|(?<=[!?)].)|(?<=\d[.!?])(?=[A-Z][a-z]))(?=[^\W\d_]{2}|[IAa][ '])"
)
# Where an export dropped a line break: "greatBattery". Names such as "YouTube", "iPhone" and "easyJet" are no match.
_GLUED = re.compile(r"[A-Z](?<=[a-z]{4}.)(?=[a-z]{3}|(?<=T)he\b|(?<=A)nd\b|(?<=B)ut\b|(?<=N)ot?\b)")
_ADDRESS = re.compile(
    r"://|www\.|@|\.(?:com|net|org|edu|gov|io|co|uk|de|fr|ca|ai|js|py|exe|pdf|txt|csv|docx?|xlsx?|jpe?g|png|zip|html?)\b",
    re.IGNORECASE,
)
# spaCy's tokenizer takes quadratic time on a run without whitespace, so long runs are split.
_LONGEST_RUN = 400
_LONG_RUN = re.compile(rf"\S{{{_LONGEST_RUN}}}(?=\S)")
# Whitespace that is doubled, is no plain space or line break, or stands at either end.
_ODD_SPACE = re.compile(r"\s(?:\s+|(?<=[^ \n])|(?<=\A\s)|\Z)")


class Prepared:
    """A rewritten text that knows where each of its characters came from.

    Attributes:
        text: Words with single spaces between them.
        breaks: The offsets in `text` at which a line or a bullet begins a sentence.
        moves: For each edit that moved characters, the spans that it replaced and the length of their new text.
    """

    __slots__ = ("breaks", "moves", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.breaks: list[int] = []
        self.moves: list[list[tuple[int, int, int]]] = []

    def given(self, starts: ArrayLike, ends: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Spans of `text`, as spans of the text that was given."""
        first, last = np.asarray(starts, int), np.asarray(ends, int) - 1
        for moves in reversed(self.moves):
            old_start, old_end, length = np.array([(0, 0, 0), *moves]).T
            new_end = old_end + (length - old_end + old_start).cumsum()
            # Each character lies in the new text of the last move that starts before it, or else follows that.
            move = (new_end - length).searchsorted(first, "right") - 1
            first = np.where(first < new_end[move], old_start[move], first + (old_end - new_end)[move])
            move = (new_end - length).searchsorted(last, "right") - 1
            last = old_end[move] + np.maximum(last - new_end[move], -1)
        return first, last + 1

    def replace(self, pattern: re.Pattern[str], new: str | Callable[[re.Match[str]], str]) -> None:
        self.edit([(*m.span(), new if isinstance(new, str) else new(m)) for m in pattern.finditer(self.text)])

    def edit(self, edits: list[Edit]) -> None:
        """Put new text in place of each span. At another length, each new character stands for the whole span."""
        if not edits:
            return
        text, pieces, done = self.text, [], 0
        for start, end, new in edits:
            pieces += [text[done:start], new]
            done = end
        self.text = "".join([*pieces, text[done:]])
        if moves := [(start, end, len(new)) for start, end, new in edits if len(new) != end - start]:
            self.moves.append(moves)


def _entity(match: re.Match[str]) -> str:
    character = html.unescape(re.sub("^&(?:amp;)+(?=.)", "&", match[0]))
    return character if len(character) == 1 else match[0]


def _read_markup(prepared: Prepared) -> None:
    if "&" in prepared.text:
        prepared.replace(_ENTITY, _entity)
    if not prepared.text.isprintable():
        prepared.replace(_UNSEEN, "")
        prepared.replace(_SURROGATE, "\ufffd")
    text, tried = prepared.text, None
    for cue, rule in _CUES:
        if cue in text and rule is not tried:
            prepared.edit(rule.edits(text))
            text, tried = prepared.text, rule


def _quieten(match: re.Match[str]) -> str:
    """Shouting in sentence case. A word or two among others may be a name, such as USB, and stays."""
    run, text, (start, end) = match[0], match.string, match.span()
    if end < len(text):
        run = run[: max(run.rfind(" "), run.rfind("\n"), 0)]  # The rest begins the next word.
    before = text[max(start - 4, 0) : start].rstrip(" ")
    opens = not before or before[-1] in ".!?\n"
    closes = end == len(text) or run.endswith((".", "!", "?")) or match[0][len(run)] == "\n"
    lower = run.lower()
    if len(_LOUD_WORD.findall(run)) < _LEAST_LOUD_WORDS - (opens and closes) or len(lower) != len(run):
        return match[0]
    quiet = _STAYS_CAPITAL.sub(lambda kept: run[kept.start() : kept.end()], lower)
    return (run[0] + quiet[1:] if opens else quiet) + match[0][len(run) :]


def _mend_english(prepared: Prepared) -> None:
    """Contractions, however they were typed or tokenised."""
    text = prepared.text
    if "B-" in text or "``" in text or "''" in text:
        prepared.replace(_TREEBANK_WORD, lambda word: _TREEBANK[word[0]])
    edits = []
    for found in _negations(prepared.text):
        verb, (start, end) = found[1], found.span(2)
        edits += [(*found.span(1), verb[0] + verb[1:].lower()), (start - 1, start, "n"), (start, end, "'")]
        edits.append((end, end + 1, "t"))
    prepared.edit(edits)
    if "'" in text or "`" in text or not text.isascii():
        prepared.replace(_LOOSE_CLITIC, "'")
        prepared.replace(_LOUD_CLITIC, lambda clitic: clitic[0].lower())


def _negations(text: str) -> list[re.Match[str]]:
    # Looking for the ending first is several times as fast as trying each verb at each word.
    found = (_NEGATION.search(text, max(end.start() - 7, 0), end.end() + 1) for end in _NOT.finditer(text))
    return list({match.start(): match for match in found if match and not match[0].endswith("n't")}.values())


def _is_address(text: str, position: int) -> bool:
    before, after = text[max(position - 100, 0) : position + 1].split()[-1], text[position + 1 : position + 100]
    return bool(_ADDRESS.search(before + after.split()[0]))


def _ends_a_plain_word(text: str, position: int) -> bool:
    word = text[max(position - 100, 0) : position].split()[-1]
    return word.isalpha() and word.islower() and not _is_address(text, position)


def _may_have_long_run(text: str) -> bool:
    half = _LONGEST_RUN // 2
    return any(" " not in text[start : start + half] for start in range(0, len(text) - half + 1, half))


def prepare(text: str, language: str = "en") -> Prepared:
    """Read markup, links, apostrophes, emoji, capitals, lines and missing spaces. `docs/text.md` has the rules."""
    prepared = Prepared(text)
    _read_markup(prepared)
    if not prepared.text.isascii() or "`" in prepared.text or "\\'" in prepared.text or "''" in prepared.text:
        prepared.replace(_APOSTROPHE, "'")
    if not prepared.text.isascii():
        prepared.edit(emoji_edits(prepared.text))
    if ":" in prepared.text or "<" in prepared.text:
        prepared.edit(smiley_edits(prepared.text))
    prepared.replace(_CAPITALS, _quieten)
    if language == "en":
        _mend_english(prepared)
    if language not in ("zh", "ja"):
        stops = _TIGHT_STOP.finditer(prepared.text)
        prepared.edit([(stop.end(), stop.end(), " ") for stop in stops if not _is_address(stop.string, stop.start())])
    if not (plain := prepared.text.isprintable()) or "•" in prepared.text:
        prepared.replace(_CONTROL, " ")
        prepared.replace(LINE_BREAK, between_lines)
    if not plain or "  " in prepared.text or prepared.text != prepared.text.strip():
        prepared.replace(_ODD_SPACE, _one_space)
    if language == "en":
        glued = (found.start() for found in _GLUED.finditer(prepared.text))
        prepared.edit([(start, start, "\n") for start in glued if _ends_a_plain_word(prepared.text, start)])
    if _may_have_long_run(prepared.text):
        prepared.edit([(run.end(), run.end(), " ") for run in _LONG_RUN.finditer(prepared.text)])
    if "\n" in prepared.text:
        prepared.breaks = [line.end() for line in re.finditer("\n", prepared.text)]
        prepared.text = prepared.text.replace("\n", " ")
    return prepared


def _one_space(match: re.Match[str]) -> str:
    return "" if match.start() == 0 or match.end() == len(match.string) else "\n" if "\n" in match[0] else " "


def spelling(word: str) -> str:
    """The prepared word for its slice of the given text, except that shouted capitals and smileys may stay."""
    if word.isascii() and word.isalnum() and word.lower() != "nt":
        return word
    prepared = Prepared(word)
    _read_markup(prepared)
    word = prepared.text
    if word == "•" or (word != word.strip() and not re.match(rf" ?(?:{_MARK}|') ?\w", word)):
        return "."  # The full stop that a line break stands for.
    if word[:1] in VERDICTS:
        return VERDICTS[word[0]]
    if word in _TREEBANK:
        return _TREEBANK[word]
    if re.fullmatch(f"n{_ODD_NOT}t", word, re.IGNORECASE):
        return "n't"
    word = re.sub(rf" ?(?:{_MARK}|') ?(?=[^\W\d_])", "'", word)
    return word.lower() if _LOUD_CLITIC.fullmatch(f"a{word}", 1) else word
