// The builder's page. Every request and navigation waits until the draft is saved, and responses open and close the dialog.

import { toast } from "../app.js";
import "../canvas/editing.js";
import "../canvas/trial.js";
import "./actions.js";
import { afterSaving, fetchDraft, hasUnsaved } from "./autosave.js";
import "./folds.js";
import "./frame.js";
import "./checklist.js";
import "./groups.js";
import "./picker.js";
import "./texts.js";
import "./trial.js";

const builder = document.querySelector(".builder");
const dialog = document.getElementById("dialog");
const NOT_SAVED = "Your last change has not been saved yet, so the page stays as it is.";

htmx.config.history = "reload"; // Going back must show the draft as it is now.

document.addEventListener("htmx:config:request", ({ target, detail: { ctx } }) => {
  if (target.closest("[data-apart]")) return;
  // Responses are made of partials, which name their own targets. Anything else must not replace the page.
  // By the time of the response, an earlier one may have drawn the dialog again, without the request's source.
  Object.assign(ctx, { target: builder, swap: "none", isFromDialog: dialog.contains(target) });
  ctx.fetch = async (url, options) => {
    const response = await afterSaving(() => fetchDraft(url, options));
    if (!response) toast(NOT_SAVED);
    if (response?.status === 409) dialog.close();
    if (response && response.status !== 409) return response;
    throw new DOMException("The draft is not up to date.", "AbortError");
  };
});

// Links and forms that leave the builder, such as Export, also wait for the save.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]:not([data-htmx-powered])");
  if (!link || !hasUnsaved() || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (await afterSaving()) link.click();
  else location.assign(link.href); // The browser asks whether to leave.
});

document.addEventListener("submit", async (event) => {
  if (event.defaultPrevented || !hasUnsaved()) return;
  event.preventDefault();
  if (!(await afterSaving())) toast(NOT_SAVED);
  else if (event.target.isConnected) event.target.requestSubmit(event.submitter);
});

// Escape is easily pressed once too often, so a dialog that has been typed in asks for it twice.
const TYPED = "textarea, input:not([type=checkbox], [type=radio], [type=search], [type=hidden])";
const warning = Object.assign(document.createElement("p"), { className: "notice wait discard-warning", role: "alert" });
warning.textContent = "Press Escape again to discard what you typed.";
let hasTyped = false;
dialog.addEventListener("input", ({ target }) => {
  hasTyped ||= target.matches(TYPED);
  warning.remove();
});
dialog.addEventListener("close", () => (hasTyped = false));
dialog.addEventListener("cancel", (event) => {
  if (event.target !== dialog || !hasTyped || warning.isConnected || !dialog.querySelector(TYPED)) return;
  event.preventDefault();
  dialog.prepend(warning);
});

document.addEventListener("htmx:before:swap", ({ detail: { ctx, tasks } }) => {
  if (tasks.some((task) => task.target === dialog)) {
    queueMicrotask(() => dialog.open || dialog.showModal());
  } else if (ctx.isFromDialog && ctx.response.status < 400) {
    dialog.close();
  }
});
