// Each problem beside the ratings.
const signed = n => (n < 0 ? "−" : "+") + Math.abs(n).toFixed(Math.abs(n) < 0.095 && n ? 2 : 1);
const interval = ({ low, high }) => `${signed(low)} to ${signed(high)}`;
const unclear = ({ low, high }) => low <= 0 && high >= 0 && " · no clear difference";

function costliest([worst]) {
  if (!(worst?.high < 0)) return make("p.verdict", "No problem goes with a clearly lower rating.");
  return make("p.verdict", "The costliest problem is ", make("b", worst.name), `: its ${plural(worst.these.n, "rated review")} average ${worst.these.mean.toFixed(1)}, `,
    `against ${worst.rest.mean.toFixed(1)}. Without them, the mean rating would be ${costOf(worst).toFixed(2)} higher.`);
}

// How far a problem's reviews pull the mean rating down: their share times their gap.
const costOf = ({ gap, these, rest }) => (-gap * these.n) / (these.n + rest.n);

function ratingSection(scope) {
  const complaints = problemsIn(scope), totals = spread(rating, scope.reviews);
  if (!complaints.length) return null;
  const rows = complaints.filter(row => row.total >= ENOUGH_RATINGS).map(({ subject, mentions }) => ({ ...subject, ...ratingGap(reviewsWith(mentions, BAD), totals) }));
  const judged = rows.filter(row => row.gap !== undefined).sort((a, b) => (b.high < 0) - (a.high < 0) || costOf(b) - costOf(a) || a.id - b.id);
  const [left, right] = [Math.min(0, ...judged.map(row => row.low)), Math.max(0, ...judged.map(row => row.high))];
  const x = value => `${3 + (94 * (value - left)) / (right - left || 1)}%`;
  const list = paged("ratings", judged, 10, row => {
    const plot = shape("svg", { class: "gap", "aria-hidden": true });
    plot.append(shape("line", { class: "axis", x1: x(0), x2: x(0), y1: 0, y2: 16 }),
      shape("line", { x1: x(row.low), x2: x(row.high), y1: 8, y2: 8 }), shape("circle", { cx: x(row.gap), cy: 8, r: 4 }));
    const about = `${plural(row.these.n, "rated review")}: ${row.these.mean.toFixed(1)}, against ${row.rest.mean.toFixed(1)}`;
    return make("div.row", make("span.name", make("strong", row.name), make("small", about)), make("span.measure",
      make("small", make("b", signed(row.gap)), ` (${interval(row)})`, unclear(row)), plot));
  });
  const few = complaints.length - judged.length;
  return keyed(coloured(make("section.card.ratings", make("h2", `${hasSentiments ? "Problems" : labels[BAD]} and ${rating.name}`),
    hasSentiments && costliest(judged),
    make("p.note", "The mean rating of the reviews with each problem against the rest, with the 95% interval of the gap; the upright line is no gap. ",
      "The costliest come first, and those with no clear difference last. This is an association: it doesn't show that the problem caused the rating."),
    list, few && make("p.note", `Left out, with under ${ENOUGH_RATINGS} ratings on one side: ${plural(few, "more problem")}, ${TOO_FEW}.`)), BAD), "ratings");
}
