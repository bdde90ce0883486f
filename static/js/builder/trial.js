// Starting a trial removes the control that had the focus, so the conversation's message box takes it.

import "../widgets/attach-files.js";

const trial = document.getElementById("trial");
let isStarting = false;

trial.addEventListener("submit", ({ target }) => (isStarting = target.matches("#trial-form, #trial-head")));

trial.addEventListener("htmx:after:settle", ({ target }) => {
  if (!isStarting || !target.matches(".trial-session")) return;
  isStarting = false;
  if (document.activeElement === document.body) target.querySelector(".composer textarea")?.focus();
});
