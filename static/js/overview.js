// The Overview: keeps its panels current, lights the agents that are at work, and moves between a chart's bars.

import { oneAtATime } from "./one-at-a-time.js";

const POLL_INTERVAL = 1_000; // The server announces a change of status, but not each step of a running turn.
// After a request for the figures the page rests, so that an open tab costs a busy server little.
const restAfterFigures = (took) => Math.min(Math.max(2_000, took * 40), 10_000);

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A function that loads a part of the page. Calls during a request, or the rest after it, are merged into one. */
function refresher(source, url, restAfter) {
  return oneAtATime(async () => {
    const start = performance.now();
    await htmx.ajax("GET", url, { source });
    await pause(restAfter(performance.now() - start));
  });
}

function light() {
  const statuses = new Map([...document.querySelectorAll("#now [data-of]")].map(({ dataset }) => [dataset.of, dataset.status]));
  for (const { dataset } of document.querySelectorAll("#canvas [data-agent]")) {
    if (statuses.has(dataset.agent)) dataset.status = statuses.get(dataset.agent);
    else delete dataset.status;
  }
}

const nowLoader = document.getElementById("now-loader");
const refreshNow = refresher(nowLoader, nowLoader.dataset.url, () => POLL_INTERVAL / 4);
const refreshFigures = refresher(document.getElementById("figures-loader"), location.pathname + location.search, restAfterFigures);

document.addEventListener("sessions:changed", () => {
  refreshNow();
  refreshFigures();
});

const isLive = () => !document.hidden && !document.body.classList.contains("is-offline");
setInterval(() => isLive() && document.querySelector("#now[data-is-running]") && refreshNow(), POLL_INTERVAL);
setInterval(() => isLive() && refreshFigures(), 60_000); // Waits grow longer, and hours pass, with no event.
document.addEventListener("htmx:finally:swap", light);
light();

for (const type of ["pointerover", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    const bar = target.closest(".chart a");
    if (bar) bar.closest(".chart").querySelector(".readout").textContent = bar.textContent;
  });
}

document.addEventListener("keydown", (event) => {
  const bar = event.target.closest(".chart a");
  if (!bar || event.altKey || event.ctrlKey || event.metaKey) return;
  const bars = [...bar.parentElement.querySelectorAll("a")];
  const index = bars.indexOf(bar);
  const next = bars[{ ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: bars.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  for (const each of bars) each.tabIndex = each === next ? 0 : -1;
  next.focus();
});
