"""What a file's reviews show about their own words: the language of each, and what the product is called."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from aspectgraph.graphs.parsers.language import language_of, other_language
from aspectgraph.reviews.report.reviews import Mention, Review
from aspectgraph.reviews.words import ENGLISH, Kind, Word, word_lists, words_in

_REVIEWS_READ = 4000
# People write "this update" and "Wifi" as they write "this hotel" and "Hilton", but these are parts of a product.
_PARTS = frozenset(["updat", "version", "featur", "wifi", "wi", "fi", "internet", "bluetooth", "customer"])


def _product_words(texts: Sequence[str], language: str) -> set[str]:
    """The keys of the words that most often follow "this", and of common words that are often capitalised.

    Being both praised and blamed is no sign of the product, since "account" and "card" are too.
    """
    this = ["this"] if language == ENGLISH else word_lists()["other this"]
    reviews: Counter[str] = Counter()
    after_this: Counter[str] = Counter()
    inside: Counter[str] = Counter()
    capitalised: Counter[str] = Counter()
    for text in texts:
        words = words_in(text, (0, len(text)), language)
        reviews.update({word.key for word in words})
        for before, word in pairwise(words):
            if word.kind in (Kind.CONTENT, Kind.PRODUCT) and text[before.end : word.start] == " ":
                after_this[word.key] += before.spelling in this
                if text[before.start].islower() and language != "de":  # German capitalises every noun.
                    inside[word.key] += 1
                    capitalised[word.key] += text[word.start].isupper() and not text[word.start : word.end].isupper()
    least = max(3, max(after_this.values(), default=0) / 5)
    products = {key for key, count in after_this.items() if count >= max(least, 0.06 * reviews[key])}
    brands = {
        key for key in inside if capitalised[key] >= 0.2 * inside[key] and reviews[key] >= max(4, 0.03 * len(texts))
    }
    return (products | brands) - _PARTS


class Wording:
    """Reads the words of opinions. The first reviews stand for all, so give them in an order that is as if random."""

    def __init__(self, reviews: Sequence[Review]) -> None:
        sample = [review.text for review in reviews[:_REVIEWS_READ]]
        others = Counter(other_language(text, [ENGLISH]) for text in sample)
        self.languages = [ENGLISH, *sorted(code for code, count in others.items() if code and count > 1)]
        self._language = {review.text: language_of(review.text, self.languages) for review in reviews}
        self._products = {
            language: _product_words([text for text in sample if self._language[text] == language], language)
            for language in self.languages
        }

    def language(self, review: Review) -> str:
        return self._language[review.text]

    def words(self, review: Review, mention: Mention) -> list[Word]:
        language = self.language(review)
        return words_in(review.text, mention.quote, language, self._products[language])
