import io
import json
from contextlib import suppress

import pandas
import pytest
from hypothesis import given, settings, strategies

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.options import ReadOptions
from aspectgraph.datasets.reading import CORPORA, TABLES, detect_format, table_of
from aspectgraph.datasets.source import MAX_LINE, Source
from aspectgraph.datasets.synonyms import read_synonyms
from aspectgraph.errors import InputError
from aspectgraph.graphs.vectors import WordVectors

TEXT = "Great café , bad wine list ."
EXPECTED = [(TEXT, "café", "positive"), (TEXT, "wine list", "negative")]
RECORDS = [{"text": text, "aspect": aspect, "label": label} for text, aspect, label in EXPECTED]
FRAME = pandas.DataFrame(RECORDS)
PARSED = {"token": TEXT.split(), "pos": list("JN,JNN."), "head": [2, 0, 2, 6, 6, 2, 2], "deprel": list("arpaccp")}
MARKS = ["_", "Aspect=B-positive", "_", "_", "Aspect=B-negative", "Aspect=I-negative", "_"]
SPANS = [(6, 10), (17, 26)]


def binary(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def xml(element, name):
    rows = zip(EXPECTED, SPANS, strict=True)
    terms = "".join(f'<{element} {name}="{t}" polarity="{p}" from="{a}" to="{b}"/>' for (_, t, p), (a, b) in rows)
    return (
        f'<?xml version="1.0"?>\n<sentences><sentence id="7"><text>{TEXT}</text><x>{terms}</x></sentence></sentences>'
    )


CSV = FRAME.to_csv(index=False)
SAMPLES = {
    "semeval 2014": xml("aspectTerm", "term"),
    "semeval 2016": xml("Opinion", "target"),
    "three-line": "Great $T$ , bad wine list .\ncafé\n1\nGreat café , bad $T$ .\nwine list\n-1",
    "pyabsa new": "Great [B-ASP]café[E-ASP] , bad [B-ASP]wine list[E-ASP] . $LABEL$ Positive, Negative\n",
    "pyabsa old": "Great [ASP]café[ASP] , bad wine list . !sent! Positive\n"
    "Great café , bad [ASP]wine list[ASP] . !sent! Negative",
    "aste": TEXT + "####[([1], [0], 'POS'), ([1], [2], 'POS'), ([4, 5], [3], 'NEG')]####Food\n",
    "parsed-json": json.dumps(
        [
            PARSED
            | {
                "aspects": [
                    {"from": "1", "to": "2", "polarity": "positive"},
                    {"from": 4, "to": 6, "polarity": "negative"},
                ]
            }
        ]
    ),
    "conllu": f"# text = {TEXT}\n1-2\tx\t_\t_\t_\t_\t_\t_\t_\t_\n"
    + "".join(
        f"{i}\t{w}\t_\tX\t{t}\t_\t{h}\t{r}\t_\t{m}\n"
        for i, (w, t, h, r, m) in enumerate(zip(*PARSED.values(), MARKS, strict=True), 1)
    ),
    "arts": json.dumps(
        {
            t: {"sentence": TEXT, "term": t, "polarity": p, "from": a - 1, "to": b}
            for (_, t, p), (a, b) in zip(EXPECTED, SPANS, strict=True)
        }
    ),
    "csv": CSV,
    "csv with semicolons": FRAME.to_csv(index=False, sep=";"),
    "csv with tabs": FRAME.to_csv(index=False, sep="\t"),
    "csv with pipes": FRAME.to_csv(index=False, sep="|"),
    "csv with a title": "Reviews,,\nExported today\n\n" + CSV.replace("\n", "\n,,\n\n"),
    "csv with spare columns": CSV.replace("\n", ",,\n"),
    "csv with other names": CSV.replace("text,aspect,label", " SENTENCE,Aspect_Term,Polarity").replace(
        "positive", "POS "
    ),
    "csv with offsets": f'review,start,end,label\n"{TEXT}",6.0,10,positive\n"{TEXT}",17,26,Negative\n',
    "json": json.dumps(RECORDS, indent=1),
    "json by column": FRAME.to_json(),
    "json wrapped": json.dumps({"count": 2, "data": RECORDS}),
    "jsonl": FRAME.to_json(orient="records", lines=True),
    "xlsx": binary(lambda buffer: FRAME.to_excel(buffer, index=False, startrow=2, startcol=1)),
    "parquet": binary(FRAME.to_parquet),
}


@pytest.fixture
def file(tmp_path):
    def write(content, name="data"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


def found(path, **options):
    examples = read_examples(path, **options)
    return [(e.text, a.span and e.text[slice(*a.span)], a.label) for e in examples for a in e.aspects]


def cells(path, **options):
    return [row.cells for row in table_of(Source(path, ReadOptions(**options))).rows()]


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_is_found_from_its_content_in_every_encoding(name, file):
    sample = SAMPLES[name]
    assert detect_format(Source(file(sample), ReadOptions())) == name.split()[0]
    assert found(file(sample)) == EXPECTED
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252") * isinstance(sample, str):
        assert found(file(sample.replace("\n", "\r\n").encode(encoding))) == EXPECTED


@pytest.mark.parametrize("name", ["parsed-json", "conllu"])
def test_a_files_own_parse_is_kept(name, file):
    [example] = read_examples(file(SAMPLES[name]))
    assert (example.parse.heads, example.parse.tags) == ([1, -1, 1, 5, 5, 1, 1], PARSED["pos"])


def test_conflicts_null_targets_and_bare_sentences_are_kept(file):
    opinion = '<Opinion target="{}" polarity="{}" from="0" to="3"/>'.format
    sentences = [opinion("Tea", "positive") + opinion("Tea", "negative") + opinion("NULL", "neutral") * 2, ""]
    path = file("<Reviews>" + "".join(f"<sentence><text>Tea</text>{s}</sentence>" for s in sentences) + "</Reviews>")
    assert found(path) == [("Tea", "Tea", "conflict")] * 2 + [("Tea", None, "neutral")] * 2
    assert len(read_examples(path)) == 2


def test_a_repeated_marker_is_filled_and_brackets_restored(file):
    [example] = read_examples(file("-LRB- $T$ -RRB- or $T$\ntea\n0\n"))
    assert (example.text, example.aspects[0].span) == ("( tea ) or tea", (2, 5))


@pytest.mark.parametrize(("ordinal", "start"), [(0, 8), (1, 8), (2, 16)])
def test_an_ordinal_picks_a_whole_word(file, ordinal, start):
    [example] = read_examples(file(f"text,span,label,ordinal\nservice ice and ice,ice,good,{ordinal}\n"))
    assert example.aspects[0].span == (start, start + 3)


def test_offsets_survive_line_breaks_that_became_crlf(file):
    assert found(file('text,aspect,from,to,label\r\n"a\r\nb tea",tea,4,7,x\r\n')) == [("a\r\nb tea", "tea", "x")]


def test_a_late_windows_character_is_read(file):
    assert cells(file(("text\n" + "plain\n" * 30_000 + "It’s 5€\n").encode("cp1252")))[-1] == ["It’s 5€"]


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("Good food, bad wine.\n\nReview\n", [["Good food, bad wine."], [""], ["Review"]]),
        ('review\nGood, cheap\n""\n"Fine" I guess\n', [["Good, cheap"], [""], ['"Fine" I guess']]),
        ('id,text\n1,"never closed\n2,next\n', [["1", '"never closed'], ["2", "next"]]),
        ('id,text\n007,"two\nlines"\n', [["007", "two\nlines"]]),
        ("[Edited] Nice tea\n{sic} Bad tea\n", [["[Edited] Nice tea"], ["{sic} Bad tea"]]),
        ("Paid $5 for $T$ fries.\nGood tea.\nFine.\n", [["Paid $5 for $T$ fries."], ["Good tea."], ["Fine."]]),
        ("id,text\n1,Café\0\n", [["1", "Café\0"]]),
        ('id, text\n1, "Good, cheap"\n', [["1", "Good, cheap"]]),
        ("Good tea.\n\n  \n", [["Good tea."]]),
        ('["one", "two"]', [["one"], ["two"]]),
    ],
)
def test_awkward_tables_lose_nothing(file, content, rows):
    assert cells(file(content)) == rows


HEAD = "text,aspect,label\nGood tea,tea,positive\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "Good tea,milk,positive\n", "line 3.*'milk' is not in the text.*skip_bad_rows="),
        (HEAD + "Good tea,tea,\n", "line 3.*label is empty"),
        (HEAD + "Good tea,,positive\n", "line 3.*no aspect"),
        (HEAD + "Good, hot tea,tea,positive\n", "line 3.*more cells"),
        ("text,aspect,start,end\nGood tea,tea,0,4\n", "line 2.*hold 'Good', not 'tea'"),
        ("text,aspect,start,end\nGood tea,tea,5,80\n", "line 2.*outside the text"),
        ("text,review\na,b\n", "Both 'text' and 'review'.*text_column="),
        ("id,words\n1,Good tea\n", "columns are: 'id', 'words'.*text_column="),
        ('{"text": "a"}\n{"text": \n', "line 2.*not valid JSON"),
        (json.dumps([PARSED | {"head": [2, 1, 2, 6, 6, 2, 2]}]), "record 1.*cycle"),
        ('<!DOCTYPE s [<!ENTITY a "aa">]><sentences>&a;</sentences>', "entities"),
        ("<sentences>" + "<a>" * 500 + "</a>" * 500 + "</sentences>", "nested"),
        ("[" * 100_000, "nested"),
        ("[" * 200 + "]" * 200, "nested"),
        (b"\xd0\xcf\x11\xe0rest", "old.*Excel"),
        (b"PK\x03\x04rest", "not a readable xlsx"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_names_the_file_the_place_and_the_cause(file, content, message):
    with pytest.raises(InputError, match=f"data.*{message}"):
        read_examples(file(content))


def test_a_line_past_the_limit_is_refused(file):
    with pytest.raises(InputError, match="line 2.*characters long"):
        read_examples(file("text\n" + "x" * (MAX_LINE + 1)))


def test_options_settle_what_is_ambiguous(file, caplog):
    path = file("a:b:c\nGood tea:tea:5\nGood tea:milk:1\n")
    options = {"text_column": "a", "aspect_column": "B", "label_column": "c", "separator": ":", "skip_bad_rows": True}
    assert found(path, **options) == [("Good tea", "tea", "5")]
    assert "skipped 1 bad rows" in caplog.text


def test_two_sheets_of_reviews_need_a_choice(tmp_path):
    with pandas.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        FRAME[:1].to_excel(book, sheet_name="May")
        FRAME[1:].to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="May, June.*sheet="):
        read_examples(path)
    assert found(path, sheet="June") == EXPECTED[1:]


@strategies.composite
def damaged(draw):
    """A sample with a few stretches replaced, which gets deeper into a reader than noise does."""
    sample = draw(strategies.sampled_from(list(SAMPLES.values())))
    content = bytearray(sample if isinstance(sample, bytes) else sample.encode())
    syntax = strategies.sampled_from(
        [b"", b"\n", b"\t", b'"', b"null", b"[]", b"{}", b"-1", b"99", b"1e999", b"_", b"\r"]
    )
    for _ in range(draw(strategies.integers(1, 3))):
        start = draw(strategies.integers(0, len(content)))
        content[start : start + draw(strategies.integers(0, 8))] = draw(syntax | strategies.binary(max_size=3))
    return bytes(content)


@settings(max_examples=400)
@given(damaged() | strategies.binary(max_size=80))
def test_any_bytes_give_rows_or_our_error_in_every_reader(file, content):
    path = file(content)
    for name in (None, *TABLES, *CORPORA):
        with suppress(InputError):
            for example in read_examples(path, format=name):
                assert all(a.span is None or 0 <= a.span[0] < a.span[1] <= len(example.text) for a in example.aspects)
        with suppress(InputError):
            table = table_of(Source(path, ReadOptions(format=name)))
            assert all(len(row.cells) == len(table.columns) for row in table.rows())


@given(strategies.binary(max_size=40) | strategies.text('ab 1.:,{}"[]\n', max_size=30).map(str.encode))
def test_any_bytes_give_vectors_or_synonyms_or_our_error(tmp_path_factory, content):
    (path := tmp_path_factory.mktemp("any") / "file").write_bytes(content)
    with suppress(InputError):
        assert WordVectors(path).commonest(1)
    with suppress(InputError):
        assert read_synonyms(path)
