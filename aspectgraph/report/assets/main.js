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

function draw() {
  const choices = boxes.map(choice);
  if (!scope || String(choices) !== String(scope.choices)) {
    scope = scopeOf(choices);
    byId("findings").replaceChildren(...findings(scope));
    byId("overview").replaceChildren(make("div", scope.reviews.length && groupSections(scope), rating && ratingSection(scope)));
  }
  const chosen = boxes.filter(box => box.value).map(box => box.selectedOptions[0].text), size = scope.reviews.length;
  byId("chosen").textContent = chosen.length ? `Only ${chosen.join(", ")}: ${plural(size, "review")}${size < ENOUGH ? `, ${TOO_FEW}` : ""}.` : "";
  drawAspects(scope, byId("search").value, choice(byId("label")));
}

const topOf = element => element.getBoundingClientRect().top;
const byKey = key => document.querySelector(`[data-key="${key}"]`);
// How much of the window the controls cover once they stick.
const covered = () => byId("scope").offsetHeight + byId("narrow").offsetHeight;

// Redraw, and put what was being read back where it was: a quote if it is still there, or else what held it.
function redraw(searching) {
  const listed = topOf(byKey("explore")) < 0, edge = listed ? covered() : byId("scope").offsetHeight;
  const inView = [...document.querySelectorAll("[data-key]")].filter(e => e.getBoundingClientRect().bottom > edge && topOf(e) < innerHeight);
  const reading = inView.filter(element => element.closest("#aspects details[open]"));
  const rest = searching ? inView.filter(element => !element.closest("#aspects")) : inView;
  const places = (listed ? [reading, rest] : [rest]).flatMap(some => [...some.filter(e => topOf(e) >= edge), ...some.filter(e => topOf(e) < edge).reverse()])
    .map(element => [element.dataset.key, topOf(element), element.offsetHeight]);
  const atTop = topOf(byId("scope")) > 0 && !searching;
  draw();
  const [key, top, height] = places.find(([key]) => byKey(key)) ?? [];
  if (key && !atTop) scrollBy(0, topOf(byKey(key)) - (byKey(key).offsetHeight < height ? Math.max(top, edge) : top));
  else if (listed) byKey("explore").scrollIntoView();
}

function reveal(element) {
  const hidden = element.querySelector(".details > *").getBoundingClientRect().bottom - innerHeight;
  if (hidden > 0) scrollBy(0, Math.min(hidden + 16, topOf(element) - covered()));
}

// A search that is being typed is one step of the history, not one for each letter.
function remember(searching) {
  const address = `#${new URLSearchParams(controls.filter(control => control.value).map(control => [control.id, control.value]))}`;
  try {
    history[searching && wasTyping ? "replaceState" : "pushState"](null, "", address);
  } catch {
    // A preview inside another page may have no history of its own. The controls work without it.
  }
  wasTyping = searching;
}

function restore() {
  clearTimeout(typing);
  wasTyping = false;
  const state = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    control.value = state.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  draw();
}

function showAspect(aspect, label) {
  [byId("search").value, byId("label").value] = ["", label];
  opened.add(`aspect ${aspect.id}`);
  remember(false);
  draw();
  const element = byKey(`aspect ${aspect.id}`);
  element.firstChild.focus({ preventScroll: true });
  scrollBy(0, topOf(element) - covered());
}

function changed(searching) {
  clearTimeout(typing);
  remember(searching);
  redraw(searching);
}

for (const box of [...boxes, byId("label")]) box.onchange = () => changed(false);
byId("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(changed, 150, true);
};
byId("narrow").onsubmit = event => event.preventDefault();
onpopstate = restore;
document.querySelector("main").hidden = false;
restore();
