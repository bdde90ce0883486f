// What the pages of evals share.

// A run's page is morphed as the run goes on, which must not close what the reader has opened.
htmx.config.morphIgnore.push("open");

const selected = document.querySelector(".result-list tr.on");
selected?.closest(".scrolls").scrollTo(0, selected.offsetTop - 4 * selected.offsetHeight);

// In a narrow window the selected case is below the list, where choosing one would seem to do nothing.
document.addEventListener("htmx:after:swap", ({ detail }) => {
  if (!detail.ctx.sourceElement?.matches(".result-list a")) return;
  const panel = document.getElementById("selected");
  if (panel?.getBoundingClientRect().top > document.getElementById("cases").getBoundingClientRect().bottom) panel.scrollIntoView({ block: "nearest" });
});

// Another model is best compared with the same version on its own models, unless the user chose a baseline.
const start = document.getElementById("start")?.elements;
let isBaselineChosen = Boolean(start?.model.value);
start?.baseline_version.addEventListener("input", () => (isBaselineChosen = true));
for (const control of start ? [start.version, start.model] : []) {
  control.addEventListener("input", () => {
    if (start.model.value && !isBaselineChosen) start.baseline_version.value = start.version.value;
  });
}

// A button that its own request removes names the one that takes the focus.
document.addEventListener("click", ({ target }) => document.getElementById(target.closest("[data-focuses]")?.dataset.focuses)?.focus());

// A second click would start a second run, or import the same cases again.
const DOUBLE_CLICK_PAUSE = 5_000; // It ends, because the user may have stopped the request.

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), DOUBLE_CLICK_PAUSE);
});
