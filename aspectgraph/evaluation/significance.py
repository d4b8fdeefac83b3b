"""The test of whether one model is really more accurate than another."""

import numpy as np


def paired_p_value(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The two-sided chance of so large a gap in accuracy between two models that are equally good.

    Both arrays are `[seeds, sentences]`, and count the aspects that were right. It is a t-test whose variance has a
    term for the choice of test sentences, paired, and one for each model's seeds; either alone finds gaps too easily.
    """
    from scipy.stats import t

    gaps = ours.mean(axis=0) - theirs.mean(axis=0)
    samples = [sample for sample in (gaps, ours.mean(axis=1), theirs.mean(axis=1)) if len(sample) > 1]
    terms, sizes = np.array([s.var(ddof=1) / len(s) for s in samples]), np.array([len(s) for s in samples])
    if not terms.any():
        return 0.0 if gaps.any() and len(gaps) > 1 else 1.0
    freedom = terms.sum() ** 2 / (terms**2 / (sizes - 1)).sum()  # Welch and Satterthwaite's.
    return float(2 * t.sf(abs(gaps.mean()) / np.sqrt(terms.sum()), freedom))
