// The builder's frame: the switch between the canvas and the outline, and the tabs beside them.

const VIEW_KEY = "builder-view";
const TAB_KEY = `builder-tab:${location.pathname.match(/\d+/)}`;

const builder = document.querySelector(".builder");
const editor = document.getElementById("editor");
const tabs = [...builder.querySelectorAll(".side > [role=tablist] > [role=tab]")];
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
const narrow = matchMedia("(max-width: 860px)");

function showView() {
  builder.dataset.view = sessionStorage.getItem(VIEW_KEY) ?? (narrow.matches ? "outline" : "canvas");
  for (const button of builder.querySelectorAll("button[data-shows]")) {
    button.ariaPressed = button.dataset.shows === builder.dataset.view;
  }
}

function selectedNode() {
  const view = document.getElementById(builder.dataset.view);
  return view.querySelector("[aria-current]") ?? view.querySelector("a");
}

/** Show the panel with this id: "editor", "try" or "sent". */
export function showTab(id) {
  for (const tab of tabs) {
    const isShown = panelOf(tab).id === id;
    Object.assign(tab, { ariaSelected: isShown, tabIndex: isShown ? 0 : -1 });
    panelOf(tab).hidden = !isShown;
  }
  sessionStorage.setItem(TAB_KEY, id);
}

function showPanelAround(hash) {
  const panel = document.getElementById(hash.slice(1))?.closest(".side > [role=tabpanel]");
  if (panel) showTab(panel.id);
}

builder.addEventListener("click", ({ target }) => {
  const view = target.closest("[data-shows]")?.dataset.shows;
  if (view) {
    sessionStorage.setItem(VIEW_KEY, view);
    showView();
  }
  const link = target.closest("a[href^='#']");
  if (link) showPanelAround(link.hash);
});

for (const [index, tab] of tabs.entries()) {
  tab.addEventListener("click", () => showTab(panelOf(tab).id));
  tab.addEventListener("keydown", ({ key }) => {
    const next = tabs.at({ ArrowLeft: index - 1, ArrowRight: (index + 1) % tabs.length, Home: 0, End: -1 }[key] ?? index);
    if (next === tab) return;
    next.focus();
    next.click();
  });
}

// Opening an agent brings its form forward, unless the user is comparing what agents are sent.
let isOpeningForm = false;
document.addEventListener("htmx:before:swap", ({ detail: { ctx, tasks } }) => {
  const isChoice = ctx.sourceElement?.closest("#canvas, #outline, #dialog, #checklist, .draft-status, #to-settings");
  isOpeningForm = Boolean(isChoice) && tasks.some((task) => task.target === editor);
  if (isOpeningForm && (document.getElementById("sent").hidden || isChoice.id === "to-settings")) showTab("editor");
});

// The keyboard goes to the form that has just opened, and so does a phone, where the form is out of sight. Escape goes back.
document.addEventListener("htmx:finally:swap", () => {
  if (isOpeningForm && !editor.contains(document.activeElement)) {
    if (!document.activeElement.matches("a:not(:focus-visible)")) editor.focus({ preventScroll: true });
    if (narrow.matches) editor.parentElement.scrollIntoView();
  }
  isOpeningForm = false;
});

editor.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || event.defaultPrevented || event.target.closest("dialog")) return;
  selectedNode()?.focus();
});

// A redraw, such as after an undo, can take away the control that had the focus. The nearest that is left gets it.
let hadFocus;
document.addEventListener("htmx:before:swap", ({ detail: { tasks } }) => {
  const isInTeam = document.activeElement.closest("#canvas, #outline, #editor, #checklist");
  if (isInTeam && tasks.some((task) => task.target === editor)) hadFocus = { id: document.activeElement.id, isInForm: isInTeam === editor };
});
document.addEventListener("htmx:finally:swap", () => {
  if (!hadFocus) return;
  for (const heir of [document.getElementById(hadFocus.id), hadFocus.isInForm ? null : selectedNode(), editor]) {
    if (document.activeElement === document.body) heir?.focus({ preventScroll: true });
  }
  hadFocus = undefined;
});

document.addEventListener("htmx:finally:swap", showView);
narrow.addEventListener("change", showView);
showView();
if (performance.getEntriesByType("navigation")[0]?.type === "reload") showTab(sessionStorage.getItem(TAB_KEY) ?? "editor");
else showTab("editor");
showPanelAround(location.hash);
