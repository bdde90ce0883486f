// The inbox: keeping it current, and its dialog.

import { oneAtATime } from "./one-at-a-time.js";
import { setUpAnswering } from "./session/composer.js";

const SHIFT_PAUSE = 700; // milliseconds for which a card that has moved takes no click

const dialog = document.getElementById("session-dialog");
const live = document.querySelector("[data-live]");
const cards = document.getElementById("cards");
let focused;

// If a control's card is settled, the focus moves to that card's link.
document.addEventListener("focusin", ({ target }) => {
  if (!dialog.contains(target)) focused = { control: target, link: target.closest(".pending-item")?.querySelector("footer a") };
});

function keepFocus() {
  if (focused && !dialog.open && !focused.control.checkVisibility()) focused.link?.focus({ preventScroll: true });
}

// A settled card shrinks and the others move, so a click that was aimed at one Approve could hit another.
function pauseMovedCards(tops) {
  for (const [card, top] of tops) {
    if (card.getBoundingClientRect().top === top) continue;
    card.classList.add("has-moved");
    setTimeout(() => card.classList.remove("has-moved"), SHIFT_PAUSE);
  }
}

const refresh = oneAtATime(async () => {
  const tops = [...cards.children].map((card) => [card, card.getBoundingClientRect().top]);
  await htmx.ajax("POST", live.dataset.live + location.search, { source: live });
  pauseMovedCards(tops);
  keepFocus();
});

setUpAnswering((...listening) => document.addEventListener(...listening));
document.addEventListener("sessions:changed", refresh);
document.addEventListener("htmx:finally:request", ({ detail }) => detail.ctx.response?.status === 204 && refresh());
dialog.addEventListener("close", keepFocus);
