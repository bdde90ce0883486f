// Sending with Enter, and tidying up once the server has taken a command.

const IME_KEY = 229; // Safari ends a composition before the keydown of the Enter that confirmed it.

export function sendOnEnter(event) {
  const box = event.target;
  if (event.key !== "Enter" || event.shiftKey || !box.matches(".composer textarea")) return;
  if (event.isComposing || event.keyCode === IME_KEY) return;
  event.preventDefault();
  if (box.value.trim()) box.form.requestSubmit();
}

export function composer(view) {
  view.on("keydown", sendOnEnter);

  const sent = new WeakMap();
  view.on("htmx:before:request", ({ target }) => {
    if (target.matches(".composer")) sent.set(target, target.elements.text.value);
  });

  view.on("htmx:after:request", ({ target, detail }) => {
    if (detail.ctx.response?.status !== 204) return;
    if (target.matches(".composer")) {
      // What was typed while the message travelled is the start of the next one.
      const box = target.elements.text;
      if (box.value.startsWith(sent.get(target))) box.value = box.value.slice(sent.get(target).length);
    }
    target.closest("dialog")?.close();
    target.closest("details")?.removeAttribute("open");
    view.dispatchEvent(new Event("session:commanded"));
  });
}
