// The list of sessions: keeping it current, its filters and its dialog.

const TYPING_PAUSE = 200;

const dialog = document.getElementById("session-dialog");
const live = document.querySelector("[data-live]");
const filters = document.querySelector(".filters");
let isLoading = false;
let isStale = false;
let typing;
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
async function refresh() {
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

function filter() {
  const query = `${new URLSearchParams([...new FormData(filters)].filter(([, value]) => value))}`;
  history.replaceState(history.state, "", `${location.pathname}${query && "?"}${query}`);
  refresh();
}

if (live) document.addEventListener("sessions:changed", refresh);

for (const type of ["input", "submit"]) {
  filters?.addEventListener(type, (event) => {
    event.preventDefault();
    clearTimeout(typing);
    typing = setTimeout(filter, TYPING_PAUSE);
  });
}

dialog.addEventListener("htmx:after:settle", () => {
  if (!dialog.open) dialog.showModal();
});

document.addEventListener("htmx:after:request", ({ target, detail }) => {
  if (detail.ctx.response?.status !== 204) return;
  target.closest("dialog")?.close();
  refresh();
});
