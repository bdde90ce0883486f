// Keeping the list of sessions current, and closing its dialog, which the Overview has too.

import { oneAtATime } from "./one-at-a-time.js";

const dialog = document.getElementById("session-dialog");
const live = document.querySelector("[data-live]");
let focused;

// If a control's row is deleted, the focus moves to the nearest remaining link.
document.addEventListener("focusin", ({ target }) => {
  if (dialog.contains(target)) return;
  const row = target.closest("tr");
  const neighbours = [row?.nextElementSibling, row?.previousElementSibling].map((other) => other?.querySelector("a"));
  focused = { control: target, fallbacks: neighbours };
});

function keepFocus() {
  if (!focused || dialog.open || focused.control.checkVisibility({ visibilityProperty: true })) return;
  focused.fallbacks.find((fallback) => fallback?.isConnected)?.focus({ preventScroll: true });
}

export const refresh = oneAtATime(async () => {
  await htmx.ajax("GET", live.dataset.live + location.search, { source: live });
  keepFocus();
});

if (live) document.addEventListener("sessions:changed", refresh);

document.addEventListener("htmx:after:request", ({ target, detail }) => {
  if (detail.ctx.response?.status !== 204) return;
  target.closest("dialog")?.close();
  refresh();
});
