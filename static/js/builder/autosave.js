// Saves the draft automatically, one field at a time and in order. Each request names the revision that this tab last saw.

import { PROXY_ERRORS, toast } from "../app.js";

const REVISION = "Draft-Revision";
const PAUSE_MS = 400;
const RETRY_MS = 3000;

const builder = document.querySelector(".builder");
const conflict = document.getElementById("conflict");
const unsaved = new Map(); // by field, the request that would save it
let revision = builder.dataset.revision;
let theirRevision;
let base; // while saving over other changes: the YAML from which this tab's edits began
let queue = Promise.resolve();
let timer;

export const hasUnsaved = () => unsaved.size > 0;

/** Save all unsaved fields, then run `task` before anything else is sent. Resolves to undefined if saving failed. */
export function afterSaving(task = () => true) {
  const result = queue.then(async () => ((await saveAll()) ? task() : undefined));
  queue = result.catch(() => {});
  return result;
}

/** fetch(), for a request that reads or changes the draft. */
export async function fetchDraft(url, options) {
  const response = await fetch(url, { ...options, headers: { ...options.headers, [REVISION]: revision } });
  const current = response.headers.get(REVISION);
  if (response.status === 409) {
    theirRevision = current;
    conflict.querySelector("[data-resolve=mine]").hidden = !hasUnsaved();
    conflict.hidden = false;
    document.getElementById("conflict-cause").textContent = decodeURIComponent(response.headers.get("Retinue-Problem") ?? "");
  } else if (current) {
    revision = current;
    conflict.hidden = true;
  }
  return response;
}

async function saveAll() {
  clearTimeout(timer);
  while (hasUnsaved()) {
    const [field, request] = unsaved.entries().next().value;
    const headers = { "HX-Request": "true", "X-CSRFToken": builder.dataset.csrf };
    const body = new URLSearchParams([...request.body, ...(base === undefined ? [] : [["base", base]])]);
    let text;
    try {
      const response = await fetchDraft(request.url, { method: "POST", body, headers });
      if (!response.ok) return reportFailure(response.status, response.headers.get("Retinue-Problem"));
      text = await response.text();
    } catch {
      return reportFailure();
    }
    if (unsaved.get(field) === request) unsaved.delete(field);
    // Skip a response that is already out of date, because it would undo what has been typed since.
    if (!hasUnsaved()) await htmx.swap({ text, sourceElement: builder, target: builder });
  }
  if (!hasUnsaved()) showStatus("");
  return true;
}

function reportFailure(status, problem) {
  if (status === 403 && problem) toast(decodeURIComponent(problem));
  const reasons = {
    400: "Not saved: it is too large, or no longer fits this agent",
    403: "Not saved: the server refused it. Copy your text to keep it",
    404: "Not saved: this agent or team has been removed",
    409: "Not saved",
    413: "Not saved: it is too large",
  };
  const cause = status && !PROXY_ERRORS.includes(status) ? `the server failed (error ${status})` : "the server cannot be reached";
  showStatus(reasons[status] ?? `Not saved: ${cause}. Trying again…`, "bad");
  if (!reasons[status]) timer = setTimeout(afterSaving, RETRY_MS);
  return false;
}

function showStatus(text, tone = "") {
  Object.assign(document.getElementById("saving"), { textContent: text, className: `clip ${tone}` });
}

function onEdit({ target, type }) {
  const form = target.closest("[data-autosave]");
  const control = target.closest("[data-field]");
  if (!form || !control || target.closest("[data-apart]")) return;
  // Leaving a text box fires "change" for an edit that "input" has already saved.
  if (type === "change" && !unsaved.has(control.dataset.field)) return;
  const body = new URLSearchParams({ field: control.dataset.field });
  for (const input of control.querySelectorAll("[name]:not([data-apart] *)")) {
    if (input.checked || !["checkbox", "radio"].includes(input.type)) body.append(input.name, input.value);
  }
  unsaved.set(control.dataset.field, { url: form.getAttribute("action"), body });
  if (!conflict.hidden) conflict.querySelector("[data-resolve=mine]").hidden = false;
  showStatus("Saving…");
  clearTimeout(timer);
  timer = setTimeout(afterSaving, type === "input" ? PAUSE_MS : 0);
}

function differsFromPage(input) {
  if (input.options) return input.selectedIndex !== Math.max(0, [...input.options].findIndex((o) => o.defaultSelected));
  if (["checkbox", "radio"].includes(input.type)) return input.checked !== input.defaultChecked;
  // Browsers rewrite the line breaks in a value.
  const [value, served] = [input.value, input.defaultValue].map((text) => text.replace(/[\r\n]/g, ""));
  return value !== served;
}

// The user may have typed in the form before this script loaded.
for (const target of builder.querySelectorAll("[data-field] [name]")) {
  if (differsFromPage(target)) onEdit({ target, type: "input" });
}

builder.addEventListener("input", onEdit);
builder.addEventListener("change", onEdit);
builder.addEventListener("submit", (event) => event.target.matches("[data-autosave]") && event.preventDefault());
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());

conflict.addEventListener("click", async ({ target }) => {
  if (target.dataset.resolve === "mine") {
    const seen = revision;
    revision = theirRevision;
    base = document.getElementById("source")?.defaultValue;
    // Reload afterwards, to show the other tab's changes to the other fields.
    if (await afterSaving()) location.reload();
    else [revision, base] = [seen, undefined];
  } else if (target.dataset.resolve === "theirs") {
    unsaved.clear();
    location.reload();
  }
});
