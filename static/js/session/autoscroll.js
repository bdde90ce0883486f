// Keeps the timeline scrolled to its end until the user scrolls up, and then shows a button that counts the new events.

const NEAR_THE_END = 40; // pixels
const AXIS_HEIGHT = 26; // The waterfall's axis covers the top of its pane.
export const RATING_FORMS = ".rating, .rating-form"; // A rating adds no event, so the timeline stays where it is.

// Scrolls only if the element's start is out of sight, and then brings it to the upper part of its pane.
function reveal(element, pane, covered = 0) {
  if (!element || !pane) return;
  const [box, frame] = [element.getBoundingClientRect(), pane.getBoundingClientRect()];
  if (box.top >= frame.top + covered && box.top + Math.min(box.height, NEAR_THE_END) <= frame.bottom) return;
  pane.scrollTop += box.top - frame.top - Math.max(covered || NEAR_THE_END, (frame.height - box.height) / 3);
}

export function setUpAutoscroll(view) {
  const timeline = view.querySelector(".timeline");
  const newEventsButton = view.querySelector("[data-follow]");
  const rows = () => timeline.querySelector(".event-rows").dataset;
  const tree = () => view.querySelector("#agent-tree");
  const isAtTheEnd = (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_THE_END;

  let lastSeen = view.params.has("from") ? view.at : null; // the last event that the user saw; null while following
  let lastTop = 0;
  let scrollTarget = view.params.has("select") ? "selection" : null; // a row's id, "top", "selection" or "here"
  let treeFollows = true;

  function updateScroll() {
    if (tree() && treeFollows) tree().scrollTop = tree().scrollHeight;
    if (lastSeen === null && !scrollTarget) timeline.scrollTop = timeline.scrollHeight;
    lastTop = timeline.scrollTop;
    const count = lastSeen === null ? 0 : view.at - lastSeen;
    const isWaiting = lastSeen !== null && timeline.querySelector(".pending-item button");
    newEventsButton.hidden = count <= 0 && !isWaiting && !Number(rows().later);
    if (isWaiting) newEventsButton.textContent = "↓ Waiting for you";
    else newEventsButton.textContent = count > 0 ? `↓ ${count} new event${count === 1 ? "" : "s"}` : "↓ Latest";
  }

  function follow() {
    lastSeen = scrollTarget = null;
    if (view.params.has("from")) view.navigate({ from: "" }, { isAutomatic: true });
    updateScroll();
  }

  function scrollToTarget() {
    // A pane behind another tab cannot scroll, so its target waits until it is shown.
    if (!scrollTarget || !timeline.clientHeight) return;
    if (scrollTarget === "selection") {
      const ownRow = `.event-row.on[id^="row-${Number(view.params.get("select"))}-"]`;
      const selectors = [".event-row.on:has(.problem)", ownRow, ".event-row.on", ".frame-card.on > a"];
      const selected = selectors.map((selector) => timeline.querySelector(selector)).find(Boolean);
      if (selected) reveal(selected, timeline);
      else if (lastSeen === null) timeline.scrollTop = timeline.scrollHeight;
      reveal(view.querySelector(".call-node.on") ?? view.querySelector(".node.on"), tree());
      reveal(view.querySelector(".lanes .names .on"), view.querySelector(".lanes"), AXIS_HEIGHT);
      treeFollows = !tree() || isAtTheEnd(tree());
    } else if (scrollTarget !== "here") {
      timeline.scrollTop = 0;
      document.getElementById(scrollTarget)?.scrollIntoView({ block: "center" });
    }
    if (!isAtTheEnd(timeline)) lastSeen ??= view.at;
    scrollTarget = null;
  }

  view.on("scroll", () => {
    if (!timeline.clientHeight) return;
    if (isAtTheEnd(timeline) && !Number(rows().later)) {
      if (lastSeen !== null && !scrollTarget) follow();
    } else if (lastSeen === null && timeline.scrollTop < lastTop) {
      lastSeen = view.at;
      updateScroll();
    }
    lastTop = timeline.scrollTop;
  }, timeline);

  view.on("session:navigate", ({ detail: { changes } }) => {
    if ("at" in changes) lastSeen = null;
    if (changes.from) lastSeen ??= view.at;
    if (changes.select) scrollTarget = "selection";
    else if ("open" in changes && !("at" in changes)) scrollTarget = "here";
    else if (changes.from && changes.from !== rows().first) scrollTarget = timeline.querySelector(".event-row")?.id ?? "top";
    else if (("level" in changes || "agent" in changes) && view.params.has("select")) scrollTarget = "selection";
  });

  view.on("session:before-update", () => {
    treeFollows = !tree() || isAtTheEnd(tree());
    // Pin the window of events, or it would move on and remove the rows that the user is reading.
    if (lastSeen !== null && view.at > lastSeen && !view.params.has("from")) view.navigate({ from: rows().first }, { isAutomatic: true });
  });
  view.on("session:updated", ({ detail }) => {
    if (detail.isCurrent) scrollToTarget();
    updateScroll();
  });
  view.on("session:command-accepted", ({ detail }) => detail.source.closest(RATING_FORMS) || follow());
  view.on("click", follow, newEventsButton);

  new ResizeObserver(() => {
    if (view.isCurrent) scrollToTarget();
    updateScroll();
  }).observe(timeline);
}
