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
