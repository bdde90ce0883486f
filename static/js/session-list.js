// The list of sessions: its filters, and the selection that bulk actions work on.

import { refresh } from "./history.js";

const TYPING_PAUSE = 200;

const filters = document.querySelector(".filters");
const bar = document.getElementById("selection");
const dialog = document.getElementById("session-dialog");
// The selection is kept here and not in the checkboxes, because a live update may move a row to another page.
const ticked = new Set();
let isAllSelected = false;
let typing;

// Filters

// Only the changed parameter is set. The address may hold others, such as a cause, that no control shows.
filters.addEventListener("input", ({ target: { name, value } }) => {
  const query = new URLSearchParams(location.search);
  query.delete("page");
  if (value) query.set(name, value);
  else query.delete(name);
  history.replaceState(history.state, "", `${location.pathname}${query.size ? "?" : ""}${query}`);
  clearSelection();
  clearTimeout(typing);
  typing = setTimeout(refresh, TYPING_PAUSE);
});

filters.addEventListener("submit", (event) => event.preventDefault());

filters.querySelector("[aria-controls]").addEventListener("click", ({ currentTarget: button }) => {
  const panel = document.getElementById(button.getAttribute("aria-controls"));
  panel.hidden = !panel.hidden;
  button.ariaExpanded = !panel.hidden;
});

// The selection

const checkboxes = () => [...document.querySelectorAll("[data-tick]")];

function selectionQuery() {
  if (!isAllSelected) return new URLSearchParams([...ticked].map((id) => ["id", id]));
  return new URLSearchParams([...new URLSearchParams(location.search), ["all", "1"]]);
}

function showSelection() {
  const boxes = checkboxes();
  for (const box of boxes) box.checked = isAllSelected || ticked.has(box.value);
  const shown = boxes.filter((box) => box.checked).length;
  const wholePage = document.querySelector("[data-ticks-page]");
  if (wholePage) Object.assign(wholePage, { checked: shown === boxes.length, indeterminate: shown > 0 && shown < boxes.length });

  const { total } = document.getElementById("sessions").dataset;
  const count = isAllSelected ? `All that match: ${total}` : `${ticked.size} selected`;
  const label = bar.querySelector("[data-count]");
  if (label.textContent !== count) label.textContent = count;
  const isAllShown = shown === boxes.length && !document.querySelector("#sessions nav a");
  Object.assign(bar.querySelector("[data-selects-all]"), { hidden: isAllSelected || isAllShown, textContent: "Select all that match" });
  for (const link of bar.querySelectorAll("a[data-bulk]")) link.href = `${link.dataset.bulk}?${selectionQuery()}`;
  bar.hidden = !isAllSelected && !ticked.size;
}

function clearSelection() {
  ticked.clear();
  isAllSelected = false;
  showSelection();
}

function leaveBar() {
  clearSelection();
  (document.querySelector("[data-ticks-page]") ?? filters.elements.q).focus({ preventScroll: true });
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-tick], [data-ticks-page]")) return;
  const isPage = target.matches("[data-ticks-page]");
  if (isAllSelected) ticked.clear();
  isAllSelected = false;
  for (const box of checkboxes()) {
    if (isPage ? target.checked : box.checked) ticked.add(box.value);
    else ticked.delete(box.value);
  }
  showSelection();
});

bar.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches("[data-bulk]")) htmx.ajax("GET", `${button.dataset.bulk}?${selectionQuery()}`, { source: button });
  if (button?.matches("[data-clears]")) leaveBar();
  if (button?.matches("[data-selects-all]")) {
    isAllSelected = true;
    showSelection();
    bar.querySelector("[data-bulk]").focus();
  }
});

document.addEventListener("htmx:after:settle", showSelection);

// A bulk action ends by putting this marker in its dialog.
dialog.addEventListener("htmx:after:settle", () => {
  if (!dialog.querySelector("[data-bulk-done]")) return;
  dialog.close();
  leaveBar();
  refresh();
});

// A row that was deleted by its own button leaves the selection.
document.addEventListener("htmx:after:request", ({ detail: { ctx } }) => {
  const deleted = ctx.response?.status === 204 && ctx.request.action.match(/([\w-]+)\/delete\/$/);
  if (deleted) ticked.delete(deleted[1]);
});
