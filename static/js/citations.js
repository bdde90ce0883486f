// Opens a citation's passage in a dialog. In a new tab, the same link gives a page.

import { toast } from "./app.js";

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a.citation");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  link.setAttribute("aria-busy", "true");
  const response = await fetch(link.href, { headers: { "HX-Request": "true" } }).catch(() => null);
  const passage = response?.ok && (await response.text());
  link.removeAttribute("aria-busy");
  if (!passage) return toast(response?.status === 404 ? "That passage cannot be opened." : "The passage could not be loaded. Try again.");
  if (document.querySelector("dialog.cited")) return; // after a double click
  const dialog = Object.assign(document.createElement("dialog"), { className: "cited stack", innerHTML: passage });
  dialog.setAttribute("aria-labelledby", "cited-title");
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  dialog.querySelector("mark")?.scrollIntoView({ block: "center" });
});
