// Keeps the checklist open or closed as the user left it, and opens it for a link to #checklist.

const checklist = document.getElementById("checklist");
let isOpen; // undefined until the user has chosen

function show() {
  const panel = checklist.querySelector("details");
  if (panel && isOpen !== undefined) panel.open = isOpen;
}

function reveal() {
  isOpen = true;
  show();
  checklist.querySelector("summary")?.focus();
}

document.addEventListener("click", (event) => {
  const summary = event.target.closest("#checklist summary");
  if (summary) isOpen = !summary.parentElement.open;
  if (!event.target.closest("a[href='#checklist']")) return;
  event.preventDefault();
  reveal();
});
checklist.addEventListener("htmx:after:settle", show);
if (location.hash === "#checklist") reveal();
