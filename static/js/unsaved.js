// Asks for confirmation before leaving a page with unsaved changes. A form that came back with errors starts out unsaved.

const form = document.querySelector("form[data-unsaved]");

form?.addEventListener("input", ({ target }) => {
  if (target.name !== "view") form.dataset.unsaved = "yes";
});
// A form that htmx posts stays unsaved until its response says otherwise.
form?.addEventListener("submit", () => form.hasAttribute("hx-post") || (form.dataset.unsaved = ""));

addEventListener("beforeunload", (event) => {
  if (form?.dataset.unsaved) event.preventDefault();
});
