// An update often removes the control that caused it, such as Approve. This moves a keyboard user's focus to a control nearby.

const CONTROLS = "a[href], button, textarea, input, select";

const nameOf = (control) => control.ariaLabel ?? control.textContent;

export function setUpFocus(view) {
  let last = null;

  function restore() {
    if (!last || last.control.checkVisibility() || view.querySelector("dialog[open]")) return;
    const { pane, name } = last;
    last = null;
    const active = document.activeElement;
    if (active !== document.body && active.checkVisibility()) return;
    const others = [...pane.querySelectorAll(CONTROLS)];
    const box = pane.matches('.dock *, .pending, [data-pane="header"]') ? view.querySelector("#message") : null;
    const fallbacks = [box, others.find((other) => nameOf(other) === name), ...others];
    fallbacks.find((fallback) => fallback?.checkVisibility())?.focus({ preventScroll: true });
  }

  view.on("focusin", ({ target }) => {
    if (target.closest("dialog")) return;
    const pane = target.closest("[data-pane]");
    last = pane && target.matches(":focus-visible") ? { control: target, pane, name: nameOf(target) } : null;
  });
  view.on("pointerdown", () => (last = null), document);
  view.on("session:updated", restore);
  view.on("close", restore, view.querySelector("#session-dialog"));
}
