// Under this many reviews, a share's 95% interval can reach more than 20 points either way.
const ENOUGH = 20;
const ENOUGH_RATINGS = 5;
const sum = numbers => numbers.reduce((a, b) => a + b, 0);

// How many of the reviews fall in each group.
function spread(grouping, reviews) {
  const counts = grouping.values.map(() => 0);
  for (const review of reviews) counts[grouping.of[review]]++;
  return counts;
}

// Of some ways to set reviews apart, the one whose share most clearly exceeds the rest's, if chance can't explain it.
// The test is the likelihood ratio, at 5% shared among the ways that were tried.
function standsOut(parts, hits, size) {
  const fit = (k, n) => (k && k < n ? k * Math.log(k / n) + (n - k) * Math.log(1 - k / n) : 0);
  const tried = parts.filter(part => part.size >= ENOUGH && size - part.size >= ENOUGH).map(part => ({
    ...part,
    share: part.hits / part.size,
    rest: (hits - part.hits) / (size - part.size),
    strength: fit(part.hits, part.size) + fit(hits - part.hits, size - part.size) - fit(hits, size),
  }));
  return tried.filter(part => (part.falls || part.share > part.rest) && part.strength > Math.log(tried.length / 0.05))
    .sort((a, b) => b.strength - a.strength)[0];
}

// The group where these reviews are commonest or, for dates, the period since which their share has changed.
function peak(grouping, reviews, all) {
  const dated = grouping.times?.length;
  const [hits, sizes] = [reviews, all].map(some => spread(grouping, some).slice(0, dated));
  const parts = sizes.map((size, value) => ({ value, size, hits: hits[value], falls: dated }));
  for (let i = dated - 2; i >= 0; i--) {
    parts[i].size += parts[i + 1].size;
    parts[i].hits += parts[i + 1].hits;
  }
  return standsOut(parts.filter(part => sizes[part.value]), sum(hits), sum(sizes));
}

// The mean rating of some reviews against the rest, with Welch's 95% interval for the difference.
function ratingGap(reviews, all) {
  const own = spread(rating, reviews), others = spread(rating, all).map((count, i) => count - own[i]);
  const [these, rest] = [own, others].map(counts => {
    const total = of => sum(rating.values.map((value, i) => (value === null ? 0 : counts[i] * of(value))));
    const n = total(() => 1), mean = total(value => value) / n;
    return { n, mean, error: total(value => (value - mean) ** 2) / (n - 1) / n };
  });
  if (Math.min(these.n, rest.n) < ENOUGH_RATINGS) return { these, rest };
  const error = these.error + rest.error;
  const freedom = error ** 2 / (these.error ** 2 / (these.n - 1) + rest.error ** 2 / (rest.n - 1));
  const margin = error && (rating.t[Math.floor(freedom) - 1] ?? 1.96) * Math.sqrt(error), gap = these.mean - rest.mean;
  return { these, rest, gap, low: gap - margin, high: gap + margin };
}
