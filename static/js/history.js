// What the list of sessions and the inbox share: keeping the page current, and its dialog, which the Overview has too.

const dialog = document.getElementById("session-dialog");
const live = document.querySelector("[data-live]");
let isLoading = false;
let isStale = false;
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

// Sends one request at a time, built from the page's current state. htmx's own queue would send outdated parameters.
export async function refresh() {
  isStale = true;
  if (isLoading) return;
  isLoading = true;
  try {
    while (isStale) {
      isStale = false;
      await htmx.ajax("GET", live.dataset.live + location.search, { source: live });
      keepFocus();
    }
  } finally {
    isLoading = false;
  }
}

if (live) document.addEventListener("sessions:changed", refresh);

dialog.addEventListener("htmx:after:settle", () => {
  if (!dialog.open) dialog.showModal();
});

document.addEventListener("htmx:after:request", ({ target, detail }) => {
  if (detail.ctx.response?.status !== 204) return;
  target.closest("dialog")?.close();
  refresh();
});
