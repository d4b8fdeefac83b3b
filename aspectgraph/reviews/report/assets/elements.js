// The small parts that every section is made of.
const number = n => n.toLocaleString("en");
const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = share => (Number.isNaN(share) ? "–" : share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(share > 0 && share < 0.0095 ? 1 : 0)}%`);
const outOf = (hits, size) => `${number(hits)} of ${plural(size, "review")} (${percent(hits / size)})`;
const inQuotes = text => `“${text}”`;

// Users' text only ever enters the page as text nodes, through `append`. `kind` is like "p.note".
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  element.append(...children.flat().filter(Boolean));
  return element;
}

// A key lets the reader's place be found again after a redraw.
function keyed(element, key) {
  element.dataset.key = key;
  return element;
}

// Keeps a keyboard's place when the element that had the focus goes away.
function focusOn(element) {
  const target = element.matches("details") ? element.firstChild : element;
  if (!target.matches("summary, button")) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

function coloured(element, label) {
  element.style.setProperty("--colour", data.colours[label]);
  element.dataset.side = label === BAD ? "bad" : label === GOOD ? "good" : "other";
  return element;
}

function button(text, onclick, kind = "button") {
  return Object.assign(make(kind, text), { type: "button", onclick });
}

function bar(length, label) {
  const fill = coloured(make("span.bar"), label);
  fill.style.width = `${100 * length}%`;
  return make("span.track", length > 0 && fill);
}

// A name, and beside it a bar for each label, which says its own count and share. `full` is the longest bar's share.
function barRow(kind, name, about, counts, size, shown, full) {
  const bars = shown.map(label => make("span.measure",
    make("small", make("b", number(counts[label])), ` ${labels[label]} · ${percent(counts[label] / size)}`),
    bar(counts[label] / size / full, label)));
  return make(`${kind}.row`, make("span.name", make("strong", name), make("small", about)), make("span.bars", bars));
}

const legend = shown => make("p.key", shown.map(label => make("span", coloured(make("span.bar"), label), labels[label])));

// What the reader has opened, and how far down each list they have gone. A redraw keeps both.
const opened = new Set(), lengths = new Map();

// Its content is made when it is first open. `toggled` is called with it after a reader has opened or closed it.
function disclosure(key, summary, content, toggled) {
  const element = keyed(make("details", summary), key);
  const fill = () => element.open && element.children.length === 1 && element.append(content());
  element.ontoggle = () => {
    if (element.isConnected) opened[element.open ? "add" : "delete"](key);
    fill();
  };
  summary.onclick = event => {
    event.preventDefault();
    element.open = !element.open;
    element.ontoggle();
    toggled?.(element);
  };
  element.open = opened.has(key);
  fill();
  return element;
}

function paged(key, items, first, draw, extra = 0) {
  let shown = (lengths.get(key) ?? first) + extra;
  const more = button("", () => {
    const added = items.slice(shown, shown += 30).map(draw);
    lengths.set(key, shown);
    more.before(...added);
    if (document.activeElement === more) focusOn(added[0]);
    update();
  }, "button.more");
  keyed(more, `more ${key}`);
  const update = () => (shown < items.length ? more.replaceChildren(make("span", "Show more "), `(${number(items.length - shown)} left)`) : more.remove());
  const list = make("div.list", items.slice(0, shown).map(draw), more);
  update();
  return list;
}
