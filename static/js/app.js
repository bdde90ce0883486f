// What every page does: report a failed request, focus a form's first invalid field, and open and close dialogs.

const UNREACHABLE = "The server cannot be reached. What you typed is still here.";
export const PROXY_ERRORS = [502, 504]; // the statuses that a proxy returns when the server is down

const toasts = document.getElementById("toasts");

export function toast(text, level = "error") {
  if ([...toasts.children].some((shown) => shown.textContent === text)) return;
  const note = Object.assign(document.createElement("p"), { className: `toast ${level}`, textContent: text });
  toasts.append(note);
}

// A browser does not say why a socket was refused, so this requests a page and looks for a redirect to sign-in.
export async function leaveIfSignedOut() {
  const answer = await fetch("/account/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect") location.assign(`/sign-in/?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

toasts.addEventListener("animationend", (event) => event.target.remove());

document.addEventListener("htmx:response:error", ({ detail }) => {
  const { status, headers } = detail.ctx.response;
  const problem = headers.get("Retinue-Problem");
  if (status === 404) toast("That no longer exists. Reload the page to see what is there now.");
  else if (problem) toast(decodeURIComponent(problem));
  else if (status === 403) toast("The server refused that. Reload the page and try again.");
  else if (PROXY_ERRORS.includes(status)) toast(UNREACHABLE);
  else if (status >= 500) toast(`The server could not do that (error ${status}). Its log has the cause.`);
});

document.addEventListener("htmx:error", ({ detail }) => {
  // fetch() rejects with a TypeError when there is no answer at all.
  if (detail.error instanceof TypeError) toast(UNREACHABLE);
});

function focusInvalidField(within) {
  const controls = within?.querySelector(".field:has(> .errorlist)")?.querySelectorAll("input, select, textarea");
  const first = [...(controls ?? [])].find((control) => control.checkVisibility() && !control.matches(".visually-hidden"));
  // Passwords are never sent back, so all of them have to be typed again.
  (first?.type === "password" ? first.form.querySelector("[type=password]") : first)?.focus();
}

focusInvalidField(document);
document.addEventListener("htmx:after:swap", ({ detail }) => focusInvalidField(detail.ctx.sourceElement?.closest("form")));

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});

// The server answers a request for a dialog with its content, and that opens it. This comes before a page's own
// listener, which may close the dialog again.
document.addEventListener("htmx:after:settle", ({ target }) => target.matches?.("#session-dialog:not([open])") && target.showModal(), { capture: true });

// Enter starts a new line in a text area, so Ctrl+Enter or Cmd+Enter presses a dialog's main button.
document.addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
  if (key === "Enter" && (ctrlKey || metaKey) && target.matches("dialog textarea")) target.form?.querySelector("button.main")?.click();
});

document.addEventListener("focusin", ({ target }) => target.matches("[data-selects]") && target.select());

// A button with data-copies="ID" copies that field's value. Over plain HTTP, browsers offer only the older command.
document.addEventListener("click", async ({ target }) => {
  const field = document.getElementById(target.closest("[data-copies]")?.dataset.copies);
  if (!field) return;
  field.select();
  const isCopied = await (navigator.clipboard?.writeText(field.value).then(() => true, () => false) ?? document.execCommand("copy"));
  toast(isCopied ? "Copied." : "The browser would not copy it. It is selected, so you can copy it yourself.", isCopied ? "success" : "error");
});
