// Where: some mentions, compared by a column.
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

// Each group with how many of `reviews` it has, and its size, which `sizes` has.
function countedBy(grouping, reviews, sizes) {
  return spread(grouping, reviews).map((hits, value) => ({ name: grouping.values[value], value, hits, size: sizes[value], time: grouping.times?.[value] }));
}

// A value such as "3" means little without its column's name.
const groupName = (grouping, { name }) => (/^\p{L}../u.test(name) ? name : `${grouping.title} ${name}`);
const againstTheRest = ({ hits, size, rest }) => `${outOf(hits, size)}, against ${percent(shareOf(rest))} elsewhere`;

function worstGroup(grouping, groups, label) {
  const worst = worstOf(partsOf(groups, label)), what = hasSentiments && label === BAD ? "a complaint" : `something ${labels[label]}`;
  if (groups.length < 2) return null;
  if (!worst) return make("p.verdict", make("b", `No ${grouping.title} stands out`), `: chance can explain the differences in the share of reviews with ${what}.`);
  return make("p.verdict", make("b", `${hasSentiments && label === BAD ? "Worst" : "Highest"}: ${groupName(grouping, worst)}`), `. With ${what}: ${againstTheRest(worst)}.`);
}

const highestShare = (groups, shown) =>
  groups.reduce((most, { counts, size }) => Math.max(most, ...shown.map(label => counts[label] / size || 0)), 0) || 1;

function groupRows(key, groups, shown, remark) {
  // A small group can be judged if it is far enough from the others.
  const full = highestShare(groups, shown), clear = new Set(unusual(partsOf(groups, shown[0])).map(group => group.value));
  return paged(key, groups, 31, group => {
    const small = group.small && !clear.has(group.value);
    const about = [
      plural(group.size, "review") + (group.missed ? ` read, ${number(group.missed)} not read` : ""),
      !Number.isNaN(group.rated) && `mean rating ${group.rated.toFixed(1)}`,
      small ? TOO_FEW : remark?.(group.value),
    ];
    const row = barRow(small ? "div.small" : "div", group.name, about.filter(Boolean).join(" · "), group.counts, group.size, shown, full);
    return keyed(row, `${key} ${group.value}`);
  });
}

function comparison(key, grouping, scope, mentions, shown, remark, changes) {
  const groups = groupsOf(grouping, scope, mentions, shown), dated = datedOf(groups);
  if (!dated.length) {
    return make("div", worstGroup(grouping, groups, shown[0]), groupRows(key, groups.length > 31 ? groups.sort((a, b) => b.size - a.size) : groups, shown, remark));
  }
  const undated = groups.filter(group => group.time === undefined), periods = groups.filter(group => group.time !== undefined);
  return make("div",
    verdict(dated, shown[0], grouping.period),
    changes,
    make("div.trends", shown.map(label => trend(dated, label, shown, grouping.title))),
    make("p.note", dated.some(group => group.small) && `A hollow point has under ${ENOUGH} reviews, so its share is rough. `,
      undated.length && `Not drawn: ${plural(undated[0].size + undated[0].missed, "review")} without a date.`),
    disclosure(`${key} numbers`, make("summary", "The numbers, latest first"), () => groupRows(key, [...periods.reverse(), ...undated], shown, remark)));
}

// For each group, the problem that most reviews there complain of.
function topProblems(grouping, scope) {
  const top = [];
  for (const { subject, mentions, counts } of scope.groups) {
    if (subject.general || counts[BAD] < 2) continue;
    const here = new Map();
    for (const review of reviewsWith(mentions, BAD)) here.set(grouping.of[review], (here.get(grouping.of[review]) ?? 0) + 1);
    for (const [value, count] of here) if (count > (top[value]?.count ?? 1)) top[value] = { count, name: subject.name };
  }
  return value => hasSentiments && top[value] && `top problem: ${top[value].name}`;
}

function groupSections(scope) {
  return groupings.map((grouping, i) => keyed(make("section.card.comparison", make("h2", `By ${grouping.title}`),
    comparison(`by ${i}`, grouping, scope, scope.mentions, sides, topProblems(grouping, scope), grouping.times && hasSentiments && changedProblems(`changes ${i}`, grouping, scope)),
    make("p.note", `These count the reviews that say anything ${sides.map(label => labels[label]).join(", and anything ")}. A review can do both.`)), `section ${i}`));
}
