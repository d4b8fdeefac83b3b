// The list of every aspect or, during a search, the sentences that were found.
function aspectList(scope, label) {
  const rows = ranked(scope.aspects, label).sort((a, b) => a.subject.general - b.subject.general), shown = label === null ? sides : [label], size = scope.reviews.length;
  const full = rows.reduce((most, row) => Math.max(most, ...shown.map(side => row.counts[side])), 1) / size;
  const list = rowList("aspects", rows, 12, null, row => {
    const about = [`${plural(row.total, "review")} · ${percent(row.total / size)}`, members(row, 3)].filter(Boolean).join(" · ");
    return openable(keyOf(row.subject, null), barRow("summary", row.subject.name, about, row.counts, size, shown, full), row, scope, shown);
  });
  return [rows.length ? `${plural(rows.length, "aspect")}. Open one to read its quotes.` : "No aspect was found.", rows.length && make("div.card", legend(shown), list)];
}

function searchResults(scope, typed, label) {
  const all = search(sought, scope), has = sentence => sentence.mentions.some(mention => mention.label === label);
  const found = label === null ? all : all.filter(has), hidden = all.length - found.length;
  const list = paged(`sentences ${sought}`, found, 20, ({ review, text, mentions }) => {
    const mention = mentions.find(one => label === null || one.label === label);
    const plain = () => make("blockquote", make("p", withMarks(text)), make("small", citation(review).join(" · ")));
    return keyed(mention ? quote(mention, false, true) : plain(), `sentence ${review} ${mention?.id}`);
  });
  const reviews = new Set(found.map(sentence => sentence.review)).size;
  const count = make("span", found.length ? `${inQuotes(typed)} is in ${plural(found.length, "sentence")} of ${plural(reviews, "review")}.` : "Nothing matches.",
    isSample && ` Only a sample of ${plural(excerpts.size, "review")} is searched.`,
    hidden && ` ${number(hidden)} more ${hidden === 1 ? "is" : "are"} hidden, since only ${labels[label]} ones are shown. `,
    hidden && button("Show them", () => {
      byId("label").value = "";
      changed(false);
    }, "button.link"));
  return [count, found.length && make("div.card", list)];
}

function drawExplore(scope, typed, label) {
  sought = fold(typed).trim();
  const [count, card] = sought ? searchResults(scope, typed.trim(), label) : aspectList(scope, label);
  byId("count").replaceChildren(count);
  byId("aspects").replaceChildren((!sought && card) || "");
  byId("sentences").replaceChildren((sought && card) || "");
}
