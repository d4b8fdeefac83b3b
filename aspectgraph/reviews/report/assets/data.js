// What page.py packed, as objects.
const byId = id => document.getElementById(id);
const [data, quoted] = ["counted", "quoted"].map(id => JSON.parse(byId(id).textContent));

function unpack([width, text]) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[width](bytes.buffer);
}

const { labels, groupings, rating } = data;
for (const column of rating ? [...groupings, rating] : groupings) column.of = unpack(column.of);
const unread = unpack(data.unread);
const aspects = data.aspects.map(([name, general, terms], id) => ({ id, name, general, terms, mentions: [], unsure: [] }));
const terms = aspects.flatMap(aspect => aspect.terms.map(name => ({ name, aspect })));
// The reviews whose text is here, by their number.
const excerpts = new Map(Array.from(unpack(quoted.reviews), (review, i) =>
  [review, { review, source: quoted.sources[i], text: quoted.texts[i], mentions: [] }]));
const marks = unpack(quoted.marks), confidence = unpack(quoted.confidence);
// Every list of mentions stays in the order of the reviews. A mention's `quote` is its row in `marks`, or -1.
// Only the sure mentions are counted. An aspect keeps its unsure ones apart, to quote them.
const mentions = [];
{
  const [term, label, phrase, sure] = [data.term, data.label, data.phrase, data.sure].map(unpack);
  let i = 0, quote = 0;
  unpack(data.counts).forEach((count, review) => {
    const excerpt = excerpts.get(review);
    for (const end = i + count; i < end; i++) {
      const mention = { id: i, review, term: term[i], label: label[i], phrase: phrase[i], sure: sure[i], quote: excerpt ? quote++ : -1 };
      if (mention.sure) mentions.push(mention);
      terms[term[i]].aspect[mention.sure ? "mentions" : "unsure"].push(mention);
      excerpt?.mentions.push(mention);
    }
  });
}
const isSample = unpack(data.sure).length > confidence.length;

// The two labels that the page opens with. A model with labels of its own gets its first and last.
const hasSentiments = labels.includes("negative") && labels.includes("positive");
const [BAD, GOOD] = hasSentiments ? [labels.indexOf("negative"), labels.indexOf("positive")] : [0, labels.length - 1];
const sides = [...labels.keys()].filter(label => !hasSentiments || labels[label] !== "neutral");

// The reviews in the chosen groups, and what they say. `choices` has a value or null for each grouping.
// Every share is of `reviews`, those that were read; `all` has the unread ones too.
function scopeOf(choices) {
  const inside = new Uint8Array(unread.length).fill(1), all = [];
  groupings.forEach(({ of }, i) => {
    if (choices[i] !== null) for (let r = 0; r < of.length; r++) if (of[r] !== choices[i]) inside[r] = 0;
  });
  inside.forEach((is, review) => is && all.push(review));
  const within = some => (all.length === inside.length ? some : some.filter(mention => inside[mention.review]));
  const rows = aspects.map(aspect => tally(aspect, within(aspect.mentions), within(aspect.unsure))).filter(isShown);
  return { choices, inside, all, reviews: all.filter(review => !unread[review]), rows, mentions: within(mentions) };
}

// How many reviews have these mentions: in all, and with each label.
function tally(aspect, mentions, unsure) {
  const counts = labels.map(() => 0), last = labels.map(() => -1);
  let total = 0, previous = -1;
  for (const { review, label } of mentions) {
    if (review !== previous) total++;
    if (review !== last[label]) counts[label]++;
    previous = last[label] = review;
  }
  return { aspect, mentions, unsure, total, counts };
}

const isShown = row => row.total || row.unsure.length;

function reviewsWith(mentions, label) {
  const reviews = [];
  for (const mention of mentions) if (mention.label === label && reviews.at(-1) !== mention.review) reviews.push(mention.review);
  return reviews;
}

// The values of a field, such as "phrase", each with its number of reviews, the commonest first.
function commonest(mentions, field) {
  const counts = new Map(), last = new Map();
  for (const mention of mentions) {
    const value = mention[field];
    if (last.get(value) !== mention.review) counts.set(value, (counts.get(value) ?? 0) + 1);
    last.set(value, mention.review);
  }
  return [...counts].sort((a, b) => b[1] - a[1] || a[0] - b[0]);
}
