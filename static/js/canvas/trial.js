// Lights the builder's canvas, and labels the Try it tab, from the "activity" pane of the trial's session.

const canvas = document.getElementById("canvas");
const panel = document.getElementById("try");
const tag = document.getElementById("try-status");
const STATUSES = { running: ["running", "ok"], waiting: ["needs you", "wait"], failed: ["failed", "bad"] };
let isLit = false;

function light() {
  const report = panel.querySelector("[data-pane=activity] [data-session-status]");
  const [text, tone] = STATUSES[report?.dataset.sessionStatus] ?? [""];
  Object.assign(tag, { textContent: text, className: `tag ${tone}`, hidden: !text });
  // An outdated trial runs another team than the one that is drawn.
  const rows = document.getElementById("trial-outdated") ? [] : [...(report?.children ?? [])];
  if (!rows.length && !isLit) return;
  isLit = rows.length > 0;
  const activity = new Map(rows.map(({ dataset }) => [dataset.of, dataset]));
  for (const { dataset } of canvas.querySelectorAll("[data-agent], [data-follows]")) {
    for (const key of ["status", "progress"]) {
      const value = activity.get(dataset.agent ?? dataset.follows)?.[key];
      if (value) dataset[key] = value;
      else delete dataset[key];
    }
  }
}

// A swap either brings news of the trial or redraws the canvas unlit.
document.addEventListener("htmx:finally:swap", light);
panel.addEventListener("session:updated", light, { capture: true });
light();
