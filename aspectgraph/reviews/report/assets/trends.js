// Since when: what changed over the dates, in words and as a chart.
// `groups` are those of `groupsOf`, and `label` says which of their counts to use.
const partsOf = (groups, label) => groups.map(group => ({ ...group, hits: group.counts[label] }));
const datedOf = groups => groups.filter(group => group.time !== undefined && group.size);

function changeIn(groups, label) {
  const dated = datedOf(groups);
  return dated.length > 1 ? change(partsOf(dated, label)) : null;
}

const whenOf = ({ isSpike, from, to }) => (!isSpike ? `since ${from}` : from === to ? `in ${from}` : `from ${from} to ${to}`);
const headlineOf = found => `${found.isSpike ? "Spiked" : found.rose ? "Up" : "Down"} ${whenOf(found)}`;
const countsOf = found => `${outOf(found.hits, found.size)}, against ${outOf(found.rest.hits, found.rest.size)} ${found.isSpike ? "at other times" : "before"}`;

// Better, worse or no clear change, by the reviews that have this label.
function verdict(groups, label, period) {
  const found = changeIn(groups, label), what = hasSentiments && label === BAD ? "a complaint" : `something ${labels[label]}`;
  const say = (headline, text) => make("p.verdict", make("b", headline), text);
  if (groups.length < 2) return say("No clear change", ": there is only one period.");
  if (!found) return say("No clear change", ` in the share of reviews with ${what}: chance can explain the differences.`);
  const counts = `. With ${what}: ${countsOf(found)}.`;
  if (!found.countMoved) {
    const each = ({ hits, length }) => number(Number((hits / length).toPrecision(2)));
    return say(`A ${found.rose ? "larger" : "smaller"} share ${whenOf(found)}, mainly because there were ${found.rose ? "fewer" : "more"} other reviews`,
      `${counts} That is ${each(found)} a ${period}, against ${each(found.rest)}.`);
  }
  if (found.isSpike || !hasSentiments || ![BAD, GOOD].includes(label)) return say(headlineOf(found), counts);
  return say(`${found.rose === (label === BAD) ? "Worse" : "Better"} ${whenOf(found)}`, counts);
}

// Of the hundred biggest problems, those that rose, fell or spiked, the clearest first.
function changedProblems(key, grouping, scope) {
  const sizes = spread(grouping, scope.reviews);
  const changed = problemsIn(scope).slice(0, 100).map(row => ({ row, found: changeOf(grouping, reviewsWith(row.mentions, BAD), sizes) })).filter(({ found }) => found);
  changed.sort((a, b) => strength(b.found) - strength(a.found));
  return changed.length && make("div.changes", make("h3", "What changed"), paged(key, changed, 5, ({ row, found }) =>
    make("p", keyed(button(row.subject.name, () => show(keyOf(row.subject, BAD)), "button.link"), `${key} ${row.subject.id}`), ": ", make("b", headlineOf(found)), `. ${countsOf(found)}.`)));
}

// The change in some reviews' share, unless the other reviews made it. `sizes` has the number of reviews in each period.
function changeOf(grouping, reviews, sizes) {
  const periods = datedOf(countedBy(grouping, reviews, sizes)), found = periods.length > 1 && change(periods);
  return found?.countMoved ? found : null;
}

function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(text);
  return element;
}

// Across is in percent, so the whole of time fits any width. Each label has a chart of its own, on one scale.
function trend(groups, label, shown, title) {
  const [first, last] = [groups[0], groups.at(-1)], share = group => group.counts[label] / group.size;
  const few = last.time - first.time < 12, top = highestShare(groups, shown);
  const x = group => `${last === first ? 50 : 6 + (88 * (group.time - first.time)) / (last.time - first.time)}%`;
  const y = group => 110 - (85 * share(group)) / top;
  const told = group => `${group.name}: ${outOf(group.counts[label], group.size)}`;
  const chart = shape("svg", { class: "trend", role: "img", "aria-label": `${labels[label]}, by ${title}. Latest, ${told(last)}` });
  chart.append(shape("line", { class: "axis", x1: 0, x2: "100%", y1: 110, y2: 110 }));
  groups.slice(1).forEach((group, i) => chart.append(shape("line", {
    class: group.small || groups[i].small || group.time > groups[i].time + 1 ? "unsure" : "", x1: x(groups[i]), y1: y(groups[i]), x2: x(group), y2: y(group) })));
  if (!few) chart.append(shape("line", { class: "axis unsure", x1: 0, x2: "100%", y1: 25, y2: 25 }), shape("text", { x: 0, y: 18 }, percent(top)));
  // From the latest back, a point gets its share written over it wherever there is room, even on a phone.
  let written = Infinity;
  for (const group of [...groups].reverse()) {
    const across = parseFloat(x(group));
    if ((few || group === last) && written - across >= 14) {
      chart.append(shape("text", { class: "share", x: x(group), y: y(group) - 9 }, percent(share(group))));
      written = across;
    }
  }
  for (const group of groups) {
    const point = shape("circle", { class: group.small ? "small" : "", cx: x(group), cy: y(group), r: groups.length > 40 && group !== last ? 2 : 4 });
    point.append(shape("title", {}, told(group)));
    chart.append(point);
  }
  if (last !== first) chart.append(shape("text", { x: 0, y: 128 }, first.name));
  const middle = groups.find(group => 2 * group.time >= first.time + last.time);
  if (Math.abs(parseFloat(x(middle)) - 50) < 11 && last !== first) chart.append(shape("text", { x: x(middle), y: 128, "text-anchor": "middle" }, middle.name));
  chart.append(shape("text", { x: last === first ? "50%" : "100%", y: 128, "text-anchor": last === first ? "middle" : "end" }, last.name));
  return coloured(make("figure", make("figcaption", `Share with something ${labels[label]}`), chart), label);
}
