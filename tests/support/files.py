"""One model-written sentence in every format that is read, and ways to look at what a file gives."""

import bz2
import gzip
import io
import json
import lzma
import zipfile

import pandas

from aspectgraph.datasets import read_examples
from aspectgraph.datasets.readers import table_of
from aspectgraph.tables.options import ReadOptions
from aspectgraph.tables.source import Source

TEXT = "Great café , bad wine list ."
EXPECTED = [(TEXT, "café", "positive"), (TEXT, "wine list", "negative")]
RECORDS = [{"text": text, "aspect": aspect, "label": label} for text, aspect, label in EXPECTED]
FRAME = pandas.DataFrame(RECORDS)
PARSED = {"token": TEXT.split(), "pos": list("JN,JNN."), "head": [2, 0, 2, 6, 6, 2, 2], "deprel": list("arpaccp")}
MARKS = ["_", "Aspect=B-positive", "_", "_", "Aspect=B-negative", "Aspect=I-negative", "_"]
SPANS = [(6, 10), (17, 26)]
MARKED = list(zip(EXPECTED, SPANS, strict=True))


def binary(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def xml(element, name):
    terms = "".join(f'<{element} {name}="{t}" polarity="{p}" from="{a}" to="{b}"/>' for (_, t, p), (a, b) in MARKED)
    return (
        f'<?xml version="1.0"?>\n<sentences><sentence id="7"><text>{TEXT}</text><x>{terms}</x></sentence></sentences>'
    )


def zipped(files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    return binary(write)


def atepc(first, second):
    tags = ["O -100", f"B-ASP {first}", "O -100", "O -100", f"B-ASP {second}", f"I-ASP {second}", "O -100"]
    return "".join(f"{word} {tag}\n" for word, tag in zip(TEXT.split(), tags, strict=True))


def quadruple(first, end, word, label):
    spans = {"aspect": {"from": first, "to": end}, "opinion": {"from": word, "to": word + (word >= 0)}}
    return spans | {"category": "General", "sentiment": label}


def opinion(target, start, phrase, phrase_start, label):
    return (
        f'<Opinion category="A" polarity="{label}" target="{target}" target_from="{start}" '
        f'opinion_phrase="{phrase}" opinion_phrase_from="{phrase_start}"/>'
    )


def oats(*reviews):
    sentences = (
        [f"<sentence><text>{t}</text>{o}</sentence>" for t, o in zip(r[::2], r[1::2], strict=True)] for r in reviews
    )
    return "<Reviews>" + "".join(f"<Review>{''.join(review)}</Review>" for review in sentences) + "</Reviews>"


def nested(name, cell, **more):
    return pandas.DataFrame({"raw_text": [TEXT], name: [cell], **more}).to_csv(index=False)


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
        {t: {"sentence": TEXT, "term": t, "polarity": p, "from": a - 1, "to": b} for (_, t, p), (a, b) in MARKED}
    ),
    "quads": TEXT + "####[['café', 'place', 'positive', 'Great'], ['wine list', 'drinks', 'negative', 'bad']]\n",
    "word-tags": TEXT + "####Great=O café=T-POS ,=O bad=O wine=T-NEG list=T-NEG .=O\n",
    "hu-liu": f"* A note\n[t]A title\ncafé[+2], wine list[-1][p]##{TEXT}\n",
    "acos": TEXT + "\t1,2 PLACE#GENERAL 2 0,1\t4,6 DRINKS#STYLE 0 3,4\n",
    "atepc": atepc("Positive", "-100") + "\n" + atepc("-100", "Negative"),
    "memd": json.dumps([{"raw_words": TEXT, "quadruples": [quadruple(1, 2, 0, "POS"), quadruple(4, 6, 3, "NEG")]}]),
    "oats": oats([TEXT, opinion("café", 6, "Great", 0, "Positive") + opinion("wine list", 2, "bad", 9, "Negative")]),
    "csv with opinions": FRAME.assign(opinion_words=["great", "bad"]).to_csv(index=False),
    "csv with nested terms": nested("aspectTerms", [{"term": t, "polarity": p} for _, t, p in EXPECTED]),
    "csv with nested pairs": nested("aspects", [(t, p) for _, t, p in EXPECTED]),
    "csv with nested JSON": nested("aspects", json.dumps({t: p for _, t, p in EXPECTED})),
    "csv with parallel lists": nested("aspects", ["café", "wine list"], labels=[["POS.", "neg"]]),
    "json by role": json.dumps({"text": TEXT, "aspects": {"term": ["café", "wine list"], "polarity": ["pos", "neg"]}}),
    "json from doccano": json.dumps({"text": TEXT, "label": [[6, 10, "POS"], [17, 26, "NEG"]]}),
    "json from Label Studio": json.dumps(
        [{"text": TEXT, "label": [{"start": a, "end": b, "text": t, "labels": [p]} for (_, t, p), (a, b) in MARKED]}]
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
    "json in an envelope": json.dumps({"result": {"links": [{"rel": "next"}], "items": RECORDS}}),
    "jsonl": FRAME.to_json(orient="records", lines=True),
    "xlsx": binary(lambda buffer: FRAME.to_excel(buffer, index=False, startrow=2, startcol=1)),
    "parquet": binary(FRAME.to_parquet),
    "parquet with nested terms": binary(
        pandas.DataFrame({"text": [TEXT], "aspects": [[{"term": t, "label": p} for _, t, p in EXPECTED]]}).to_parquet
    ),
    "csv in gzip": gzip.compress(CSV.encode(), mtime=0),
    "csv in bzip2": bz2.compress(CSV.encode()),
    "json in xz": lzma.compress(json.dumps(RECORDS).encode()),
    "csv in zip": zipped({"a/b.csv": CSV, "README.txt": "Ours", "__MACOSX/a/._b.csv": "\0"}),
    "parquet in zip": zipped({"a.parquet": binary(FRAME.to_parquet)}),
}


def found(path, **options):
    examples = read_examples(path, **options)
    return [(e.text, a.span and e.text[slice(*a.span)], a.label) for e in examples for a in e.aspects]


def cells(path, **options):
    return [row.cells for row in table_of(Source(path, ReadOptions(**options))).rows()]


def opinions(path):
    return [
        (a.span and e.text[slice(*a.span)], a.label, [(o.span and e.text[slice(*o.span)], o.label) for o in a.opinions])
        for e in read_examples(path)
        for a in e.aspects
    ]
