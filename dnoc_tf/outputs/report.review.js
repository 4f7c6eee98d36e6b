// Shows the `edits` on the cards, and turns what the user does into edits.
const $ = (id) => document.getElementById(id);
const rows = sheet.cards.map((number) => sheet.rows[number]);
const editors = cards.map((card) => card.querySelector("textarea"));
const places = new Map(cards.map((card, place) => [card, place]));
const done = [];  // For each action, its steps.
let typing = null, current = -1;

const textOf = (row) => edits.stateOf(row).text;
const isRead = (row) => !row.conflicts.length && (row.corrected || edits.stateOf(row).accepted || textOf(row) !== row.text);

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function conflictBox({ key, edit, why }, row) {
  const box = element("div", why, "conflict");
  box.append(element("q", edit.text));
  const choose = (label, className, use) => {
    box.append(Object.assign(element("button", label, className), { onclick: () => {
      const steps = [edits.discard(key)];
      if (use) steps.push(edits.set(row, { text: edit.text, accepted: Boolean(edit.accepted) }));
      edits.sort();
      act(steps);
    } }));
  };
  if (row) choose("Use mine", "use-mine", true);
  choose(row ? "Keep the other" : "Discard", "keep-other", false);
  return box;
}

function showCard(place) {
  const row = rows[place], card = cards[place], { text, accepted } = edits.stateOf(row);
  if (editors[place].value !== text) editors[place].value = text;
  card.classList.toggle("edited", text !== row.text);
  card.classList.toggle("read", isRead(row));
  Object.assign(card.querySelector(".accept"), { textContent: accepted ? "Accepted" : "Accept", ariaPressed: accepted });
  card.querySelector(".conflicts").replaceChildren(...row.conflicts.map((each) => conflictBox(each, row)));
}

function showStatus() {
  const pending = sheet.rows.filter((row) => row.edit), unsaved = pending.filter((row) => !row.edit.saved);
  const conflicts = sheet.rows.filter((row) => row.conflicts.length).length + edits.strays().length;
  const state = unsaved.length ? `${unsaved.length} not downloaded` : pending.length ? `All ${pending.length} downloaded` : "";
  $("progress").textContent = `${rows.filter(isRead).length} of ${rows.length} read.`;
  $("edits").textContent = [state, conflicts ? `${conflicts} to decide` : ""].filter(Boolean).join(", ");
  $("edits").classList.toggle("unsaved", unsaved.length + conflicts > 0);
  $("undo").disabled = !done.length;
  $("storage").hidden = !edits.failed();
  $("outdated").hidden = !edits.isOutdated();
}

function showAll() {
  const shown = new Set(rows);
  const cardless = sheet.rows.filter((row) => !shown.has(row)).flatMap((row) => row.conflicts.map((each) =>
    conflictBox({ ...each, why: `${row.name} says "${row.text}". ${each.why}` }, row)));
  $("strays").replaceChildren(...cardless, ...edits.strays().map((each) => conflictBox(each)));
  rows.forEach((_, place) => showCard(place));
  showStatus();
}

function act(steps, place) {
  typing = null;
  if (steps.length) done.push(steps);
  if (place === undefined) return showAll();
  showCard(place);
  showStatus();
}

// All that is typed in one visit to a caption is one action.
function type(place) {
  const step = edits.set(rows[place], { text: editors[place].value });
  const visit = typing?.place === place ? typing : { place, text: (step.before ?? rows[place]).text };
  if (visit === typing) done.at(-1).push(step);
  act(visit === typing ? [] : [step], place);
  typing = visit;
}

function undo() {
  const steps = done.pop() ?? [];
  edits.undo(steps);
  act([]);
  if (new Set(steps.map((step) => step.row)).size === 1) cards[rows.indexOf(steps[0].row)]?.scrollIntoView({ block: "nearest" });
}

function goTo(place) {
  editors[place]?.focus({ preventScroll: true });
  cards[place]?.scrollIntoView({ block: "nearest" });
}

function nextUnread() {
  const after = cards.map((_, step) => (current + 1 + step) % cards.length);
  goTo(after.find((place) => !cards[place].hidden && !isRead(rows[place])));
}

// "dog" also replaces "Dog", with a capital, and never a part of "dogma" or "hot-dog".
function replaceAll(word, other) {
  edits.reload();
  const literal = word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), letter = "[\\p{L}\\p{M}\\p{N}_-]";
  const whole = new RegExp(`(?<!${letter})${literal}(?!${letter})${other ? "" : " ?"}`, "giu");
  const isCapital = (text) => /^\p{Lu}/u.test(text);
  const cased = (found) => isCapital(found) && !isCapital(word) ? other.replace(/^./u, (c) => c.toUpperCase()) : other;
  const steps = sheet.rows.flatMap((row) => {
    const text = textOf(row).replace(whole, cased);
    return text === textOf(row) ? [] : [edits.set(row, { text: text.trimEnd() })];
  });
  $("replaced").textContent = `Changed ${steps.length} caption(s).`;
  act(steps);
}

function download() {
  edits.reload();
  const formula = new RegExp(`^(?:${sheet.formula})`);
  const adds = !sheet.columns.includes("reviewed") && sheet.rows.some((row) => row.edit?.accepted);
  const columns = adds ? [...sheet.columns, "reviewed"] : sheet.columns;
  const lines = sheet.rows.map((row) => {
    const { text, accepted } = edits.stateOf(row), changed = {};
    if (text !== row.text) Object.assign(changed, { caption: formula.test(text) ? `'${text}` : text || sheet.blank, confidence: "" });
    if (accepted !== row.accepted) changed.reviewed = accepted ? "yes" : sheet.blank;
    const cells = columns.map((column, place) => changed[column] ?? row.cells[place] ?? "");
    return cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(sheet.delimiter) + "\r\n";
  });
  const file = new Blob([adds ? sheet.headWithReviewed : sheet.head, ...lines], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: sheet.name }).click();
  edits.markSaved();
  act([]);
}

// The photo's own file is sharper than the page's copy, which stays if that file is out of reach.
function enlarge(card, isLarge) {
  card.classList.toggle("large", isLarge);
  const image = card.querySelector("img[data-original]");
  if (!isLarge || !image) return;
  const copy = image.src;
  image.addEventListener("error", () => image.src = copy, { once: true });
  Object.assign(image, { loading: "lazy", src: image.dataset.original });
  delete image.dataset.original;
}

function onKey(event, place) {
  if (event.isComposing) return;
  if (event.key === "Escape" && typing?.place === place) act([edits.set(rows[place], { text: typing.text })], place);
  if (event.key !== "Enter") return;
  event.preventDefault();
  if (event.ctrlKey || event.metaKey) {
    act([edits.set(rows[place], { accepted: true })], place);
    return nextUnread();
  }
  const step = event.shiftKey ? -1 : 1;
  let next = place + step;
  while (cards[next]?.hidden) next += step;
  goTo(next);
}

passes = (card) => {
  const row = rows[places.get(card)], warnings = [...card.querySelectorAll(".warning")].map((each) => each.textContent);
  const text = `${textOf(row)} ${row.name} ${warnings.join(" ")}`.toLowerCase();
  return chosen("text").toLowerCase().split(/\s+/).every((word) => text.includes(word));
};

cards.forEach((card, place) => {
  editors[place].addEventListener("input", () => type(place));
  editors[place].addEventListener("keydown", (event) => onKey(event, place));
  editors[place].addEventListener("focus", () => {
    if (current !== place) typing = null;
    current = place;
  });
  card.querySelector(".accept").addEventListener("click", () => {
    current = place;
    act([edits.set(rows[place], { accepted: !edits.stateOf(rows[place]).accepted })], place);
  });
  card.querySelector(".frame").addEventListener("click", () => {
    enlarge(card, !card.classList.contains("large"));
    card.scrollIntoView({ block: "nearest" });
  });
});
$("next").addEventListener("click", nextUnread);
$("undo").addEventListener("click", undo);
$("save").addEventListener("click", download);
$("large").addEventListener("input", () => cards.forEach((card) => enlarge(card, $("large").checked)));
$("boxes").addEventListener("input", () => document.body.classList.toggle("no-boxes", !$("boxes").checked));
$("replacing").addEventListener("submit", (event) => {
  event.preventDefault();
  if ($("find").value.trim()) replaceAll($("find").value.trim(), $("with").value.trim());
});
document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, input:not([type=checkbox])");
  const action = (event.ctrlKey || event.metaKey) && { s: download, z: !isTyping && undo }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

let waiting = 0;
addEventListener("storage", () => {
  waiting ||= setTimeout(() => {
    waiting = 0;
    edits.reload();
    showAll();
  });
});
addEventListener("beforeunload", (event) => {
  if (edits.failed() && sheet.rows.some((row) => row.edit && !row.edit.saved)) event.preventDefault();
});
showAll();
