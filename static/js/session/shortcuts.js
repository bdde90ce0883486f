// Keyboard shortcuts. Most keys click the control whose data-key names them. sessions/dialogs/shortcuts.html lists them all.

const CONTROLS = {
  arrowleft: '[data-step="-1"]',
  arrowright: '[data-step="1"]',
  p: "[data-play]",
  "?": '[data-opens="shortcuts"]',
};

export function setUpShortcuts(view) {
  // What is typed while a dialog, such as a rating's note, is being fetched is meant for its field and is no shortcut.
  let typedAhead = "";
  view.on("focusin", ({ target }) => {
    if (target.matches("dialog :is(textarea, input[type=text], input:not([type]))") && typedAhead) target.value += typedAhead;
    typedAhead = "";
  });

  function inspectNeighbour(direction) {
    const links = [...view.querySelectorAll(".inspect")];
    if (direction < 0) links.reverse();
    const current = links.findLastIndex((link) => link.ariaCurrent);
    const link = links[current + 1];
    if (link) view.navigate(Object.fromEntries(new URL(link.href).searchParams), { series: "rows" });
  }

  view.on("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector("dialog[open]")) return;
    const key = event.key.toLowerCase();
    if (event.target.matches("textarea, select, input")) {
      if (key === "escape") event.target.blur();
      if (event.target.type !== "range" || key.startsWith("arrow")) return;
    }
    if (event.key.length === 1 && view.querySelector("button[hx-get].htmx-request")) {
      typedAhead += event.key;
      return event.preventDefault();
    }
    const control = view.querySelector(CONTROLS[key] ?? `[data-key="${CSS.escape(key)}"]`);
    if (key === "escape") view.navigate({ select: "", tab: "" });
    else if (key === "j" || key === "k") inspectNeighbour(key === "j" ? 1 : -1);
    else if (control?.matches("textarea")) control.focus();
    else if (control) control.click();
    else return;
    event.preventDefault();
  }, document);
}
