// The builder's actions: the shortcuts for undo, redo and remove, acting once on a double click, and the note after a save.

const TYPES_TEXT = "textarea, [contenteditable], input:not([type=checkbox], [type=radio])";
const ACTS_ONCE = "[hx-post]:not([data-repeats]), #dialog form[method=post] button";

document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey && (key === "z" || (key === "y" && event.ctrlKey));
  // A text box has an undo of its own.
  if (!isShortcut || event.target.closest(TYPES_TEXT) || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  document.getElementById(event.shiftKey || key === "y" ? "redo" : "undo").click();
});

// Delete removes the agent that has the focus, without asking, since Undo brings it back. A Mac's key is Backspace.
document.addEventListener("keydown", (event) => {
  const url = event.target.dataset?.remove;
  if (!url || !["Delete", "Backspace"].includes(event.key) || event.repeat) return;
  event.preventDefault();
  htmx.ajax("POST", url, { source: event.target, push: "true" });
});

// Only the latest step is reported, since undo is often pressed many times in a row.
document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => {
  if (!ctx.sourceElement?.closest("#undo-redo")) return;
  for (const toast of document.querySelectorAll(".toast.info")) toast.remove();
});

// The first click may have been answered already, so the second is dropped wherever it lands.
let hasActed = false;
document.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && hasActed) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      hasActed = Boolean(event.target.closest(ACTS_ONCE));
    }
  },
  { capture: true },
);

// The version is saved by now, so the note can be ignored: a click elsewhere or Escape closes it.
let isSaving = false;
document.addEventListener("htmx:before:swap", ({ detail: { ctx } }) => (isSaving = ctx.sourceElement?.id === "save"));
document.addEventListener("htmx:finally:swap", () => {
  if (isSaving) document.getElementById("version-note")?.togglePopover(true);
  isSaving = false;
});
