from aspectgraph.graphs.parsers.parser import Parser, parse_of_doc


def test_our_matrix_products_leave_the_parses_as_they_are(nlp, labelled_rows):
    texts = [text for text, _, _ in labelled_rows]
    for ours, doc in zip(Parser()(texts), nlp.pipe(texts), strict=True):
        assert (ours.heads, ours.tags) == (parse_of_doc(doc).heads, [token.tag_ for token in doc])


def test_a_long_text_is_parsed_in_pieces_that_fit_together():
    parser, sentence = Parser(), "The  prices were high. "
    [whole], [one] = parser([sentence * 800], lemmas=True), parser([sentence], lemmas=True)
    assert (whole.words, whole.lemmas) == (one.words * 800, one.lemmas * 800)
    assert whole.starts == [start + i * len(sentence) for i in range(800) for start in one.starts]
    assert whole.heads == [head if head < 0 else head + 5 * i for i in range(800) for head in one.heads]


def test_the_parser_forgets_strings(monkeypatch):
    monkeypatch.setattr("aspectgraph.graphs.parsers.parser._MAX_NEW_STRINGS", 50)
    parser = Parser()
    fresh = len(parser.nlp.vocab.strings)
    parser([f"zq{i}x" for i in range(100)])
    assert len(parser.nlp.vocab.strings) == fresh
