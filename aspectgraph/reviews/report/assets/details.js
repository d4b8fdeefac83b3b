// What a row shows once it is open, be it a problem, a praise or an aspect.
// The address names the open rows, by these words. An aspect's row has no label of its own.
const KINDS = new Map([[BAD, "problem"], [GOOD, "praise"], [null, "aspect"]]);
const keyOf = (subject, label) => `${KINDS.get(label)} ${subject.id}`;

// Where and since when these reviews are commoner than chance would have it, and how they were rated.
function remarks(reviews, scope, brief = false) {
  const lines = groupings.map((grouping, i) => {
    const sizes = ((scope.sizes ??= [])[i] ??= spread(grouping, scope.reviews));
    const found = grouping.times ? changeOf(grouping, reviews, sizes) : worstOf(countedBy(grouping, reviews, sizes));
    if (!found) return null;
    const facts = brief ? `${number(found.hits)} of ${plural(found.size, "review")}` : (grouping.times ? countsOf : againstTheRest)(found);
    return make("li", make("b", grouping.times ? headlineOf(found) : groupName(grouping, found)), `: ${facts}`);
  });
  const rated = rating && ratingGap(reviews, (scope.ratings ??= spread(rating, scope.reviews)));
  if (rated?.gap !== undefined) {
    lines.push(make("li", make("b", `Rated ${rated.these.mean.toFixed(1)}`), `, against ${rated.rest.mean.toFixed(1)}`,
      !brief && ` for the rest (95% interval of the gap: ${interval(rated)})`, unclear(rated)));
  }
  return lines.some(Boolean) && make("ul.remarks", lines);
}

// The terms that a row's mentions name, where they are more than its name and that name's plural.
function members({ subject, mentions }, most) {
  const found = commonest(mentions, "term").map(([term]) => terms[term].name).filter(Boolean);
  if (found.every(name => name.replace(/e?s?$/, "") === subject.name.replace(/e?s?$/, ""))) return "";
  return found.slice(0, most).join(", ") + (found.length > most ? ` and ${number(found.length - most)} more` : "");
}

function rowDetails(key, row, scope, shown) {
  const quotes = inTurns(row), unsure = inTurns({ ...row, mentions: row.unsure }), names = members(row, 20);
  const draw = mention => keyed(quote(mention), `${key} quote ${mention.id}`);
  const summaries = shown.filter(label => row.counts[label]).map(label => {
    const mentions = row.mentions.filter(mention => mention.label === label);
    const parts = [phraseList(phrasesOf(mentions).slice(0, 8), label), remarks(reviewsWith(mentions, label), scope)];
    return parts.some(Boolean) && make("div", shown.length > 1 && make("h3", labels[label]), parts);
  });
  return make("div.details",
    quotes.length ? paged(`${key} quotes`, quotes, 4, draw) : make("p.note", "The sample holds no quote of this."),
    unsure.length && disclosure(`${key} unsure`, make("summary", `${plural(unsure.length, "unsure opinion")}, not counted`), () => paged(`${key} unsure quotes`, unsure, 4, draw)),
    names && make("p.note", `Aspects: ${names}.`),
    make("div.sides", summaries),
    groupings.map((grouping, i) => make("div", make("h3", `By ${grouping.title}`), comparison(`${key} by ${i}`, grouping, scope, row.mentions, shown))));
}

// Opening or closing a row is a step of the history.
const openable = (key, summary, row, scope, shown) => disclosure(key, summary, () => rowDetails(key, row, scope, shown), element => {
  remember("pushState");
  if (element.open) reveal(element);
});

// The first of some rows. One that is open stays on the page, however far down it now ranks.
function rowList(key, rows, first, label, draw) {
  const reach = lengths.get(key) ?? first, isOpen = row => opened.has(keyOf(row.subject, label));
  const kept = rows.slice(reach).filter(isOpen);
  return paged(key, [...rows.slice(0, reach), ...kept, ...rows.slice(reach).filter(row => !isOpen(row))], first, draw, kept.length);
}
