// Starting a trial removes the control that had the focus, so the conversation's message box takes it.

// Loaded with the builder and not with the conversation, whose message box would ignore Enter until its script had come.
import "../session/index.js";
import "../widgets/attach-files.js";

const trial = document.getElementById("trial");
let isStarting = false;

trial.addEventListener("submit", ({ target }) => (isStarting = target.matches("#trial-form, #trial-head")));

trial.addEventListener("htmx:after:settle", ({ target }) => {
  if (!isStarting || !target.matches(".trial-session")) return;
  isStarting = false;
  if (document.activeElement === document.body) target.querySelector(".composer textarea")?.focus();
});
