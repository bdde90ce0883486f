// The chat page. The server renders the conversation (web/chat/panes.py), and this swaps in its panes, keeps the latest
// message in sight, and keeps what is being typed until the server has accepted it.

import { leaveIfSignedOut } from "./app.js";
import "./citations.js";
import { setUpAnswering } from "./session/composer.js";
import { Connection } from "./session/connection.js";

const NEAR_THE_END = 40; // pixels

const main = document.getElementById("main");
const box = document.getElementById("message");
const scroller = main.querySelector(".chat-scroll");
const toLatest = document.getElementById("to-latest");

let isFollowing = true;
let lastTop = 0;
let connection;
let updating = Promise.resolve();

// An unsent message outlasts a reload, a visit to another conversation and signing in again.
const draftKey = (path = location.pathname) => `chat-draft:${main.dataset.user}:${path}`;

function keepDraft(path) {
  if (box.value) sessionStorage.setItem(draftKey(path), box.value);
  else sessionStorage.removeItem(draftKey(path));
}

function follow(wanted = isFollowing) {
  isFollowing = wanted;
  toLatest.hidden = isFollowing;
  if (isFollowing) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
}

// Only the latest messages are shown, unless the first one is named. Without that, new ones would push out those being read.
const showFrom = (seq) => connection.setQuery(`from=${seq}`);

async function update({ changed }) {
  const [focused, anchor] = [document.activeElement, main.querySelector(".message")];
  const anchorTop = anchor?.getBoundingClientRect().top;
  for (const [name, text] of Object.entries(changed)) {
    const target = main.querySelector(`[data-pane="${name}"]`);
    await htmx.swap({ text, target, sourceElement: target, swap: "innerMorph swapEmpty:true ignoreTitle:true" });
  }
  // Earlier messages were added above, so keep the reader's place.
  if (anchor?.isConnected && anchor !== main.querySelector(".message")) scroller.scrollTop += anchor.getBoundingClientRect().top - anchorTop;
  // Stop, Try again and a suggestion all go away once they have worked.
  if (!focused.isConnected) (focused.dataset.from ? scroller : box).focus({ preventScroll: true });
  follow();
}

function showConnectionError(error) {
  if (error === "offline") leaveIfSignedOut();
  for (const notice of main.querySelectorAll("[data-connection-error]")) notice.hidden = !notice.dataset.connectionError.split(" ").includes(error);
}

setUpAnswering((...listener) => document.addEventListener(...listener));

// This runs after the listener above, which takes an accepted message out of the box.
document.addEventListener("htmx:finally:request", ({ detail: { ctx } }) => {
  if (ctx.response?.status !== 204 || ctx.sourceElement.closest(".rating")) return;
  follow(true);
  const started = ctx.response.headers.get("Location");
  if (!started) return keepDraft();
  sessionStorage.removeItem(draftKey());
  keepDraft(started);
  box.readOnly = box.form.inert = true; // Another message from this page would start another conversation.
  location.replace(started);
});

box.value ||= sessionStorage.getItem(draftKey()) ?? "";
box.addEventListener("input", () => keepDraft());

if (main.dataset.url) {
  connection = new Connection(main.dataset.url, "", {
    onUpdate: (change) => (updating = updating.then(() => update(change)).catch(reportError)),
    onError: showConnectionError,
  });
  for (const change of ["online", "offline"]) addEventListener(change, () => connection.reconnect());

  scroller.addEventListener("scroll", () => {
    if (scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_THE_END) {
      [isFollowing, toLatest.hidden] = [true, true];
    } else if (isFollowing && scroller.scrollTop < lastTop) {
      follow(false);
      if (!connection.query) showFrom(document.getElementById("earlier").dataset.first);
    }
    lastTop = scroller.scrollTop;
  });
  main.addEventListener("click", ({ target }) => {
    if (!target.dataset.from) return;
    follow(false);
    showFrom(target.dataset.from);
  });
  toLatest.addEventListener("click", () => {
    follow(true);
    box.focus();
  });
  new ResizeObserver(() => follow()).observe(scroller);
}
