// What the page opens with: the problems, and then the praise.
const GENERAL_NOTES = { "In general": "bare verdicts", Other: "in no group" };

function finding(row, label, scope, longest) {
  const { subject, total } = row, key = keyOf(subject, label), example = !subject.general && byMerit(row)[0];
  const summary = make("summary.headline", make("strong", subject.name, subject.general && make("small", ` (${GENERAL_NOTES[subject.name]})`)),
    make("span.count", make("b", plural(total, "review")), ` · ${percent(total / scope.reviews.length)}`), !subject.general && bar(total / longest, label));
  return keyed(make(subject.general ? "div.finding.general" : "div.finding", openable(key, summary, row, scope, [label]),
    !subject.general && make("div.teaser", example && quote(example, true), remarks(reviewsWith(row.mentions, label), scope, true))), `finding ${key}`);
}

function findings(scope) {
  const titles = hasSentiments ? ["Biggest problems", "Most praised"] : [BAD, GOOD].map(label => `Most often ${labels[label]}`);
  const longest = scope.groups.reduce((most, { subject, counts }) => (subject.general ? most : Math.max(most, counts[BAD], counts[GOOD])), 1);
  return [BAD, GOOD].map((label, i) => {
    const rows = problemsIn(scope, label), general = ranked(scope.groups, label).filter(row => row.subject.general);
    const draw = row => finding(row, label, scope, longest), what = hasSentiments ? ["complaints", "words of praise"][i] : "opinions";
    return keyed(coloured(make("section.card", make("h2", titles[i]),
      rows.length && data.byAspect.includes(label) && make("p.note", `Too few ${what} are alike to group them by what happened, so these are their aspects.`),
      rows.length ? rowList(KINDS.get(label), rows, [8, 4][i], label, draw) : !general.length && make("p.note", "None found."),
      general.map(draw)), label), `findings ${label}`);
  });
}
