"""Registers `nlp.add_pipe("aspectgraph")`. spaCy imports this for every pipeline, so it stays light."""

from typing import Any

from spacy.language import Language


@Language.factory(
    "aspectgraph",
    default_config={"model": None, "aspects": None, "spans_key": "aspects", "device": "auto"},
    requires=["token.head", "token.dep"],
    assigns=["doc.spans"],
)
def make_component(
    nlp: Language, name: str, model: str | None, aspects: list[str] | None, spans_key: str, device: str
) -> Any:
    from aspectgraph.integrations.spacy_component import AspectComponent

    return AspectComponent(nlp, model, aspects, spans_key, device)
