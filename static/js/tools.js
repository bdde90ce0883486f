// The forms of tools, on the Tools page and in the builder's tool picker.

import "./widgets/search-list.js";

document.addEventListener("click", ({ target }) => {
  const form = target.closest("[data-ticks-all]")?.form;
  for (const box of form?.querySelectorAll("[type=checkbox]") ?? []) box.checked = true;

  // Removing a tool removes the button too, so the focus moves to one that stays.
  document.getElementById(target.closest("[data-then-focus]")?.dataset.thenFocus)?.focus();

  const source = target.closest("[data-starts-over]")?.form;
  if (source) {
    source.reset();
    source.querySelector("#operations").replaceChildren(source.querySelector("template#unread").content.cloneNode(true));
    source.querySelector("[type=file]").focus();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("#openapi [type=file]") && target.files.length) target.form.requestSubmit();
});

// Reading a file hides the control that had the focus.
document.addEventListener("htmx:after:swap", ({ detail: { ctx } }) => {
  if (ctx.sourceElement?.id === "openapi" && ctx.response.status === 200) document.querySelector("#operations [type=search]")?.focus();
});

// A form inside the picker has saved tools, which the agent now gets.
document.addEventListener("tools-saved", ({ detail: { names } }) => {
  const form = document.getElementById("attach-saved");
  if (!form) return;
  form.replaceChildren(...names.map((value) => Object.assign(document.createElement("input"), { type: "hidden", name: "saved", value })));
  form.requestSubmit();
});
