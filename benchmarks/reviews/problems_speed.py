"""What finding the problems adds to a report, in processor time and memory.

cd benchmarks && python -m reviews.problems_speed

The model reads a sample of the rated reviews, which gives its time for one. The larger files repeat that sample, each
copy with a sentence of its own, and the model doesn't read them.
"""

import argparse
import pickle
import random
import resource
import time

from bundling.reviews import rated_reviews

import aspectgraph
from aspectgraph.reviews.report.page import MIN_CONFIDENCE, Report, sides_of
from aspectgraph.reviews.report.problems import grouped
from aspectgraph.reviews.report.reviews import Review, compact, review_of


def copies(sample: list[Review], size: int) -> list[Review]:
    """Each copy is unpickled, as from a worker, and so takes as much memory as a review that was read."""
    stored = list(map(pickle.dumps, sample))
    reviews = (compact(pickle.loads(stored[number % len(stored)])) for number in range(size))
    return [one._replace(text=f"{one.text} This was visit {number}.") for number, one in enumerate(reviews)]


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("--sample", type=int, default=1000)
    flags.add_argument("--sizes", type=int, nargs="+", default=[20_000, 200_000])
    given = flags.parse_args()

    texts = random.Random(0).sample([text for _, _, text in rated_reviews("val")], given.sample)
    model = aspectgraph.load(device="cpu")
    model.predict("The tea was good.")
    start = time.process_time()
    sample = [review_of(text, "ok", own) for text, own in zip(texts, model.pipe(texts, implicit=True), strict=True)]
    each = (time.process_time() - start) / len(texts)
    print(f"The model takes {1000 * each:.1f} ms a review.")

    for size in sorted(given.sizes):
        reviews, start = copies(sample, size), time.process_time()
        with_groups = grouped(reviews, sides_of(model.labels), MIN_CONFIDENCE, find=True)
        seconds = time.process_time() - start
        Report("Speed", model.labels, with_groups, min_confidence=MIN_CONFIDENCE).render()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes.
        print(f"{size:,} reviews: {seconds:.1f} s, {seconds / (size * each):.1%} of the model's; peak {peak:.2f} GB.")


if __name__ == "__main__":
    main()
