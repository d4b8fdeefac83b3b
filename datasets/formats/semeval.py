"""SemEval's XML of 2014 (MAMS too) and 2016, and two sets that build on it: OATS's XML and ARTS's JSON."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from aspectgraph.datasets.formats.opinions import merged
from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import CONFLICT, Aspect, Example, Opinion, Span, check_span, check_text, excerpt
from aspectgraph.tables.marks import check_term_at
from aspectgraph.tables.source import MAX_NESTING, Source, whole_number
from aspectgraph.text.terms import occurrences, whole_words


def _xml_root(source: Source) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    declared = re.match(rb"<\?xml[^>]*encoding=.(?!utf)", source.first_bytes, re.IGNORECASE)
    try:
        as_declared = declared and not source.options.encoding
        with source.binary() as stream:
            root = ElementTree.fromstring(stream.read() if as_declared else source.text().lstrip())
    except DefusedXmlException as error:
        raise source.error("It defines XML entities, which are refused. Remove its DOCTYPE.") from error
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:
        raise source.error(f"It is not well-formed XML ({error}). Mend it there.") from error
    level = [root]
    for _ in range(MAX_NESTING):
        level = [child for element in level for child in element]
    if level:
        raise source.error(f"It is nested more than {MAX_NESTING} levels deep. Flatten it.")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def _aspect(element: Element, text: str, name: str) -> Aspect:
    term, label = element.get(name, "NULL"), element.get("polarity")
    if term == "NULL":
        return Aspect(None, label)
    span = whole_number(element.get("from"), "from offset"), whole_number(element.get("to"), "to offset")
    return Aspect(check_term_at(text, span, term), label)


def _opinions(sentence: Element, text: str) -> list[Aspect]:
    """As the papers do, a target whose polarities differ within a sentence is a conflict."""
    opinions = [(element.get("target"), _aspect(element, text, "target")) for element in sentence.iter("Opinion")]
    labels: dict[str | None, set[str | None]] = {}
    for target, aspect in opinions:
        labels.setdefault(target, set()).add(aspect.label)
    return [aspect if len(labels[target]) == 1 else Aspect(aspect.span, CONFLICT) for target, aspect in opinions]


def read_semeval(source: Source) -> Iterator[Example]:
    root = _xml_root(source)
    sentences = list(root.iter("sentence"))
    if not sentences:
        raise source.error("This XML has no <sentence> elements. Give SemEval's format, or a table.")
    if root.find(".//aspectCategory") is not None and root.find(".//aspectTerm") is None:
        source.tell("it labels only categories, which are not read. Training and scoring need <aspectTerm> elements.")
    for number, sentence in enumerate(sentences, 1):
        with source.row(f"sentence {sentence.get('id', number)}"):
            if (text := sentence.findtext("text")) is None:
                raise InputError("It has no <text> element. Add one.")
            check_text(text)
            terms = [_aspect(element, text, "term") for element in sentence.iter("aspectTerm")]
            yield Example(text, (*terms, *_opinions(sentence, text)))


def _places(element: Element, text: str, name: str) -> list[Span | None]:
    """The one place of the quoted words, `None` if they are implicit, or nothing if the text lacks them.

    OATS's ends are inclusive, and about one offset in twenty is wrong, so the quoted words decide and the offset only
    chooses among their occurrences.
    """
    phrase = element.get(name, "NULL").strip()
    if re.fullmatch("([TO]_)?NULL?", phrase):
        return [None]
    start = whole_number(element.get(f"{name}_from"), f"{name}_from offset")
    if phrase and start >= 0 and text.startswith(phrase, start):
        return [whole_words(text, (start, start + len(phrase)))]
    return [*sorted(occurrences(text, phrase), key=lambda span: abs(span[0] - start))[:1]]


def _oats_sentence(sentence: Element) -> Example:
    check_text(text := sentence.findtext("text", ""))
    annotations = (
        (target, Opinion(words, element.get("polarity"), element.get("category")))
        for element in sentence.iter("Opinion")
        for target in _places(element, text, "target")
        for words in _places(element, text, "opinion_phrase")
    )
    return Example(text, merged(annotations))


def oats_reviews(source: Source) -> Iterator[list[Example]]:
    """The sentences of each review. One with no opinion at all was skipped by the annotators, and is left out."""
    for number, review in enumerate(_xml_root(source).iter("Review"), 1):
        with source.row(f"review {review.get('rid', number)}"):
            examples = [_oats_sentence(sentence) for sentence in review.iter("sentence")]
            if any(example.aspects for example in examples):
                yield examples


def read_oats(source: Source) -> Iterator[Example]:
    return (example for review in oats_reviews(source) for example in review)


def read_arts(source: Source) -> Iterator[Example]:
    """A few published offsets are wrong. So the term's nearest occurrence is taken, or without one the offsets."""
    if not isinstance(source.json, dict):
        raise source.error("It is not an object of records by id, as ARTS is. Leave `format=` out.")
    for key, record in source.json.items():
        with source.row(f"record {excerpt(key)}"):
            text, term = (record.get(name) if isinstance(record, dict) else None for name in ("sentence", "term"))
            if not (isinstance(text, str) and isinstance(term, str) and term.strip()):
                raise InputError("It lacks a sentence or a term. Add them.")
            start, end = (whole_number(record.get(name), f"{name} offset") for name in ("from", "to"))
            term_pattern = r"\s*".join(map(re.escape, "".join(term.split())))
            found = [match.span() for match in re.finditer(term_pattern, text, re.IGNORECASE)]
            span = check_span(text, min(found, key=lambda span: abs(span[0] - start), default=(start, end)))
            label = None if record.get("polarity") is None else str(record["polarity"])
            yield Example(text, (Aspect(span, label, group=re.sub(r"_adv\d+$", "", key)),))
