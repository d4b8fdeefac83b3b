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
// A subject is a row of the page: a group, such as a problem, or an aspect. A general one is not ranked among the others.
const [groups, aspects] = [data.groups, data.aspects].map(some => some.map(([name, general], id) => ({ id, name, general, mentions: [], unsure: [] })));
const terms = data.terms.map(([name, aspect]) => ({ name, aspect: aspects[aspect] }));
// The reviews whose text is here, by their number.
const excerpts = new Map(Array.from(unpack(quoted.reviews), (review, i) =>
  [review, { review, source: quoted.sources[i], text: quoted.texts[i], mentions: [] }]));
const marks = unpack(quoted.marks), confidence = unpack(quoted.confidence);
// Every list of mentions stays in the order of the reviews. A mention's `quote` is its row in `marks`, or -1.
// Only the sure mentions are counted. A subject keeps its unsure ones apart, to quote them.
const mentions = [];
{
  const [group, term, label, phrase, sure] = [data.group, data.term, data.label, data.phrase, data.sure].map(unpack);
  let i = 0, quote = 0;
  unpack(data.counts).forEach((count, review) => {
    const excerpt = excerpts.get(review);
    for (const end = i + count; i < end; i++) {
      const mention = { id: i, review, group: group[i], term: term[i], label: label[i], phrase: phrase[i], sure: sure[i], quote: excerpt ? quote++ : -1 };
      if (mention.sure) mentions.push(mention);
      for (const subject of [groups[group[i]], terms[term[i]].aspect]) subject[mention.sure ? "mentions" : "unsure"].push(mention);
      excerpt?.mentions.push(mention);
    }
  });
}
const isSample = unpack(data.sure).length > confidence.length;

// The two labels that the page opens with. A model with labels of its own gets its first and last.
const hasSentiments = labels.includes("negative") && labels.includes("positive");
const [BAD, GOOD] = data.sides;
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
  const rowsOf = subjects => subjects.map(subject => tally(subject, within(subject.mentions), within(subject.unsure))).filter(row => row.total);
  return { choices, inside, all, reviews: all.filter(review => !unread[review]), groups: rowsOf(groups), aspects: rowsOf(aspects), mentions: within(mentions) };
}

// How many reviews have these mentions: in all, and with each label.
function tally(subject, mentions, unsure) {
  const counts = labels.map(() => 0), last = labels.map(() => -1);
  let total = 0, previous = -1;
  for (const { review, label } of mentions) {
    if (review !== previous) total++;
    if (review !== last[label]) counts[label]++;
    previous = last[label] = review;
  }
  return { subject, mentions, unsure, total, counts };
}

// Some rows with their mentions of one label alone, or with `null` of any. Here and everywhere, ties go by the alphabet.
function ranked(rows, label) {
  const own = some => some.filter(mention => mention.label === label);
  const narrowed = label === null ? [...rows] : rows.filter(row => row.counts[label]).map(row => tally(row.subject, own(row.mentions), own(row.unsure)));
  return narrowed.sort((a, b) => b.total - a.total || a.subject.id - b.subject.id);
}

const problemsIn = (scope, label = BAD) => ranked(scope.groups, label).filter(row => !row.subject.general);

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
