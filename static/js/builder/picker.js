// Suggestions for an input with data-suggests, as in ARIA's combobox pattern: the focus stays in the input, which takes any text.
// With data-in-braces, a suggestion completes the {placeholder} at the caret. Otherwise it replaces the whole value.

const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
const list = make("div", { id: "picker", role: "listbox", ariaLabel: "Suggestions", popover: "manual", tabIndex: 0 });
const plain = (text) => text.toLowerCase().replaceAll("_", " ");
const GAP = 4;
let input; // the input that the list is open for
let start; // where the text begins that a suggestion replaces
let active;

document.querySelector(".builder").append(list);

function open(target, from, query = "") {
  close();
  const offered = [...(document.getElementById(`suggested-${target.dataset.suggests}`)?.options ?? [])];
  const matching = offered.filter(({ value }) => plain(value).includes(plain(query)));
  if (!matching.length) return;
  [input, start] = [target, from];
  list.replaceChildren(...matching.map(drawOption));
  list.showPopover();
  list.scrollTop = 0;
  refresh();
}

function drawOption(option, index) {
  const row = make("div", { id: `picker-${index}`, role: "option" });
  row.append(make("code", { textContent: option.value }), " ", make("span", { textContent: option.getAttribute("label") }));
  return row;
}

function close() {
  if (!input) return;
  list.hidePopover();
  if (input.role === "combobox") input.ariaExpanded = false;
  for (const name of ["aria-controls", "aria-activedescendant"]) input.removeAttribute(name);
  input = active = undefined;
}

/** Place the list and tell assistive technology about it. A redraw of the form undoes both. */
function refresh() {
  if (!input?.isConnected) return close();
  if (input.role === "combobox") input.ariaExpanded = true;
  input.setAttribute("aria-controls", list.id);
  if (active) input.setAttribute("aria-activedescendant", active.id);
  const anchor = input.closest("instruction-text")?.rectAt(start) ?? input.getBoundingClientRect();
  const fitsBelow = anchor.bottom + list.offsetHeight + GAP < innerHeight;
  list.style.top = `${fitsBelow ? anchor.bottom + GAP : Math.max(0, anchor.top - list.offsetHeight - GAP)}px`;
  list.style.left = `${Math.max(0, Math.min(anchor.left, innerWidth - list.offsetWidth - 12))}px`;
}

function move(by) {
  const rows = [...list.children];
  const index = active ? rows.indexOf(active) + by : Math.min(by, 0);
  if (active) active.ariaSelected = false;
  active = rows.at(index % rows.length);
  active.ariaSelected = true;
  active.scrollIntoView({ block: "nearest" });
  refresh();
}

function choose(row) {
  const [target, text] = [input, row.firstChild.textContent];
  if (target.dataset.inBraces) {
    const isTyped = start < target.selectionStart;
    const rest = (isTyped && /^[^{}\s]*\}/.exec(target.value.slice(target.selectionEnd))?.[0]) || "";
    target.setRangeText(`{${text}}`, start, target.selectionEnd + rest.length, "end");
  } else {
    target.value = text;
  }
  target.dispatchEvent(new Event("input", { bubbles: true }));
  close();
}

const isWhole = (target) => target.dataset?.suggests && !target.dataset.inBraces;

document.addEventListener("input", ({ target }) => {
  if (isWhole(target)) return open(target, 0, target.value.trim());
  if (!target.dataset.inBraces) return;
  const typed = /\{([^{}\s]*)$/.exec(target.value.slice(0, target.selectionStart));
  if (!typed) return close();
  open(target, typed.index, typed[1]);
  if (input && typed[1]) move(1); // After a bare brace, Enter must still begin a line, as it does in JSON.
});

document.addEventListener("click", ({ target }) => {
  const text = document.getElementById(target.dataset?.picksFor);
  if (text) {
    text.focus();
    open(text, text.selectionStart);
    move(1);
  } else if (list.contains(target)) {
    if (target !== list) choose(target.closest("[role=option]"));
  } else if (isWhole(target)) {
    open(target, 0);
  } else {
    close();
  }
});

function onKey(event) {
  const { key, target } = event;
  if (event.isComposing) return;
  if (!input && key === "ArrowDown" && isWhole(target)) open(target, 0);
  if (target !== input) return;
  if (["ArrowDown", "ArrowUp", "Escape"].includes(key) || (key === "Enter" && active)) event.preventDefault();
  if (key === "ArrowDown" || key === "ArrowUp") move(key === "ArrowDown" ? 1 : -1);
  else if (key === "Enter" && active) choose(active);
  else if (["Escape", "Enter", "ArrowLeft", "ArrowRight", "Home", "End"].includes(key)) close();
}

document.addEventListener("keydown", onKey, true); // It captures, so that the page sees which keys the list has taken.
list.addEventListener("mousedown", (event) => event.preventDefault()); // The input keeps the focus.
document.addEventListener("focusout", ({ target }) => target === input && close());
document.addEventListener("htmx:finally:swap", refresh);
document.addEventListener("scroll", ({ target }) => target === list || refresh(), true);
