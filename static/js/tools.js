// The Tools page: say when "Try it" is behind the form, and point at what a form has refused.

document.addEventListener("input", ({ target }) => {
  if (target.closest("#settings")) document.getElementById("unsaved")?.removeAttribute("hidden");
});

document.addEventListener("click", ({ target }) => {
  const form = target.closest("[data-ticks-all]")?.form;
  for (const box of form?.querySelectorAll("[type=checkbox]") ?? []) box.checked = true;
});

document.addEventListener("htmx:after:swap", ({ detail }) => {
  const field = detail.ctx.sourceElement.querySelector(".field:has(.errorlist)");
  [...(field?.querySelectorAll("input, select, textarea") ?? [])].find((control) => control.checkVisibility())?.focus();
});
