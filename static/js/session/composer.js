// Sends a message on Enter. Once the server has accepted a command, clears the message box and closes its dialog or menu.

const IME_KEY = 229; // Safari ends a composition before the keydown of the Enter that confirmed it.

export function sendOnEnter(event) {
  const box = event.target;
  if (event.key !== "Enter" || event.shiftKey || !box.matches(".composer textarea")) return;
  if (event.isComposing || event.keyCode === IME_KEY) return;
  event.preventDefault();
  if (box.value.trim()) box.form.requestSubmit();
}

export function setUpComposer(view) {
  view.on("keydown", sendOnEnter);

  const sent = new WeakMap();
  view.on("htmx:before:request", ({ target }) => {
    if (target.matches(".composer")) sent.set(target, target.elements.text.value);
  });

  view.on("htmx:after:request", ({ target, detail }) => {
    if (detail.ctx.response?.status !== 204) return;
    if (target.matches(".composer")) {
      // Text that was typed while the request was under way stays, as the start of the next message.
      const box = target.elements.text;
      if (box.value.startsWith(sent.get(target))) box.value = box.value.slice(sent.get(target).length);
    }
    target.closest("dialog")?.close();
    target.closest("details")?.removeAttribute("open");
    view.dispatchEvent(new CustomEvent("session:command-accepted", { detail: { source: target } }));
  });
}
