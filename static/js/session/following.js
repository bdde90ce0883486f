// The timeline keeps to its end until the person scrolls up, and then counts what is new.

const NEAR_THE_END = 40;

export function following(view) {
  const timeline = view.querySelector(".timeline");
  const news = view.querySelector("[data-follow]");
  const lines = () => timeline.firstElementChild.dataset;
  const isAtTheEnd = (pane) => pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_THE_END;

  let leftAt = view.params.has("from") ? view.at : null; // the last event seen; null while following
  let lastTop = 0;
  let wanted = view.params.has("select") ? "selection" : null; // where to scroll once it is drawn
  let treeFollows = true;

  function settle() {
    const tree = view.querySelector("#agent-tree");
    if (tree && treeFollows) tree.scrollTop = tree.scrollHeight;
    if (leftAt === null) timeline.scrollTop = timeline.scrollHeight;
    lastTop = timeline.scrollTop;
    const count = leftAt === null ? 0 : view.at - leftAt;
    news.hidden = count <= 0 && !Number(lines().later);
    news.textContent = count > 0 ? `↓ ${count} new event${count === 1 ? "" : "s"}` : "↓ Latest";
  }

  function follow() {
    leftAt = null;
    if (view.params.has("from")) view.go({ from: "" });
    settle();
  }

  function reveal() {
    if (wanted === "selection") {
      // Where the panes are stacked, the page comes to rest on the last of these.
      for (const selectors of [[".event-row.on", ".frame-card.on > a"], [".node.on"], [".inspector"]]) {
        selectors.map((selector) => view.querySelector(selector)).find(Boolean)?.scrollIntoView({ block: "nearest" });
      }
      if (!isAtTheEnd(timeline)) leftAt ??= view.at;
    } else if (wanted) {
      timeline.scrollTop = 0;
      document.getElementById(wanted)?.scrollIntoView({ block: "center" });
    }
    wanted = null;
  }

  view.on("scroll", () => {
    if (isAtTheEnd(timeline) && !Number(lines().later)) {
      if (leftAt !== null && !wanted) follow();
    } else if (leftAt === null && timeline.scrollTop < lastTop) {
      leftAt = view.at;
    }
    lastTop = timeline.scrollTop;
  }, timeline);

  view.on("session:going", ({ detail }) => {
    if (detail.from) leftAt ??= view.at;
    if ("at" in detail) leftAt = null;
    if (detail.select) wanted = "selection";
    else if (detail.from && detail.from !== lines().first) wanted = timeline.querySelector(".event-row")?.id ?? "top";
  });

  view.on("session:painting", () => {
    const tree = view.querySelector("#agent-tree");
    treeFollows = !tree || isAtTheEnd(tree);
    // The window would otherwise slide on, and take away what the person is reading.
    if (leftAt !== null && view.at > leftAt && !view.params.has("from")) view.go({ from: lines().first });
  });
  view.on("session:painted", ({ detail }) => {
    settle();
    if (detail.isCurrent) reveal();
  });
  view.on("session:commanded", follow);
  view.on("click", follow, news);

  new ResizeObserver(settle).observe(timeline);
}
