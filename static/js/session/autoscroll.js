// Keeps the timeline scrolled to its end until the user scrolls up, and then shows a button that counts the new events.

const NEAR_THE_END = 40; // pixels

export function setUpAutoscroll(view) {
  const timeline = view.querySelector(".timeline");
  const newEventsButton = view.querySelector("[data-follow]");
  const rows = () => timeline.firstElementChild.dataset;
  const isAtTheEnd = (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_THE_END;

  let lastSeen = view.params.has("from") ? view.at : null; // the last event that the user saw; null while following
  let lastTop = 0;
  let scrollTarget = view.params.has("select") ? "selection" : null; // a row's id, "top" or "selection"
  let treeFollows = true;

  function updateScroll() {
    const tree = view.querySelector("#agent-tree");
    if (tree && treeFollows) tree.scrollTop = tree.scrollHeight;
    if (lastSeen === null) timeline.scrollTop = timeline.scrollHeight;
    lastTop = timeline.scrollTop;
    const count = lastSeen === null ? 0 : view.at - lastSeen;
    newEventsButton.hidden = count <= 0 && !Number(rows().later);
    newEventsButton.textContent = count > 0 ? `↓ ${count} new event${count === 1 ? "" : "s"}` : "↓ Latest";
  }

  function follow() {
    lastSeen = null;
    if (view.params.has("from")) view.navigate({ from: "" });
    updateScroll();
  }

  function scrollToTarget() {
    if (scrollTarget === "selection") {
      // In a narrow window the panes are stacked, and the page ends up scrolled to the last of these.
      for (const selectors of [[".event-row.on", ".frame-card.on > a"], [".node.on"], [".inspector"]]) {
        selectors.map((selector) => view.querySelector(selector)).find(Boolean)?.scrollIntoView({ block: "nearest" });
      }
      if (!isAtTheEnd(timeline)) lastSeen ??= view.at;
    } else if (scrollTarget) {
      timeline.scrollTop = 0;
      document.getElementById(scrollTarget)?.scrollIntoView({ block: "center" });
    }
    scrollTarget = null;
  }

  view.on("scroll", () => {
    if (isAtTheEnd(timeline) && !Number(rows().later)) {
      if (lastSeen !== null && !scrollTarget) follow();
    } else if (lastSeen === null && timeline.scrollTop < lastTop) {
      lastSeen = view.at;
    }
    lastTop = timeline.scrollTop;
  }, timeline);

  view.on("session:navigate", ({ detail }) => {
    if (detail.from) lastSeen ??= view.at;
    if ("at" in detail) lastSeen = null;
    if (detail.select) scrollTarget = "selection";
    else if (detail.from && detail.from !== rows().first) scrollTarget = timeline.querySelector(".event-row")?.id ?? "top";
  });

  view.on("session:before-update", () => {
    const tree = view.querySelector("#agent-tree");
    treeFollows = !tree || isAtTheEnd(tree);
    // Pin the window of events, or it would move on and remove the rows that the user is reading.
    if (lastSeen !== null && view.at > lastSeen && !view.params.has("from")) view.navigate({ from: rows().first });
  });
  view.on("session:updated", ({ detail }) => {
    updateScroll();
    if (detail.isCurrent) scrollToTarget();
  });
  view.on("session:command-accepted", follow);
  view.on("click", follow, newEventsButton);

  new ResizeObserver(updateScroll).observe(timeline);
}
