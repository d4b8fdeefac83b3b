// What the page opens with.
const signed = n => (n < 0 ? "−" : "+") + Math.abs(n).toFixed(Math.abs(n) < 0.095 && n ? 2 : 1);
const interval = ({ low, high }) => `${signed(low)} to ${signed(high)}`;
const unclear = ({ low, high }) => low <= 0 && high >= 0 && " · no clear difference";

// Where and since when these reviews are commoner than chance would have it, and how they were rated.
function remarks(reviews, scope, brief = false) {
  const lines = groupings.map(grouping => {
    const found = peak(grouping, reviews, scope.reviews);
    if (!found) return null;
    const [name, share, rest] = [grouping.values[found.value], percent(found.share), percent(found.rest)];
    return grouping.times
      ? make("li", make("b", `${found.share > found.rest ? "Up" : "Down"} since ${name}`), `: ${share} of reviews, from ${rest}`)
      : make("li", make("b", /^\p{L}../u.test(name) ? name : `${grouping.title} ${name}`), `: ${share} of reviews, against ${rest} elsewhere`);
  });
  const rated = rating && ratingGap(reviews, scope.reviews);
  if (rated?.gap !== undefined) {
    lines.push(make("li", make("b", `Rated ${rated.these.mean.toFixed(1)}`), `, against ${rated.rest.mean.toFixed(1)} for the rest`,
      !brief && ` (95% interval of the gap: ${interval(rated)})`, unclear(rated)));
  }
  return lines.some(Boolean) && make("ul.remarks", lines);
}

// The terms that a row stands for, where they are more than its name and that name's plural.
function members({ aspect, mentions }, most) {
  const found = commonest(mentions, "term").map(([term]) => terms[term].name || "opinions that name no aspect");
  if (found.every(name => name.replace(/e?s?$/, "") === aspect.name.replace(/e?s?$/, ""))) return "";
  return found.slice(0, most).join(", ") + (found.length > most ? ` and ${number(found.length - most)} more` : "");
}

function leaders(scope, label, most) {
  const ranked = scope.rows.filter(row => row.counts[label]).sort((a, b) => b.counts[label] - a.counts[label] || a.total - b.total);
  return [...ranked.filter(row => !row.aspect.general).slice(0, most), ...ranked.filter(row => row.aspect.general)];
}

function finding(row, label, scope, longest) {
  const mentions = row.mentions.filter(mention => mention.label === label), count = row.counts[label];
  const phrases = phrasesOf(mentions).slice(0, 4), example = typical(mentions, phrases[0]?.[0]);
  return keyed(make("li.finding",
    make("div.headline",
      make("h3", button(row.aspect.name, () => showAspect(row.aspect, label), "button.link")),
      make("span.count", make("b", plural(count, "review")), ` · ${percent(count / scope.reviews.length)}`)),
    bar(count / longest, label),
    make("p.note.members", members({ ...row, mentions }, 5)),
    phraseList(phrases, label),
    remarks(reviewsWith(mentions, label), scope, true),
    example && quote(example, true)), `finding ${label} ${row.aspect.id}`);
}

function findings(scope) {
  const titles = hasSentiments ? ["Biggest complaints", "Most praised"] : [BAD, GOOD].map(label => `Most often ${labels[label]}`);
  const longest = scope.rows.reduce((most, { counts }) => Math.max(most, counts[BAD], counts[GOOD]), 1);
  return [BAD, GOOD].map((label, i) => {
    const rows = leaders(scope, label, 4);
    return coloured(make("section.card", make("h2", titles[i]),
      rows.length ? make("ol", rows.map(row => finding(row, label, scope, longest))) : make("p.note", "None found.")), label);
  });
}

function ratingSection(scope) {
  const rows = leaders(scope, BAD, 10).map(row => ({ name: row.aspect.name, ...ratingGap(reviewsWith(row.mentions, BAD), scope.reviews) }));
  if (!rows.length) return null;
  const judged = rows.filter(row => row.gap !== undefined).sort((a, b) => a.gap - b.gap);
  const [left, right] = [Math.min(0, ...judged.map(row => row.low)), Math.max(0, ...judged.map(row => row.high))];
  const x = value => `${3 + (94 * (value - left)) / (right - left || 1)}%`;
  const lines = judged.map(row => {
    const plot = shape("svg", { class: "gap", "aria-hidden": true });
    plot.append(shape("line", { class: "axis", x1: x(0), x2: x(0), y1: 0, y2: 16 }),
      shape("line", { x1: x(row.low), x2: x(row.high), y1: 8, y2: 8 }), shape("circle", { cx: x(row.gap), cy: 8, r: 4 }));
    const about = `${plural(row.these.n, "rated review")}: ${row.these.mean.toFixed(1)}, against ${row.rest.mean.toFixed(1)}`;
    return make("div.row", make("span.name", make("strong", row.name), make("small", about)), make("span.measure",
      make("small", make("b", signed(row.gap)), ` (${interval(row)})`, unclear(row)), plot));
  });
  const few = rows.filter(row => row.gap === undefined).map(row => row.name);
  return keyed(coloured(make("section.card.ratings", make("h2", `${hasSentiments ? "Complaints" : labels[BAD]} and ${rating.name}`),
    make("p.note", "The mean rating of the reviews with each complaint against the rest, with the 95% interval of the gap; the upright line is no gap. ",
      "This is an association: it doesn't show that the complaint caused the rating."),
    make("div.list", lines), few.length && make("p.note", `Under ${ENOUGH_RATINGS} ratings on one side, ${TOO_FEW}: ${few.join(", ")}.`)), BAD), "ratings");
}
