"""MEMD-ABSA's JSON: tokenised sentences, with quadruples of aspect, category, opinion and sentiment."""

from collections.abc import Iterator

from aspectgraph.datasets.formats.opinions import between, merged, word_spans
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import Example, Opinion, Span, check_text
from aspectgraph.tables.source import Source, whole_number


def _span(words: list[Span], place: dict[str, object]) -> Span | None:
    return between(words, whole_number(place["from"], "first word"), whole_number(place["to"], "last word") - 1)


def read_memd(source: Source) -> Iterator[Example]:
    if not isinstance(source.json, list):
        raise source.error("It is not a list of sentences. Give MEMD-ABSA's format, or a table.")
    for number, record in enumerate(source.json, 1):
        with source.row(f"record {number}"):
            try:
                check_text(text := record["raw_words"])
                words = word_spans(text)
                aspects = merged(
                    (_span(words, q["aspect"]), Opinion(_span(words, q["opinion"]), str(q["sentiment"]), q["category"]))
                    for q in record["quadruples"]
                )
            except (KeyError, TypeError):
                raise InputError(
                    "It needs raw_words, and quadruples of aspect, category, opinion and sentiment. Correct it."
                ) from None
            yield Example(text, aspects)
