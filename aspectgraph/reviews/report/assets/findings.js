// What the page opens with.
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
  const rated = rating && ratingGap(reviews, spread(rating, scope.reviews));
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

// One line for each, so that they all fit the first screen of a phone. Their details follow.
function ranking(rows, label, scope, longest) {
  return make("ol.ranking", rows.map(({ aspect, counts }) => make("li",
    make("div.headline", keyed(button(aspect.name, () => showAspect(aspect, label), "button.link"), `ranked ${label} ${aspect.id}`),
      make("span.count", make("b", plural(counts[label], "review")), ` · ${percent(counts[label] / scope.reviews.length)}`)),
    bar(counts[label] / longest, label))));
}

function finding(row, label, scope) {
  const mentions = row.mentions.filter(mention => mention.label === label);
  const phrases = phrasesOf(mentions).slice(0, 4), example = typical(mentions, phrases[0]?.[0]);
  return keyed(make("li.finding",
    make("h3", row.aspect.name),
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
      rows.length ? [ranking(rows, label, scope, longest), make("ol", rows.map(row => finding(row, label, scope)))] : make("p.note", "None found.")), label);
  });
}
