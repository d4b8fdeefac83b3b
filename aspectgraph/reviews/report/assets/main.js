// The controls. The address holds their state, so that Back, Forward and Reload restore it.
const boxes = groupings.map(({ title, values }, i) => {
  const box = Object.assign(make("select"), { id: `by${i}`, ariaLabel: title });
  box.add(new Option(`Every ${title}`, ""));
  values.forEach((name, value) => box.add(new Option(name, value)));
  return byId("scope").appendChild(box);
});
labels.forEach((name, label) => byId("label").add(new Option(`Only ${name}`, label)));
const controls = [...boxes, byId("label"), byId("search")];
const choice = box => (box.value === "" ? null : Number(box.value));
let scope, typing, wasTyping;

// With `everything`, even the parts that the controls have not changed.
function draw(everything = false) {
  // The focused element may be made anew, so its successor is found by the key.
  const focused = document.activeElement, focusKey = focused.closest("[data-key]")?.dataset.key;
  sought = "";
  const choices = boxes.map(choice);
  if (everything || String(choices) !== String(scope.choices)) {
    scope = scopeOf(choices);
    byId("findings").replaceChildren(...findings(scope));
    byId("overview").replaceChildren(make("div", scope.all.length && groupSections(scope), rating && ratingSection(scope)));
  }
  const chosen = boxes.filter(box => box.value).map(box => box.selectedOptions[0].text), size = scope.all.length;
  byId("chosen").textContent = chosen.length ? `Only ${chosen.join(", ")}: ${plural(size, "review")}. Shares are of the ${number(scope.reviews.length)} read${scope.reviews.length < ENOUGH ? ", and so are rough" : ""}.` : "";
  drawExplore(scope, byId("search").value, choice(byId("label")));
  if (!focused.isConnected) focusOn((focusKey && byKey(focusKey)) || byKey("explore"));
}

const topOf = element => element.getBoundingClientRect().top;
const byKey = key => document.querySelector(`[data-key="${key}"]`);
// How much of the window the controls cover once they stick.
const covered = element => byId("scope").offsetHeight + (element.closest("#explore") ? byId("narrow").offsetHeight : 0);
const isInView = element => topOf(element) >= covered(element) - 1 && topOf(element) < innerHeight - 24;

// Redraw, and put what was being read back where it was: a quote if it is still there, or else what held it.
function redraw(searching) {
  const listed = topOf(byKey("explore")) < 0, edge = covered(byId(listed ? "aspects" : "findings"));
  const inView = [...document.querySelectorAll("[data-key]")].filter(e => e.getBoundingClientRect().bottom > edge && topOf(e) < innerHeight);
  const reading = inView.filter(element => element.closest("details[open]"));
  const rest = searching ? inView.filter(element => !element.closest("#aspects, #sentences")) : inView;
  const places = (searching ? [rest] : [reading, rest]).flatMap(some => [...some.filter(e => topOf(e) >= edge), ...some.filter(e => topOf(e) < edge).reverse()])
    .map(element => [element.dataset.key, topOf(element), element.offsetHeight]);
  const atTop = topOf(byId("scope")) > 0 && !searching;
  draw();
  const [key, top, height] = places.find(([key]) => byKey(key)) ?? [];
  if (key && !atTop) scrollBy(0, topOf(byKey(key)) - (byKey(key).offsetHeight < height ? Math.max(top, edge) : top));
  else if (listed) byKey("explore").scrollIntoView();
}

function reveal(element) {
  const hidden = element.querySelector(".details > *").getBoundingClientRect().bottom - innerHeight;
  if (hidden > 0) scrollBy(0, Math.min(hidden + 16, topOf(element) - covered(element)));
}

// Every row that the address can name, as its kind, its name and its key.
const allRows = [...KINDS].flatMap(([label, kind]) => (label === null ? aspects : groups).map(subject => [kind, subject.name, keyOf(subject, label)]));
const openRows = () => allRows.filter(([, , key]) => opened.has(key));

// `step` is "pushState" for a new step of the history, or "replaceState".
function remember(step) {
  wasTyping = false;
  const chosen = controls.filter(control => control.value).map(control => [control.id, control.value]);
  const address = `#${new URLSearchParams([...chosen, ...openRows().map(([kind, name]) => [kind, name])])}`;
  try {
    history[step](null, "", address);
  } catch {
    // A preview inside another page may have no history of its own. The controls work without it.
  }
}

// Makes the page what the address says. It returns the key of the first row that this opened or closed.
function restore() {
  clearTimeout(typing);
  wasTyping = false;
  const state = new URLSearchParams(location.hash.slice(1)), named = new Set([...state].map(String));
  for (const control of controls) {
    control.value = state.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  const toggled = allRows.filter(([kind, name, key]) => named.has(`${kind},${name}`) !== opened.has(key)).map(([, , key]) => key);
  for (const key of toggled) opened[opened.has(key) ? "delete" : "add"](key);
  draw(true);
  return toggled[0];
}

function show(key) {
  if (!opened.has(key)) {
    opened.add(key);
    remember("pushState");
    draw(true);
  }
  goTo(byKey(key));
}

function goTo(element) {
  if (!element) return;
  focusOn(element);
  scrollBy(0, topOf(element) - covered(element));
}

// After Back or Forward, the focus goes to the row that changed, and never stays on something out of sight.
function keepFocusInView(row) {
  if (row) return isInView(row) ? focusOn(row) : goTo(row);
  const focused = document.activeElement, inView = [...document.querySelectorAll("[data-key]")].find(isInView);
  if (focused === document.body || isInView(focused) || (focused.closest(".controls") && topOf(focused) >= 0 && topOf(focused) < innerHeight)) return;
  if (inView) focusOn(inView);
  else focused.blur();
}

function changed(searching) {
  clearTimeout(typing);
  // A search that is being typed is one step of the history, not one for each letter.
  remember(searching && wasTyping ? "replaceState" : "pushState");
  wasTyping = searching;
  redraw(searching);
}

for (const box of [...boxes, byId("label")]) box.onchange = () => changed(false);
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(changed, 150, true);
};
byId("narrow").onsubmit = event => event.preventDefault();
onpopstate = () => {
  const key = restore();
  // The browser first puts the page back where it was.
  requestAnimationFrame(() => requestAnimationFrame(() => keepFocusInView(key && byKey(key))));
};
document.querySelector("main").hidden = false;
goTo(byKey(restore()));

// A browser takes an element under the sticky controls to be in view, and leaves it there.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(":focus-visible") || target.closest(".controls") || target.tabIndex < 0) return;
  const hidden = covered(target) + 4 - topOf(target);
  if (hidden > 0) scrollBy(0, -hidden);
});
