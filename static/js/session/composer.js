// Writing to a session: Enter sends, an accepted message leaves its box, and a late one never lands on something else.

import "../widgets/attach-files.js";

const IME_KEY = 229; // Safari ends a composition before the keydown of the Enter that confirmed it.

const sending = new WeakMap(); // by form, the text that is on its way

const attachments = (form) => form.querySelector("attach-files");
const hasMessage = (form) => Boolean(form.elements.text.value.trim() || attachments(form).files.length);

function sendOnEnter(event) {
  const box = event.target;
  if (event.key !== "Enter" || event.shiftKey || !box.matches(".composer textarea")) return;
  if (event.isComposing || event.keyCode === IME_KEY) return;
  event.preventDefault();
  if (hasMessage(box.form)) box.form.requestSubmit();
}

/** What the session page and the inbox share. `on` adds a listener to the document. */
export function setUpAnswering(on) {
  on("keydown", sendOnEnter);

  // After the first click of a double click, the next card's Approve may be under the pointer.
  on("click", (event) => event.detail > 1 && event.target.closest(".pending-item button") && event.stopPropagation(), { capture: true });

  on("htmx:before:request", ({ target }) => target.matches(".composer") && sending.set(target, target.elements.text.value));

  // An update may have removed the control by now, and htmx then sends the event to the document.
  on("htmx:finally:request", ({ detail: { ctx } }) => {
    const [control, text] = [ctx.sourceElement, sending.get(ctx.sourceElement)];
    sending.delete(control);
    if (ctx.response?.status !== 204) return;
    // Text that was typed while the request was under way stays, as the start of the next message.
    const box = text === undefined ? null : control.elements.text;
    if (box?.value.startsWith(text)) box.value = box.value.slice(text.length);
    control.closest("#session-dialog")?.close();
  });

  // An error in a dialog is about what was submitted, so it goes when that is changed.
  on("input", ({ target }) => {
    const form = target.closest("#session-dialog form");
    if (!form) return;
    form.querySelector(".refusal")?.replaceChildren();
    target.closest(".field")?.querySelector(".errorlist")?.remove();
    target.removeAttribute("aria-invalid");
  });
}

export function setUpComposer(view) {
  const on = (type, listener, options) => view.on(type, listener, document, options);
  const composer = () => view.querySelector("#composer");
  const cardBoxes = new Set(); // the boxes of questions' cards that have been typed in
  let lastBox = composer()?.elements.text; // the composer's box, as of the latest update
  let expects = null; // the ids that the message would have settled when its first character was typed
  let settled = null; // those that the last message did settle, which the page may not have heard yet

  function current() {
    const ids = composer().elements.expects.value;
    return ids === settled ? "" : ids;
  }

  // Keeps the text and files of a card that has gone, and shows whether the session has moved on from the message.
  function review() {
    const form = composer();
    if (!form) return;
    const box = form.elements.text;
    for (const other of cardBoxes) {
      if (other.isConnected || sending.has(other.form)) continue;
      cardBoxes.delete(other);
      if (!hasMessage(other.form)) continue;
      box.value = [box.value, other.value].filter(Boolean).join("\n");
      expects = other.form.elements.answers.value;
      attachments(form).add(attachments(other.form).files);
    }
    if (sending.has(form) || form.closest("[hidden]")) return;
    const questions = form.dataset.questions.match(/\S+/g) ?? [];
    if (!hasMessage(form)) expects = null;
    // A message that was begun before a question answers it, as it would have from the queue.
    else if (expects === null || (expects === "" && questions.length)) expects = current();
    view.toggleAttribute("data-late", expects !== null && expects !== current() && !questions.includes(expects));
  }

  // A viewer has no composer. What a demoted builder had typed stays to be copied, and returns with their role.
  function keepUnsent() {
    const [notice, kept] = ["#unsent", "#unsent pre"].map((selector) => view.querySelector(selector));
    const box = composer()?.elements.text;
    if (box) {
      if (kept.textContent) [box.value, kept.textContent] = [kept.textContent, ""];
    } else if (lastBox) {
      kept.textContent = [lastBox, ...cardBoxes].map((each) => each.value).filter((text) => text.trim()).join("\n");
      cardBoxes.clear();
    }
    lastBox = box;
    notice.hidden = !kept.textContent;
  }

  setUpAnswering(on);
  view.on("session:updated", keepUnsent);
  view.on("session:updated", review);

  view.on("beforeinput", ({ target }) => {
    const replacesAll = target.id === "message" && target.selectionEnd - target.selectionStart === target.value.length;
    if (replacesAll) expects = null;
  });

  view.on("input", ({ target }) => {
    if (target.matches(".pending-item .composer *")) cardBoxes.add(target.closest("form").elements.text);
    review();
  });

  view.on("click", ({ target }) => {
    if (!target.closest("#send-late")) return;
    expects = current();
    composer().requestSubmit();
  });

  view.on("htmx:config:request", ({ target, detail }) => {
    if (target === composer()) detail.ctx.request.body.set("expects", (expects ??= current()));
  });

  on("htmx:finally:request", ({ detail: { ctx } }) => {
    if (ctx.response?.status === 204) {
      if (ctx.sourceElement === composer()) [settled, expects] = [expects, null];
      if (view.contains(ctx.sourceElement)) ctx.sourceElement.closest("details")?.removeAttribute("open");
      view.dispatchEvent(new CustomEvent("session:command-accepted", { detail: { source: ctx.sourceElement } }));
    }
    review();
  });
}
