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
  // The focused element may be made anew, so its successor is found by the key.
  const focused = document.activeElement, focusKey = focused.closest("[data-key]")?.dataset.key;
  sought = "";
  const choices = boxes.map(choice);
  if (!scope || String(choices) !== String(scope.choices)) {
    scope = scopeOf(choices);
    byId("findings").replaceChildren(...findings(scope));
    byId("overview").replaceChildren(make("div", scope.all.length && groupSections(scope), rating && ratingSection(scope)));
  }
  const chosen = boxes.filter(box => box.value).map(box => box.selectedOptions[0].text), size = scope.all.length;
  byId("chosen").textContent = chosen.length ? `Only ${chosen.join(", ")}: ${plural(size, "review")}${scope.reviews.length < ENOUGH ? `, ${TOO_FEW}` : ""}.` : "";
  drawAspects(scope, byId("search").value, choice(byId("label")));
  if (!focused.isConnected) focusOn((focusKey && byKey(focusKey)) || byKey("explore"));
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

const openAspects = () => aspects.filter(aspect => opened.has(`aspect ${aspect.id}`));

// `step` is "pushState" for a new step of the history, or "replaceState".
function remember(step) {
  const chosen = controls.filter(control => control.value).map(control => [control.id, control.value]);
  const address = `#${new URLSearchParams([...chosen, ...openAspects().map(aspect => ["aspect", aspect.name])])}`;
  try {
    history[step](null, "", address);
  } catch {
    // A preview inside another page may have no history of its own. The controls work without it.
  }
}

function restore() {
  clearTimeout(typing);
  wasTyping = false;
  const state = new URLSearchParams(location.hash.slice(1));
  for (const control of controls) {
    control.value = state.get(control.id) ?? "";
    if (control.selectedIndex < 0) control.value = "";
  }
  const named = new Set(state.getAll("aspect"));
  for (const { id, name } of aspects) opened[named.has(name) ? "add" : "delete"](`aspect ${id}`);
  draw();
}

function showAspect(aspect, label) {
  [byId("search").value, byId("label").value] = ["", label];
  opened.add(`aspect ${aspect.id}`);
  wasTyping = false;
  remember("pushState");
  draw();
  goTo(aspect);
}

function goTo(aspect) {
  const element = byKey(`aspect ${aspect.id}`);
  if (!element) return;
  focusOn(element);
  scrollBy(0, topOf(element) - covered());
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
onpopstate = restore;
document.querySelector("main").hidden = false;
restore();
openAspects().slice(0, 1).forEach(goTo);

// A browser takes an element under the sticky controls to be in view, and leaves it there.
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(":focus-visible") || target.closest(".controls") || target.tabIndex < 0) return;
  const hidden = (target.closest("#explore") ? covered() : byId("scope").offsetHeight) + 4 - topOf(target);
  if (hidden > 0) scrollBy(0, -hidden);
});

// Paper has no button to show more. A list that would take over 300 rows still says how many are left.
onbeforeprint = () => {
  for (const more of document.querySelectorAll(".more")) for (let i = 0; i < 10 && more.isConnected; i++) more.click();
};
