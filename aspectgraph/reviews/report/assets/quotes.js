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
  const [, , ...inner] = spansOf(mention), [aspect, opinion] = [0, 2].map(i => [inner[i] - start, inner[i + 1] - start]);
  return withMarks(excerpts.get(mention.review).text.slice(start, end), [["strong", ...aspect], ["mark", ...opinion]]);
}

function quote(mention, brief = false) {
  const { text } = excerpts.get(mention.review), [start, end] = spansOf(mention);
  const words = make("p", marked(mention, start, end));
  words.dir = "auto";
  const whole = !brief && quoted.whole && text.trim().length > end - start && button("Whole review", () => {
    words.replaceChildren(...marked(mention, 0, text.length));
    focusOn(words);
    whole.remove();
  }, "button.link");
  const facts = [...(brief ? [] : [`${mention.sure ? "" : "unsure: "}${labels[mention.label]}, ${confidence[mention.quote]}% sure`]), ...citation(mention.review)];
  return coloured(make(mention.sure ? "blockquote" : "blockquote.unsure", words, make("small", facts.join(" · "), whole)), mention.label);
}

// The surest first. The labels take turns, so that the first quotes show every side.
function inTurns(mentions) {
  const seen = labels.map(() => 0);
  return mentions.filter(mention => mention.quote >= 0).sort((a, b) => confidence[b.quote] - confidence[a.quote])
    .map(mention => [seen[mention.label]++, mention]).sort((a, b) => a[0] - b[0] || a[1].label - b[1].label).map(pair => pair[1]);
}

// Whether a review's rating lies at the other end of the scale from this label: in its top quarter, for a complaint.
function ratedAgainst({ review, label }) {
  const value = rating?.values[rating.of[review]] ?? null;
  return hasSentiments && value !== null && (label === BAD ? heightOf(value) >= 0.75 : heightOf(value) <= 0.25);
}

// The quote that best stands for these mentions: sure, about their commonest term, and from a review that agrees with it.
function typical(mentions, phrase) {
  const [[term]] = commonest(mentions, "term");
  let best, most = -Infinity;
  for (const mention of mentions) {
    if (mention.quote < 0 || ratedAgainst(mention)) continue;
    const [start, end, aspectStart, aspectEnd, opinionStart, opinionEnd] = spansOf(mention), length = end - start;
    const others = excerpts.get(mention.review).mentions.filter(other => other !== mention && other.sure);
    const disagreeing = others.filter(other => other.label !== mention.label).length / (others.length + 1);
    // An opinion far from its aspect, or a sentence that judges other things too, is more often about something else.
    const apart = aspectEnd > aspectStart ? Math.max(opinionStart - aspectEnd, aspectStart - opinionEnd, 0) : 0;
    const crowded = others.some(other => spansOf(other)[0] === start);
    const score = confidence[mention.quote] + 25 * (mention.term === term) + 10 * (mention.phrase === phrase) - 30 * disagreeing
      - 10 * crowded - (opinionEnd > opinionStart ? Math.min(apart / 3, 20) : 20) - Math.max(30 - length, 0, length - 120) / 2;
    if (score > most) [best, most] = [mention, score];
  }
  return best;
}

const phrasesOf = mentions => commonest(mentions, "phrase").filter(([phrase]) => phrase);

function phraseList(phrases, label) {
  return phrases.length && coloured(make("ul.phrases", phrases.map(([phrase, count]) =>
    make("li", inQuotes(data.phrases[phrase]), count > 1 && make("small", ` ${number(count)}`)))), label);
}
