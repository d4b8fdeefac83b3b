"""Registers `nlp.add_pipe("aspectgraph")`. spaCy imports this for every pipeline, so it stays light."""

from collections.abc import Callable

from spacy.language import Language
from spacy.tokens import Doc


@Language.factory(
    "aspectgraph",
    default_config={
        "model": None,
        "aspects": None,
        "spans_key": "aspects",
        "device": "auto",
        "implicit": False,
        "targets": "both",
    },
    requires=["token.head", "token.dep"],
    assigns=["doc.spans"],
)
def make_component(
    nlp: Language,
    name: str,
    model: str | None,
    aspects: list[str] | None,
    spans_key: str,
    device: str,
    implicit: bool,
    targets: str,
) -> Callable[[Doc], Doc]:
    from aspectgraph.integrations.spacy_component import AspectComponent

    return AspectComponent(nlp, model, aspects, spans_key, device, implicit, targets)
