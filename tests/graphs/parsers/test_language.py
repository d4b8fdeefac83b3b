import pytest

from aspectgraph.graphs.parsers.language import languages_of, other_language

GERMAN = "Das Zimmer war leider sehr laut und nicht sauber."
ENGLISH = "The room was noisy and not very clean."


@pytest.mark.parametrize(
    ("text", "language"),
    [
        (GERMAN, "de"),
        (GERMAN.upper(), "de"),
        ("Le service était vraiment lent.", "fr"),
        ("这个 good 电池用了2天就坏了", "zh"),
        ("Еда холодная", "ru"),
        *((text, None) for text in (ENGLISH, "Tiramisu", "Delicious pasta al forno.", "5 / 5 !!!", "😍 😍 😍", "")),
        ("Noisy room at Hostal Plaza de las Cortes", None),
        ("Small bed at Pensión Casa de los Naranjos", None),
        ("Wonderful penne all'arrabbiata!", None),
        ("Dry tortellini alla panna", None),
        ("Terrible pollo alla cacciatora", None),
        ("Excellent crème brûlée.", None),
        ("Le service était vraiment horrible.", "fr"),
        ("Habitación sucia en el Hostal Plaza de las Cortes", "es"),
        ("The crème brûlée was lovely.", None),
        ("https://example.org/de/das-zimmer @der_gast #sehrgut", None),
    ],
)
def test_other_languages_than_english(text, language):
    assert other_language(text, ["en"]) == language


def test_a_model_has_its_own_languages():
    assert [other_language(text, ["de"]) for text in (GERMAN, ENGLISH)] == [None, "en"]
    assert other_language(GERMAN, ["xx"]) is None
    assert languages_of([GERMAN, ENGLISH], "en") == ["en", "de"]
    assert languages_of([GERMAN, *[ENGLISH] * 99], "en") == ["en"]
