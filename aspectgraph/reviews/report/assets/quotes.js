// Reviewers' own words.
const spansOf = ({ quote }) => marks.subarray(6 * quote, 6 * quote + 6);

function quoteText(mention) {
  const [start, end] = spansOf(mention);
  return excerpts.get(mention.review).text.slice(start, end);
}

// The words of its aspect and of its opinion.
function markedText(mention) {
  const spans = spansOf(mention), { text } = excerpts.get(mention.review);
  return `${text.slice(spans[2], spans[3])} ${text.slice(spans[4], spans[5])}`;
}

function citation(review) {
  return [excerpts.get(review).source, ...groupings.map(({ values, of }) => values[of[review]]),
    rating && rating.values[rating.of[review]] !== null && `rated ${rating.values[rating.of[review]]}`].filter(Boolean);
}

// The aspect is bold and the opinion marked, even where one lies inside the other.
function marked(mention, start, end) {
  const [, , ...inner] = spansOf(mention), [aspect, opinion] = [0, 2].map(i => [inner[i], inner[i + 1]].map(at => Math.min(Math.max(at, start), end) - start));
  return withMarks(excerpts.get(mention.review).text.slice(start, end), [["strong", ...aspect], ["mark", ...opinion]]);
}

const BRIEF = 110;

// A long sentence is cut at spaces, round its opinion.
function shortened(mention) {
  const { text } = excerpts.get(mention.review), [start, end, ...inner] = spansOf(mention), [from, to] = inner[3] > inner[2] ? inner.slice(2) : inner;
  if (end - start <= BRIEF + 10) return marked(mention, start, end);
  const left = Math.max(start, Math.min(from, Math.round((from + to - BRIEF) / 2), end - BRIEF));
  const first = left === start ? start : Math.min(text.indexOf(" ", left) + 1 || left, from);
  const last = first + BRIEF >= end ? end : Math.max(text.lastIndexOf(" ", first + BRIEF), to);
  return [first > start && "… ", ...marked(mention, first, last), last < end && " …"];
}

function quote(mention, brief = false, withGroup = false) {
  const { text } = excerpts.get(mention.review), [start, end] = spansOf(mention), group = groups[mention.group];
  const words = make("p", brief ? shortened(mention) : marked(mention, start, end));
  words.dir = "auto";
  const whole = !brief && quoted.whole && text.trim().length > end - start && button("Whole review", () => {
    words.replaceChildren(...marked(mention, 0, text.length));
    focusOn(words);
    whole.remove();
  }, "button.link");
  const facts = [...(brief ? [] : [`${mention.sure ? "" : "unsure: "}${labels[mention.label]}, ${confidence[mention.quote]}% sure`]),
    ...(withGroup && mention.sure && !group.general ? [`under ${inQuotes(group.name)}`] : []), ...citation(mention.review)];
  return coloured(make(mention.sure ? "blockquote" : "blockquote.unsure", words, make("small", facts.join(" · "), whole)), mention.label);
}

// The most telling first. The labels take turns, so that the first quotes show every side.
function inTurns(row) {
  const seen = labels.map(() => 0);
  return byMerit(row).map(mention => [seen[mention.label]++, mention]).sort((a, b) => a[0] - b[0] || a[1].label - b[1].label).map(pair => pair[1]);
}

// Whether a review's rating lies at the other end of the scale from this label: in its top quarter, for a complaint.
function ratedAgainst({ review, label }) {
  const value = rating?.values[rating.of[review]] ?? null;
  return hasSentiments && value !== null && (label === BAD ? heightOf(value) >= 0.75 : heightOf(value) <= 0.25);
}

// A row's quotes, the best first: sure, with the words of its name, long enough to say what happened, and from a review that agrees.
function byMerit({ subject, mentions }) {
  const named = subject.general ? [] : fold(subject.name).split(/[ ,]+/).filter(word => word.length > 1).map(word => word.slice(0, 5));
  const merit = mention => {
    const [start, end, aspectStart, aspectEnd, opinionStart, opinionEnd] = spansOf(mention), length = end - start;
    const others = excerpts.get(mention.review).mentions.filter(other => other !== mention && other.sure);
    const disagreeing = others.filter(other => other.label !== mention.label).length / (others.length + 1);
    // An opinion far from its aspect, or a sentence that judges other things too, is more often about something else.
    const apart = aspectEnd > aspectStart ? Math.max(opinionStart - aspectEnd, aspectStart - opinionEnd, 0) : 0;
    const crowded = others.some(other => spansOf(other)[0] === start), text = (mention.folded ??= fold(quoteText(mention)));
    const has = part => named.filter(word => part.includes(word)).length / (named.length || 1);
    return confidence[mention.quote] + 30 * has(text) + 15 * has(fold(markedText(mention))) - 20 * disagreeing - 8 * crowded
      - 100 * ratedAgainst(mention) - (opinionEnd > opinionStart ? Math.min(apart / 3, 20) : 20) - Math.max(60 - length, 0, length - BRIEF) / 2;
  };
  return mentions.filter(mention => mention.quote >= 0).map(mention => [merit(mention), mention]).sort((a, b) => b[0] - a[0]).map(pair => pair[1]);
}

const phrasesOf = mentions => commonest(mentions, "phrase").filter(([phrase]) => phrase);

function phraseList(phrases, label) {
  return phrases.length && coloured(make("ul.phrases", phrases.map(([phrase, count]) =>
    make("li", inQuotes(data.phrases[phrase]), count > 1 && make("small", ` ${number(count)}`)))), label);
}
