"""OATS's XML: whole reviews, whose opinions quote their target and their words.

Its ends are inclusive, and about one offset in twenty is wrong, so the quoted words decide and the offset
only chooses among their occurrences.
"""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from aspectgraph.datasets.formats.opinions import merged, occurrences, whole_words
from aspectgraph.datasets.formats.semeval import xml_root
from aspectgraph.graphs.examples import Example, Opinion, Span, check_text
from aspectgraph.tables.source import Source, whole_number


def _places(element: Element, text: str, name: str) -> list[Span | None]:
    """The one place of the quoted words, `None` if they are implicit, or nothing if the text lacks them."""
    phrase = element.get(name, "NULL").strip()
    if re.fullmatch("([TO]_)?NULL?", phrase):
        return [None]
    start = whole_number(element.get(f"{name}_from"), f"{name}_from offset")
    if phrase and start >= 0 and text.startswith(phrase, start):
        return [whole_words(text, (start, start + len(phrase)))]
    return [*sorted(occurrences(text, phrase), key=lambda span: abs(span[0] - start))[:1]]


def _example(sentence: Element) -> Example:
    check_text(text := sentence.findtext("text", ""))
    annotations = (
        (target, Opinion(words, element.get("polarity"), element.get("category")))
        for element in sentence.iter("Opinion")
        for target in _places(element, text, "target")
        for words in _places(element, text, "opinion_phrase")
    )
    return Example(text, merged(annotations))


def read_reviews(source: Source) -> Iterator[list[Example]]:
    """The sentences of each review. One with no opinion at all was skipped by the annotators, and is left out."""
    for number, review in enumerate(xml_root(source).iter("Review"), 1):
        with source.row(f"review {review.get('rid', number)}"):
            examples = [_example(sentence) for sentence in review.iter("sentence")]
            if any(example.aspects for example in examples):
                yield examples


def read_oats(source: Source) -> Iterator[Example]:
    return (example for review in read_reviews(source) for example in review)
