// The folded sections of an agent's form stay open when the form is redrawn, and it keeps its scroll position.
// A section that a URL names is scrolled to.

const editor = document.getElementById("editor");
const opened = new Set(); // by id, which is particular to the agent
let shown;
let scrolled; // while a swap is under way: which form was open, and how far down

const formAddress = () => editor.querySelector("[data-autosave]")?.getAttribute("action");

function restore() {
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  if (scrolled?.top && scrolled.form === formAddress()) editor.querySelector(".pane-body").scrollTop = scrolled.top;
  scrolled = undefined;
  const requested = editor.querySelector("[data-requested]");
  if (requested !== shown) requested?.scrollIntoView({ block: "nearest" });
  shown = requested;
}

// The toggle event does not bubble.
editor.addEventListener("toggle", ({ target }) => opened[target.open ? "add" : "delete"](target.id), true);

// Closing a section for even a moment would take the focus from the input that is being typed in.
editor.addEventListener("htmx:before:morph:attr", (event) => {
  if (event.detail.attrName === "open" && event.detail.newValue === null) event.preventDefault();
});

document.addEventListener("htmx:before:swap", ({ detail: { tasks } }) => {
  const isReplaced = tasks.some((task) => task.target === editor && task.swapSpec.style === "innerHTML");
  if (isReplaced) scrolled = { form: formAddress(), top: editor.querySelector(".pane-body")?.scrollTop };
});
document.addEventListener("htmx:finally:swap", restore);
restore();
