"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
// A mention is a list of numbers. From MARKS on come pairs of offsets: the aspect, then its evidence.
const [QUOTE, LABEL, CONFIDENCE, VALUE, REVIEW, MARKS] = [0, 1, 2, 3, 4, 5];
const [search, labelBox, valueBox, orderBox] = ["search", "label", "value", "order"].map(id => document.getElementById(id));
const HEADINGS = new Map([["positive", "Most praised"], ["negative", "Most criticised"]]);
const number = n => n.toLocaleString("en");
const valueName = value => data.values[value] || "(blank)";
const byValue = new Intl.Collator(undefined, { numeric: true });
let lowerQuotes;

// Users' text only ever enters the page as text nodes, through `append`.
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function coloured(element, label) {
  element.style.setProperty("--colour", data.colours[label]);
  return element;
}

function countLabels(mentions) {
  const counts = data.labels.map(() => 0);
  for (const mention of mentions) counts[mention[LABEL]]++;
  return counts;
}

function bar(counts, share = 1) {
  const element = make("div", "bar");
  element.style.width = `${100 * share}%`;
  element.title = counts.map((count, label) => `${number(count)} ${data.labels[label]}`).join(", ");
  element.setAttribute("role", "img");
  counts.forEach((count, label) => {
    const part = coloured(make("span", "", make("b", "", number(count))), label);
    part.style.flexGrow = count;
    if (count) element.prepend(part);
  });
  return element;
}

function split(tag, name, mentions, share) {
  return make(tag, "split", make("span", "", name), make("span", "number", number(mentions.length)), bar(countLabels(mentions), share));
}

// Show a page of items, and a button for the next.
function paged(parent, items, size, draw, from = 0) {
  parent.append(...items.slice(from, from + size).map(draw));
  const left = items.length - from - size;
  if (left <= 0) return parent;
  const button = make("button", "", `Show more (${number(left)} left)`);
  button.onclick = () => {
    button.remove();
    paged(parent, items, 50, draw, from + size);
  };
  parent.append(button);
  return parent;
}

function comparison(mentions) {
  const groups = new Map();
  for (const mention of mentions) {
    if (!groups.has(mention[VALUE])) groups.set(mention[VALUE], []);
    groups.get(mention[VALUE]).push(mention);
  }
  const sorted = [...groups].sort(([a], [b]) => byValue.compare(data.values[a], data.values[b]));
  return paged(make("div", "compare"), sorted, 12, ([value, group]) => split("div", valueName(value), group));
}

function quote(mention) {
  const text = data.quotes[mention[QUOTE]];
  const marks = [];
  for (let i = MARKS; i < mention.length; i += 2) marks.push([mention[i], mention[i + 1], i === MARKS ? "strong" : "mark"]);
  const element = coloured(make("blockquote"), mention[LABEL]);
  let position = 0;
  for (const [start, end, tag] of marks.sort((a, b) => a[0] - b[0])) {
    if (start < position || start === end) continue;
    element.append(text.slice(position, start), make(tag, "", text.slice(start, end)));
    position = end;
  }
  const facts = [`${data.labels[mention[LABEL]]}, ${mention[CONFIDENCE]}% sure`, `review ${number(mention[REVIEW])}`];
  if (data.by) facts.push(valueName(mention[VALUE]));
  element.append(text.slice(position), make("small", "", facts.join(" · ")));
  return element;
}

// The labels take turns, so that the first quotes show every side.
function mixed(mentions) {
  const seen = data.labels.map(() => 0);
  return mentions.map(mention => [seen[mention[LABEL]]++, mention]).sort((a, b) => a[0] - b[0]).map(pair => pair[1]);
}

function aspectRow({ names, mentions }, largest, open) {
  const element = make("details", "", split("summary", names[0], mentions, mentions.length / largest));
  element.firstChild.firstChild.title = names.slice(0, 10).join(", ");
  element.ontoggle = () => {
    if (element.children.length > 1) return;
    if (data.by) element.append(comparison(mentions));
    element.append(paged(make("div"), mixed(mentions), 4, quote));
  };
  element.open = open;
  return element;
}

function matching() {
  const words = search.value.trim().toLowerCase();
  const [label, value] = [labelBox.value, valueBox.value].map(choice => (choice === "" ? null : Number(choice)));
  if (words) lowerQuotes ??= data.quotes.map(text => text.toLowerCase());
  const found = data.aspects.map(({ names }, i) => {
    const named = names.some(name => name.toLowerCase().includes(words));
    const mentions = data.aspects[i].mentions.filter(m =>
      (label === null || m[LABEL] === label) && (value === null || m[VALUE] === value) && (named || lowerQuotes[m[QUOTE]].includes(words)));
    const rank = orderBox.value === "" ? mentions.length : countLabels(mentions)[Number(orderBox.value)];
    return { names, mentions, rank, closeness: names.includes(words) + named };
  });
  return found.filter(aspect => aspect.mentions.length).sort((a, b) => b.closeness - a.closeness || b.rank - a.rank);
}

function drawAspects() {
  const aspects = matching();
  const total = aspects.reduce((sum, aspect) => sum + aspect.mentions.length, 0);
  const largest = aspects.reduce((most, aspect) => Math.max(most, aspect.mentions.length), 1);
  document.getElementById("count").textContent = total
    ? `${number(total)} mentions of ${number(aspects.length)} aspects. Open one to read its quotes; marked words are the model's evidence.`
    : "Nothing matches.";
  const list = document.getElementById("aspects");
  list.replaceChildren();
  paged(list, aspects, 30, aspect => aspectRow(aspect, largest, aspect === aspects[0]));
}

function leaders(label) {
  const counted = data.aspects.map(aspect => [aspect.names[0], countLabels(aspect.mentions)[label], aspect.mentions.length]);
  const top = counted.filter(entry => entry[1]).sort((a, b) => b[1] - a[1] || a[2] - b[2]).slice(0, 5);
  return make("div", "card", make("h2", "", HEADINGS.get(data.labels[label]) ?? `Most often ${data.labels[label]}`), ...top.map(([name, count, all]) => {
    const link = make("button", "link", name);
    link.onclick = () => {
      [search.value, labelBox.value] = [name, label];
      drawAspects();
    };
    return make("div", "line", link, make("span", "number", `${number(count)} of ${number(all)}`));
  }));
}

function drawOverview() {
  const all = data.aspects.flatMap(aspect => aspect.mentions);
  const counts = countLabels(all);
  const legend = counts.map((count, label) => make("div", "line",
    make("span", "", coloured(make("span", "dot"), label), data.labels[label]),
    make("span", "number", `${Math.round((100 * count) / (all.length || 1))}%`)));
  const cards = [make("div", "card", make("h2", "", "All mentions"), bar(counts), ...legend.reverse())];
  cards.push(...[...new Set([data.labels.length - 1, 0])].map(leaders));
  if (data.by) cards.push(make("div", "card wide", make("h2", "", `By ${data.by}`), comparison(all)));
  document.getElementById("overview").append(...cards);
}

data.labels.forEach((name, label) => {
  labelBox.add(new Option(`Only ${name}`, label));
  orderBox.add(new Option(`Most ${name} first`, label));
});
valueBox.hidden = !data.by;
valueBox.add(new Option(`Every ${data.by}`, ""));
for (const value of [...data.values.keys()].sort((a, b) => byValue.compare(data.values[a], data.values[b]))) {
  valueBox.add(new Option(valueName(value), value));
}
let typing;
search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(drawAspects, 120);
};
labelBox.onchange = valueBox.onchange = orderBox.onchange = drawAspects;
drawOverview();
drawAspects();
document.querySelector("main").hidden = false;
