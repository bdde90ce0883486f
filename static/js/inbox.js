// The inbox: keeping it current, its dialog, and answering with Enter.

import { sendOnEnter } from "./session/composer.js";

const dialog = document.getElementById("session-dialog");
const live = document.querySelector("[data-live]");
let isLoading = false;
let isStale = false;
let focused;

// If a control's card is settled, the focus moves to that card's link.
document.addEventListener("focusin", ({ target }) => {
  if (!dialog.contains(target)) focused = { control: target, link: target.closest(".pending-item")?.querySelector("footer a") };
});

function keepFocus() {
  if (!focused || dialog.open || focused.control.checkVisibility({ visibilityProperty: true })) return;
  focused.link?.focus({ preventScroll: true });
}

// Sends one request at a time, built from the page's current state. htmx's own queue would send outdated parameters.
async function refresh() {
  isStale = true;
  if (isLoading) return;
  isLoading = true;
  try {
    while (isStale) {
      isStale = false;
      await htmx.ajax("POST", live.dataset.live + location.search, { source: live });
      keepFocus();
    }
  } finally {
    isLoading = false;
  }
}

document.addEventListener("sessions:changed", refresh);

dialog.addEventListener("htmx:after:settle", () => {
  if (!dialog.open) dialog.showModal();
});

document.addEventListener("htmx:after:request", ({ target, detail }) => {
  if (detail.ctx.response?.status !== 204) return;
  target.closest("dialog")?.close();
  refresh();
});

document.addEventListener("keydown", sendOnEnter);
