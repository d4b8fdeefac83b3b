// Reviewers' own words.
const spansOf = ({ quote }) => marks.subarray(6 * quote, 6 * quote + 6);

function quoteText(mention) {
  const [start, end] = spansOf(mention);
  return excerpts.get(mention.review).text.slice(start, end);
}

function citation(review) {
  return [excerpts.get(review).source, ...groupings.map(({ values, of }) => values[of[review]]),
    rating && rating.values[rating.of[review]] !== null && `rated ${rating.values[rating.of[review]]}`].filter(Boolean);
}

// The aspect is bold and the opinion marked, even where one lies inside the other.
function marked(mention, start, end) {
  const { text } = excerpts.get(mention.review), [, , ...inner] = spansOf(mention);
  const cuts = [...new Set([start, ...inner, end])].sort((a, b) => a - b);
  return cuts.slice(1).map((to, i) => ["strong", "mark"].reduce(
    (part, tag, k) => (inner[2 * k] <= cuts[i] && to <= inner[2 * k + 1] ? make(tag, part) : part), text.slice(cuts[i], to)));
}

function quote(mention, brief = false) {
  const { text } = excerpts.get(mention.review), [start, end] = spansOf(mention);
  const words = make("p", marked(mention, start, end));
  words.dir = "auto";
  const whole = !brief && quoted.whole && text.trim().length > end - start && button("Whole review", () => {
    words.replaceChildren(...marked(mention, 0, text.length));
    whole.remove();
  }, "button.link");
  const facts = [...(brief ? [] : [`${labels[mention.label]}, ${confidence[mention.quote]}% sure`]), ...citation(mention.review)];
  return coloured(make("blockquote", words, make("small", facts.join(" · "), whole)), mention.label);
}

// The surest first. The labels take turns, so that the first quotes show every side.
function inTurns(mentions) {
  const seen = labels.map(() => 0);
  return mentions.filter(mention => mention.quote >= 0).sort((a, b) => confidence[b.quote] - confidence[a.quote])
    .map(mention => [seen[mention.label]++, mention]).sort((a, b) => a[0] - b[0] || a[1].label - b[1].label).map(pair => pair[1]);
}

// A sure quote of a readable length, with the commonest phrase and term if it can be.
function typical(mentions, phrase) {
  const [[term]] = commonest(mentions, "term");
  let best, most = -Infinity;
  for (const mention of mentions) {
    if (mention.quote < 0) continue;
    const length = marks[6 * mention.quote + 1] - marks[6 * mention.quote];
    const score = confidence[mention.quote] + 15 * (mention.phrase === phrase) + 15 * (mention.term === term) - Math.max(40 - length, 0, length - 120) / 2;
    if (score > most) [best, most] = [mention, score];
  }
  return best;
}

const phrasesOf = mentions => commonest(mentions, "phrase").filter(([phrase]) => phrase);

function phraseList(phrases, label) {
  return phrases.length && coloured(make("ul.phrases", phrases.map(([phrase, count]) =>
    make("li", inQuotes(data.phrases[phrase]), count > 1 && make("small", ` ${number(count)}`)))), label);
}
