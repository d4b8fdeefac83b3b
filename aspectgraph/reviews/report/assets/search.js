// Finding words, whatever their case, accents, apostrophes and spacing.
// These letters have no accent to take off.
const PLAIN = { ß: "ss", ł: "l", ø: "o", đ: "d", ð: "d", þ: "th", æ: "ae", œ: "oe", ı: "i", ħ: "h", ς: "σ", "“": '"', "”": '"' };
const foldLetters = text => text.replace(/['’‘`´ʼ]/g, "").normalize("NFKD").toLowerCase().replace(/[\u0300-\u036f]/g, "").replace(/[^ -~]/g, c => PLAIN[c] ?? c);
const fold = text => foldLetters(text).replace(/\s\s+|[^\S ]/g, " ");
// What the search box holds, folded.
let sought = "";

// Where the sought words stand in a text, as pairs of offsets.
function foundIn(text) {
  if (!sought) return [];
  let folded = "", offset = 0;
  const starts = [], ends = [], found = [];
  for (const character of text) {
    const letters = /\s/.test(character) && folded.endsWith(" ") ? "" : fold(character);
    folded += letters;
    while (starts.length < folded.length) [starts[starts.length], ends[ends.length]] = [offset, offset + character.length];
    offset += character.length;
  }
  for (let at = folded.indexOf(sought); at >= 0; at = folded.indexOf(sought, at + sought.length)) found.push([starts[at], ends[at + sought.length - 1]]);
  return found;
}

// A text as elements. Each of `spans` is a kind of element with its offsets. They may overlap, and what was sought is added.
function withMarks(text, spans = []) {
  const all = [...spans, ...foundIn(text).map(found => ["mark.found", ...found])];
  const cuts = [...new Set([0, ...all.flatMap(([, start, end]) => [start, end]), text.length])].sort((a, b) => a - b);
  return cuts.slice(1).map((to, i) => all.reduce(
    (part, [kind, start, end]) => (start <= cuts[i] && to <= end ? make(kind, part) : part), text.slice(cuts[i], to)));
}

// The sentences that hold the words, each with the mentions that quote it. Those in which nothing was found come last.
function search(words, scope) {
  const quotes = [], rest = [];
  for (const excerpt of excerpts.values()) {
    const { review } = excerpt;
    if (!scope.inside[review] || !(excerpt.folded ??= fold(excerpt.text)).includes(words)) continue;
    const own = excerpt.mentions.filter(mention => (mention.folded ??= fold(quoteText(mention))).includes(words)), spans = own.map(spansOf);
    for (const start of new Set(spans.map(span => span[0]))) {
      // A sentence is shown with the opinion that has the words in it, if one has.
      const mentions = own.filter(mention => spansOf(mention)[0] === start), says = mention => fold(markedText(mention)).includes(words);
      quotes.push({ review, mentions: mentions.sort((a, b) => says(b) - says(a) || b.sure - a.sure) });
    }
    const others = [...excerpt.text.matchAll(/[^.!?\n]+[.!?]*/g)].filter(({ 0: text, index }) =>
      !spans.some(([start, end]) => start < index + text.length && index < end) && fold(text).includes(words)).map(match => match[0].trim());
    rest.push(...(others.length || own.length ? others : [excerpt.text]).map(text => ({ review, text, mentions: [] })));
  }
  return [...quotes, ...rest];
}
