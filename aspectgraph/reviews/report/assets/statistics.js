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

// Each of `parts` has its `hits` and `size`. These are those whose share chance can't explain, at 5% shared among all.
function unusual(parts) {
  const [allHits, all] = [sum(parts.map(part => part.hits)), sum(parts.map(part => part.size))];
  const tried = parts.filter(part => part.size && part.size < all);
  return tried.filter(({ hits, size }) => fisher(hits, size, allHits, all) < 0.05 / tried.length)
    .map(part => ({ ...part, rest: { hits: allHits - part.hits, size: all - part.size } }));
}

const shareOf = ({ hits, size }) => hits / size;
const isHigher = part => shareOf(part) > shareOf(part.rest);
const worstOf = parts => unusual(parts).filter(isHigher).sort((a, b) => shareOf(b) - shareOf(a) || a.value - b.value)[0];

// The runs of periods from `first` to `last`. Each has its hits, reviews and length in time, and those of the `rest`.
function runsOf(periods) {
  const totals = [{ hits: 0, size: 0 }], span = periods.at(-1).time - periods[0].time + 1;
  for (const { hits, size } of periods) totals.push({ hits: totals.at(-1).hits + hits, size: totals.at(-1).size + size });
  return (first, last) => {
    const [hits, size] = ["hits", "size"].map(field => totals[last + 1][field] - totals[first][field]);
    const length = periods[last].time - periods[first].time + 1;
    return { from: periods[first].name, to: periods[last].name, hits, size, length, rest: { hits: totals.at(-1).hits - hits, size: totals.at(-1).size - size, length: span - length } };
  };
}

// The log of the likelihood ratio, between a share of the run's own and one share for all the reviews.
function strength({ hits, size, rest }) {
  const fit = (k, n) => (k && k < n ? k * Math.log(k / n) + (n - k) * Math.log(1 - k / n) : 0);
  return fit(hits, size) + fit(rest.hits, rest.size) - fit(hits + rest.hits, size + rest.size);
}

// The strongest of some runs, if Fisher's test passes it at 5% shared among them.
function clearest(runs) {
  const best = runs.reduce((a, b) => (strength(b) > strength(a) ? b : a), runs[0]);
  return best && fisher(best.hits, best.size, best.hits + best.rest.hits, best.size + best.rest.size) < 0.05 / runs.length ? best : null;
}

// What changed over some periods: a step that lasts to the end, or a spike that came and went. At most 40 steps are tried,
// and spikes of up to half the periods. A spike has two edges to fit, so it must explain much more than a step does.
function change(periods) {
  const run = runsOf(periods), count = periods.length, steps = [], spikes = [];
  for (let first = count - 1; first > 0; first -= Math.ceil((count - 1) / 40)) steps.push(run(first, count - 1));
  for (let length = 1; 2 * length <= count; length = Math.max(length + 1, Math.round(1.25 * length))) {
    for (let first = 1; first + length < count; first += Math.ceil(length / 6)) spikes.push(run(first, first + length - 1));
  }
  const [step, spike] = [clearest(steps), clearest(spikes)];
  const found = spike && isHigher(spike) && (!step || strength(spike) > strength(step) + 2) ? { ...spike, isSpike: true } : step;
  return found && { ...found, rose: isHigher(found), countMoved: countMoved(found) };
}

// A share also moves when other reviews come or go. Whether the count in a period makes at least half of its move.
function countMoved({ hits, size, length, rest }) {
  const more = Math.log((hits + 0.5) / (rest.hits + 0.5));
  return (more - Math.log(length / rest.length)) / (more - Math.log(size / rest.size)) >= 0.5;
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
