// The list of every aspect, and the search.
// Case, accents, apostrophes and spacing don't count.
const fold = text => text.normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f'’‘`ʼ]/g, "").replace(/[“”]/g, '"').replace(/\s\s+|[^\S ]/g, " ");

// The mentions whose quotes hold the words, and the other sentences that do.
function search(words, scope) {
  const found = new Set(), sentences = [];
  for (const excerpt of excerpts.values()) {
    if (!scope.inside[excerpt.review] || !(excerpt.folded ??= fold(excerpt.text)).includes(words)) continue;
    const own = excerpt.mentions.filter(mention => (mention.folded ??= fold(quoteText(mention))).includes(words));
    own.forEach(mention => found.add(mention));
    const spans = own.map(spansOf);
    const others = [...excerpt.text.matchAll(/[^.!?\n]+[.!?]*/g)].filter(({ 0: text, index }) =>
      !spans.some(([start, end]) => start < index + text.length && index < end) && fold(text).includes(words)).map(match => match[0]);
    if (others.length || !own.length) sentences.push({ review: excerpt.review, text: others.join(" … ") || excerpt.text });
  }
  return { found, sentences };
}

function matching(scope, words, label) {
  const { found, sentences } = words ? search(words, scope) : { sentences: [] };
  const named = words && terms.map(term => (term.folded ??= fold(`${term.name}\0${term.aspect.name}`)).includes(words));
  const wanted = mention => (label === null || mention.label === label) && (!words || named[mention.term] || found.has(mention));
  const rows = words || label !== null ? scope.rows.map(row => tally(row.aspect, row.mentions.filter(wanted))).filter(row => row.total) : [...scope.rows];
  for (const row of rows) row.exact = Boolean(words) && fold(row.aspect.name) === words;
  return { rows: rows.sort((a, b) => b.exact - a.exact || b.total - a.total || a.aspect.id - b.aspect.id), sentences };
}

function aspectDetails(row, scope, shown) {
  const key = `aspect ${row.aspect.id}`, quotes = inTurns(row.mentions), names = members(row, 40);
  const summaries = shown.filter(label => row.counts[label]).map(label => {
    const mentions = row.mentions.filter(mention => mention.label === label);
    const parts = [phraseList(phrasesOf(mentions).slice(0, 8), label), remarks(reviewsWith(mentions, label), scope)];
    return parts.some(Boolean) && make("div", make("h3", labels[label]), parts);
  });
  return make("div.details",
    quotes.length ? paged(`${key} quotes`, quotes, 4, mention => keyed(quote(mention), `quote ${mention.id}`)) : make("p.note", "The sample holds no quote of this."),
    names && make("p.note", `Includes ${names}.`),
    make("div.sides", summaries),
    groupings.map((grouping, i) => make("div", make("h3", `By ${grouping.title}`), comparison(`${key} by ${i}`, grouping, scope, row.mentions, shown))));
}

function drawAspects(scope, typed, label) {
  const words = fold(typed).trim(), { rows, sentences } = matching(scope, words, label);
  const shown = label === null ? sides : [label], size = scope.reviews.length;
  const full = rows.reduce((most, row) => Math.max(most, ...shown.map(side => row.counts[side])), 1) / size;
  // A row that is open stays on the page, however far down it now ranks.
  const reach = lengths.get("aspects") ?? 20, isOpen = row => opened.has(`aspect ${row.aspect.id}`);
  const kept = rows.slice(reach).filter(isOpen), ordered = [...rows.slice(0, reach), ...kept, ...rows.slice(reach).filter(row => !isOpen(row))];
  const list = paged("aspects", ordered, 20, row => {
    const about = [`${plural(row.total, "review")} · ${percent(row.total / size)}`, members(row, 3)].filter(Boolean).join(" · ");
    const summary = barRow("summary", row.aspect.name, about, row.counts, size, shown, full);
    const element = disclosure(`aspect ${row.aspect.id}`, summary, () => aspectDetails(row, scope, shown));
    element.addEventListener("click", event => summary.contains(event.target) && element.open && reveal(element));
    return element;
  }, kept.length);
  byId("aspects").replaceChildren(rows.length ? make("div.card", legend(shown), list) : "");

  const loose = label === null ? sentences : [];
  byId("sentences").replaceChildren(loose.length ? make("div.card", make("h3", `Other sentences with ${inQuotes(typed.trim())}`),
    paged("sentences", loose, 10, ({ review, text }) => make("blockquote", make("p", text), make("small", citation(review).join(" · "))))) : "");
  const counted = [rows.length && plural(rows.length, "aspect"), loose.length && `other sentences in ${plural(loose.length, "review")}`];
  byId("count").textContent = [
    rows.length || loose.length ? `Found ${counted.filter(Boolean).join(", and ")}${words && ` for ${inQuotes(typed.trim())}`}.` : "Nothing matches.",
    rows.length && "Open an aspect to read its quotes.",
    words && isSample && `Only a sample of ${plural(excerpts.size, "review")} is searched for words that are not an aspect's name.`,
  ].filter(Boolean).join(" ");
}
