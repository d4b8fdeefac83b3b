"""SemEval's XML: 2014's aspect terms (MAMS too), and 2015 and 2016's opinions."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from aspectgraph.errors import InputError
from aspectgraph.graphs.examples import CONFLICT, Aspect, Example, check_text
from aspectgraph.tables.marks import check_term_at
from aspectgraph.tables.source import MAX_NESTING, Source, whole_number


def xml_root(source: Source) -> Element:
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
    root = xml_root(source)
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
