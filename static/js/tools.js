// The Tools page: warn that "Try it" does not use unsaved settings, and tick all of a server's tools.

document.addEventListener("input", ({ target }) => {
  if (target.closest("#settings")) document.getElementById("unsaved")?.removeAttribute("hidden");
});

document.addEventListener("click", ({ target }) => {
  const form = target.closest("[data-ticks-all]")?.form;
  for (const box of form?.querySelectorAll("[type=checkbox]") ?? []) box.checked = true;
});
