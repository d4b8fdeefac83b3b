"""What became of a row: the `status` column."""

from collections.abc import Sequence

from aspectgraph.errors import InputError
from aspectgraph.graphs.parsers.language import other_language
from aspectgraph.inference.requests import Request
from aspectgraph.inference.results import Result
from aspectgraph.pipeline.multilingual import LANGUAGES, MULTILINGUAL
from aspectgraph.text.non_answers import is_non_answer

OK = "ok"
EMPTY = "empty text"
NOTHING_FOUND = "no aspect found"
NO_ANSWER = "no answer"
BAD_ROW = "bad row"
OTHER_LANGUAGE = "other language"
# The statuses of texts that the model didn't read, and what a report says of them.
UNREAD = {
    OTHER_LANGUAGE: "in another language",
    EMPTY: "without text",
    NO_ANSWER: "with no answer",
    BAD_ROW: "unreadable",
}


class UnreadError(InputError):
    """A sound row that the model is not to read. The message is its status."""


def screened(languages: Sequence[str], request: Request) -> Request:
    """The request, or one that carries the reason why a model of these languages is not to read it."""
    if request.error:
        return request
    if not request.text.strip():
        return Request("", error=UnreadError(EMPTY))
    if is_non_answer(request.text):
        return Request("", error=UnreadError(NO_ANSWER))
    return Request("", error=UnreadError(OTHER_LANGUAGE)) if other_language(request.text, languages) else request


def advice(languages: Sequence[str]) -> str:
    """What to tell someone whose model of these languages has left rows in another language unread."""
    if set(LANGUAGES) <= set(languages):
        return ""
    return f"--model {MULTILINGUAL} would read German, French, Spanish and {len(LANGUAGES) - 4} more languages too."


def status_of(request: Request, result: Result) -> str:
    if isinstance(result, InputError):
        return str(result) if isinstance(result, UnreadError) else f"{BAD_ROW}: {result}"
    if result:
        return OK
    if request.aspects is None:
        return NOTHING_FOUND
    return "aspect not in text" if request.aspects else "no aspect given"
