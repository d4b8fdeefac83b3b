"""Whether a line break ends a sentence, or only wraps one."""

import re

_BREAK = "\n\r\x0b\x0c\x85\u2028\u2029"
_SPACE = rf"[^\S{_BREAK}]"
_BULLET = rf"(?:[•·▪●◦‣►→]|[-*–—+>]{{1,3}}(?={_SPACE})|[-*](?=[^\W\d_])|\(?\d{{1,2}}[.)](?={_SPACE}))"
LINE_BREAK = re.compile(
    rf"(?<!\s)\s*(?:(?:(?<=[{_BREAK}])|[{_BREAK}]{_SPACE}*|\A|(?=•))(?P<bullet>{_BULLET})\s*|[{_BREAK}]\s*)"
)
_PARAGRAPH = re.compile("\u2029|\n\\s*\n|\r\\s*\r")
# Words that end no sentence, and words that begin none.
_OPEN = frozenset(
    "a an the my our your their its and or but of to in on at for with from by as than that when because if "  # noqa: SIM905
    "is are was were be not very so i we they mr. mrs. ms. dr. st. e.g. i.e. vs.".split()
)
_FOLLOWS = frozenset("and or of to than that which with is are was were has had".split())  # noqa: SIM905
_SHORT_LINE = 40


def _wraps(text: str, line: str, end: int, paragraph: bool) -> bool:
    words, following = line.split(), text[end : end + _SHORT_LINE].splitlines()[0].split()
    if paragraph:
        return following[0] in _FOLLOWS
    if words[-1].lower() in _OPEN or line.endswith((",", ";", "-", "(", "&", "n't")):
        return True
    if not following[0][0].islower() or line.endswith((".", "!", "?")):
        return False
    # Short lines in a text with no closing stop are a list, even in lower case.
    listed = len(line) < _SHORT_LINE and min(len(words), len(following)) > 1 and "." not in text[-3:]
    return not listed or following[0] in _FOLLOWS


def between_lines(match: re.Match[str]) -> str:
    """What stands for a `LINE_BREAK`: a space within a sentence, or a new line, after a stop if there was none."""
    text, (start, end) = match.string, match.span()
    if start == 0 or end == len(text):
        return " "
    line = text[max(start - 2 * _SHORT_LINE, 0) : start].splitlines()[-1]
    if not match["bullet"] and _wraps(text, line, end, bool(_PARAGRAPH.search(match[0]))):
        return " "
    if not line.strip() or line.rstrip("\"')”’").endswith((".", "!", "?", "…", ":", ";", ",", "。", "！", "？")):
        return "\n"
    # Set close to "B" or "Inc", the stop would become a part of the word.
    last = line.split()[-1]
    return ".\n" if last.isalpha() and last.islower() and len(last) > 2 else " .\n"
