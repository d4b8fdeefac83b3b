// Where and when: some mentions, compared by a column.
const TOO_FEW = "too few to judge";

// A group's `size` counts the reviews that were read. Its mean rating is of them all.
function groupsOf(grouping, scope, mentions, shown) {
  const sizes = spread(grouping, scope.reviews), all = spread(grouping, scope.all), ratings = grouping.values.map(() => []);
  const hits = labels.map((_, label) => shown.includes(label) && spread(grouping, reviewsWith(mentions, label)));
  for (const review of rating ? scope.all : []) {
    if (rating.values[rating.of[review]] !== null) ratings[grouping.of[review]].push(rating.values[rating.of[review]]);
  }
  return grouping.values.map((name, value) => ({
    name, value, size: sizes[value], missed: all[value] - sizes[value], small: sizes[value] < ENOUGH,
    counts: hits.map(counts => counts[value]), time: grouping.times?.[value], rated: sum(ratings[value]) / ratings[value].length,
  })).filter(group => group.size + group.missed);
}

const highestShare = (groups, shown) =>
  groups.reduce((most, { counts, size }) => Math.max(most, ...shown.map(label => counts[label] / size || 0)), 0) || 1;

function groupRows(key, groups, shown, remark) {
  const full = highestShare(groups, shown);
  return paged(key, groups, 31, group => {
    const about = [
      plural(group.size, "review") + (group.missed ? ` read, ${number(group.missed)} not read` : ""),
      !Number.isNaN(group.rated) && `mean rating ${group.rated.toFixed(1)}`,
      group.small ? TOO_FEW : remark?.(group.value),
    ];
    const row = barRow(group.small ? "div.small" : "div", group.name, about.filter(Boolean).join(" · "), group.counts, group.size, shown, full);
    return keyed(row, `${key} ${group.value}`);
  });
}

// Better, worse or no clear change, by the share of reviews that have this label.
function verdict(groups, label) {
  const found = change(groups, label), what = hasSentiments && label === BAD ? "a complaint" : `something ${labels[label]}`;
  if (!found) return make("p.verdict", make("b", "No clear change"), ": there is only one period.");
  if (!found.clear) return make("p.verdict", make("b", "No clear change"), ` in the share of reviews with ${what}: chance can explain the differences.`);
  const rose = found.share > found.before, [up, down] = !hasSentiments || ![BAD, GOOD].includes(label) ? ["Up", "Down"] : label === BAD ? ["Worse", "Better"] : ["Better", "Worse"];
  return make("p.verdict", make("b", `${rose ? up : down} since ${found.since}`), `: ${percent(found.share)} of reviews have ${what}, against ${percent(found.before)} before.`);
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
  const told = group => `${group.name}: ${percent(share(group))} of ${plural(group.size, "review")}${group.small ? `, ${TOO_FEW}` : ""}`;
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

function comparison(key, grouping, scope, mentions, shown, remark) {
  const groups = groupsOf(grouping, scope, mentions, shown), dated = groups.filter(group => group.time !== undefined && group.size);
  if (!dated.length) return groupRows(key, groups.length > 31 ? groups.sort((a, b) => b.size - a.size) : groups, shown, remark);
  const undated = groups.filter(group => group.time === undefined), periods = groups.filter(group => group.time !== undefined);
  return make("div",
    verdict(dated, shown[0]),
    make("div.trends", shown.map(label => trend(dated, label, shown, grouping.title))),
    make("p.note", dated.some(group => group.small) && `A hollow point has under ${ENOUGH} reviews: ${TOO_FEW}. `,
      undated.length && `Not drawn: ${plural(undated[0].size + undated[0].missed, "review")} without a date.`),
    disclosure(`${key} numbers`, make("summary", "The numbers, latest first"), () => groupRows(key, [...periods.reverse(), ...undated], shown, remark)));
}

// For each group, the aspect that most reviews there complain of.
function worstByGroup(grouping, scope) {
  const worst = [];
  for (const { aspect, mentions, counts } of scope.rows) {
    if (aspect.general || counts[BAD] < 2) continue;
    const here = new Map();
    for (const review of reviewsWith(mentions, BAD)) here.set(grouping.of[review], (here.get(grouping.of[review]) ?? 0) + 1);
    for (const [value, count] of here) if (count > (worst[value]?.count ?? 1)) worst[value] = { count, name: aspect.name };
  }
  return value => hasSentiments && worst[value] && `top complaint: ${worst[value].name}`;
}

function groupSections(scope) {
  return groupings.map((grouping, i) => keyed(make("section.card.comparison", make("h2", `By ${grouping.title}`),
    make("p.note", `Reviews that say anything ${sides.map(label => labels[label]).join(", and anything ")}. A review can do both.`),
    comparison(`by ${i}`, grouping, scope, scope.mentions, sides, worstByGroup(grouping, scope))), `section ${i}`));
}
