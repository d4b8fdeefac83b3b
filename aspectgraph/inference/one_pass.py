"""Judging with a one-pass model: each sentence is encoded once, for its tree, its targets and their walks."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from aspectgraph.graphs.contexts import BLOCK_WORDS, Context, is_fragment
from aspectgraph.graphs.examples import Parse, Span
from aspectgraph.graphs.parsers.splitting import Words
from aspectgraph.inference.judging import Target
from aspectgraph.inference.requests import Request
from aspectgraph.models.one_pass.model import OnePass
from aspectgraph.pipeline.reading import NULL, Sentence, bounds_of, read


class _Text:
    """One request's sentences. Each has the asked targets that lie within it, and is to find any others."""

    def __init__(self, request: Request, words: Words) -> None:
        self.text, self.words, self.bounds = request.text, words, bounds_of(words)
        convention = request.targets if request.asks is None else None
        self.sentences = [Sentence(words.words[a:b], [], convention, request.implicit) for a, b in self.bounds]
        self.asked = [Target(span, group) for span, group in (request.found or {}).items()] if self.bounds else []
        self.within: list[list[Target]] = [[] for _ in self.bounds]
        for target in self.asked:
            first, last = 0, len(words.words)
            if target.span:
                first, last = bisect_right(words.ends, target.span[0]), bisect_left(words.starts, target.span[1])
            number = bisect_right(self.bounds, first, key=lambda bound: bound[0]) - 1
            start, end = self.bounds[number]
            if first < last <= min(end, first + BLOCK_WORDS):
                self.sentences[number].targets.append((first - start, last - start) if target.span else NULL)
                self.within[number].append(target)

    def _parse(self, bound: Span, sentence: Sentence) -> Parse:
        starts, ends = self.words.starts[slice(*bound)], self.words.ends[slice(*bound)]
        places = [start - starts[0] for start in starts], [end - starts[0] for end in ends]
        text = self.text[starts[0] : ends[-1]]
        return Parse(sentence.words, sentence.heads, sentence.relations, sentence.tags, text, *places)

    def targets(self) -> list[Target]:
        """The asked targets, then the found, then the implicit. One that needs other sentences is left unwalked."""
        found, implicit, stops = [], [], {*self.words.sentences, len(self.words.words)}
        for bound, sentence, asked in zip(self.bounds, self.sentences, self.within, strict=True):
            if not sentence.walks:
                continue
            parse, shift, is_whole = self._parse(bound, sentence), self.words.starts[bound[0]], stops >= {*bound}
            suffices = len(self.bounds) == 1 or (is_whole and not is_fragment(parse, 0, len(parse)))
            for number, (words, walk) in enumerate(zip(sentence.targets, sentence.walks, strict=True)):
                context = Context(parse, words, shift, not is_whole)
                if number < len(asked):
                    target = asked[number]
                elif words == NULL:
                    implicit.append(Target(None, None, context, walk))
                    continue
                else:
                    found.append(target := Target((shift + parse.starts[words[0]], shift + parse.ends[words[1] - 1])))
                if suffices:
                    target.context, target.walk = context, walk
        return self.asked + found + implicit


def walked_targets(model: OnePass, requests: Sequence[Request], batch_size: int | None) -> list[list[Target]]:
    """The targets of each request, from its `words`."""
    texts = [_Text(request, request.words or Words([], [], [], [])) for request in requests]
    read(model, [s for text in texts for s in text.sentences if s.targets or s.convention or s.implicit], batch_size)
    return [text.targets() for text in texts]
