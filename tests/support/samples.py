import csv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def write_csv(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *rows])
    return path
