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

// Fisher's exact test, two-sided: how likely `hits` of `size` reviews is, or a rarer count, if they are like all the others.
const logFactorials = [0];
function fisher(hits, size, allHits, all) {
  for (let n = logFactorials.length; n <= all; n++) logFactorials[n] = logFactorials[n - 1] + Math.log(n);
  const logChoose = (n, k) => logFactorials[n] - logFactorials[k] - logFactorials[n - k];
  const logChance = k => logChoose(allHits, k) + logChoose(all - allHits, size - k) - logChoose(all, size);
  let total = 0;
  for (let k = Math.max(0, size + allHits - all); k <= Math.min(size, allHits); k++) {
    if (logChance(k) <= logChance(hits) + 1e-7) total += Math.exp(logChance(k));
  }
  return Math.min(total, 1);
}

// Of the ways to cut dated groups into earlier and later, the one where a label's share differs most clearly.
// The cuts share the 5%, and at most 40 are tried, evenly spread and always with the latest.
function change(groups, label) {
  const [all, allHits] = [sum(groups.map(group => group.size)), sum(groups.map(group => group.counts[label]))];
  const every = Math.ceil((groups.length - 1) / 40), cuts = [];
  for (let i = groups.length - 1, size = 0, hits = 0; i > 0; i--) {
    [size, hits] = [size + groups[i].size, hits + groups[i].counts[label]];
    if ((groups.length - 1 - i) % every) continue;
    cuts.push({ since: groups[i].name, share: hits / size, before: (allHits - hits) / (all - size), p: fisher(hits, size, allHits, all) });
  }
  const [clearest] = cuts.sort((a, b) => a.p - b.p);
  return clearest && { ...clearest, clear: clearest.p < 0.05 / cuts.length };
}

// A rating's place between the lowest and the highest in the file, from 0 to 1.
const scale = rating?.values.filter(value => value !== null).sort((a, b) => a - b);
const heightOf = value => (value - scale[0]) / (scale.at(-1) - scale[0]);

// The mean rating of some reviews against the rest, with Welch's 95% interval for the difference.
// `totals` has how many of all the reviews gave each rating.
function ratingGap(reviews, totals) {
  const own = spread(rating, reviews), others = totals.map((count, i) => count - own[i]);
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
