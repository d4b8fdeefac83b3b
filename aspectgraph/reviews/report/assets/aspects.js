// The list of every aspect, as the search and the sentiment narrow it.
function matching(scope, words, label) {
  const { found, sentences } = words ? search(words, scope) : { sentences: [] };
  const named = words && terms.map(term => (term.folded ??= fold(`${term.name}\0${term.aspect.name}`)).includes(words));
  const wanted = mention => (label === null || mention.label === label) && (!words || named[mention.term] || found.has(mention));
  const rows = words || label !== null ? scope.rows.map(row => tally(row.aspect, row.mentions.filter(wanted), row.unsure.filter(wanted))).filter(isShown) : [...scope.rows];
  for (const row of rows) row.exact = Boolean(words) && fold(row.aspect.name) === words;
  return { rows: rows.sort((a, b) => b.exact - a.exact || b.total - a.total || a.aspect.id - b.aspect.id), sentences };
}

function aspectDetails(row, scope, shown) {
  const key = `aspect ${row.aspect.id}`, quotes = inTurns(row.mentions), unsure = inTurns(row.unsure), names = members(row, 40);
  const summaries = shown.filter(label => row.counts[label]).map(label => {
    const mentions = row.mentions.filter(mention => mention.label === label);
    const parts = [phraseList(phrasesOf(mentions).slice(0, 8), label), remarks(reviewsWith(mentions, label), scope)];
    return parts.some(Boolean) && make("div", make("h3", labels[label]), parts);
  });
  return make("div.details",
    quotes.length ? paged(`${key} quotes`, quotes, 4, mention => keyed(quote(mention), `quote ${mention.id}`)) : make("p.note", row.total ? "The sample holds no quote of this." : "No opinion on this is sure enough to count."),
    unsure.length && disclosure(`${key} unsure`, make("summary", `${plural(unsure.length, "unsure opinion")}, not counted`),
      () => paged(`${key} unsure quotes`, unsure, 4, mention => keyed(quote(mention), `quote ${mention.id}`))),
    names && make("p.note", `Includes ${names}.`),
    make("div.sides", summaries),
    groupings.map((grouping, i) => make("div", make("h3", `By ${grouping.title}`), comparison(`${key} by ${i}`, grouping, scope, row.mentions, shown))));
}

function drawAspects(scope, typed, label) {
  const words = (sought = fold(typed).trim()), { rows, sentences } = matching(scope, words, label);
  const shown = label === null ? sides : [label], size = scope.reviews.length;
  const full = rows.reduce((most, row) => Math.max(most, ...shown.map(side => row.counts[side])), 1) / size;
  // A row that is open stays on the page, however far down it now ranks.
  const reach = lengths.get("aspects") ?? 20, isOpen = row => opened.has(`aspect ${row.aspect.id}`);
  const kept = rows.slice(reach).filter(isOpen), ordered = [...rows.slice(0, reach), ...kept, ...rows.slice(reach).filter(row => !isOpen(row))];
  const list = paged("aspects", ordered, 20, row => {
    const about = [`${plural(row.total, "review")} · ${percent(row.total / size)}`, row.unsure.length && `${number(row.unsure.length)} unsure`, members(row, 3)].filter(Boolean).join(" · ");
    const summary = barRow("summary", withMarks(row.aspect.name), about, row.counts, size, shown, full);
    const element = disclosure(`aspect ${row.aspect.id}`, summary, () => aspectDetails(row, scope, shown));
    element.addEventListener("click", event => {
      if (!summary.contains(event.target)) return;
      remember("replaceState");
      if (element.open) reveal(element);
    });
    return element;
  }, kept.length);
  byId("aspects").replaceChildren(rows.length ? make("div.card", legend(shown), list) : "");

  const loose = label === null ? sentences : [];
  byId("sentences").replaceChildren(loose.length ? make("div.card", make("h3", `Other sentences with ${inQuotes(typed.trim())}`),
    paged("sentences", loose, 10, ({ review, text }) => make("blockquote", make("p", withMarks(text)), make("small", citation(review).join(" · "))))) : "");
  const counted = [rows.length && plural(rows.length, "aspect"), loose.length && `other sentences in ${plural(loose.length, "review")}`];
  const hits = new Set([...rows.flatMap(row => [...row.mentions, ...row.unsure]), ...loose].map(({ review }) => review));
  byId("count").textContent = [
    words && hits.size && `${plural(hits.size, "review")} in all.`,
    rows.length || loose.length ? `Found ${counted.filter(Boolean).join(", and ")}${words && ` for ${inQuotes(typed.trim())}`}.` : "Nothing matches.",
    rows.length && "Open an aspect to read its quotes.",
    words && isSample && `Only a sample of ${plural(excerpts.size, "review")} is searched for words that are not an aspect's name.`,
  ].filter(Boolean).join(" ");
}
