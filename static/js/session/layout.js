// The panes around the conversation. In a wide window they resize and fold, and the browser remembers how. In a narrow one they are tabs.

const STORAGE_KEY = "session-layout";
const KEY_STEP = 24; // pixels
// `sign` says whether a pane grows or shrinks as its splitter moves right or down. `share` is its largest part of the page.
const PANES = {
  delegation: { size: "offsetWidth", pointer: "clientX", sign: 1, least: 190, share: 0.4 },
  inspector: { size: "offsetWidth", pointer: "clientX", sign: -1, least: 240, share: 0.5 },
  lanes: { size: "offsetHeight", pointer: "clientY", sign: -1, least: 50, share: 0.5 },
};
const ARROWS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

function load() {
  try {
    return { ...JSON.parse(localStorage.getItem(STORAGE_KEY)) };
  } catch {
    return {};
  }
}

export function setUpLayout(view) {
  const layout = load(); // by pane: { size, isFolded }
  const sizeOf = (name) => document.getElementById(name)[PANES[name].size];

  function apply() {
    for (const name of Object.keys(PANES)) {
      const { size, isFolded } = layout[name] ?? {};
      view.style.setProperty(`--${name}`, size ? `${size}px` : "");
      view.classList.toggle(`${name}-sized`, Boolean(size));
      view.classList.toggle(`${name}-folded`, Boolean(isFolded));
      view.querySelector(`[data-folds="${name}"]`).ariaExpanded = !isFolded;
    }
    for (const [name, { size }] of Object.entries(PANES)) {
      view.querySelector(`[data-resizes="${name}"]`).ariaValueNow = Math.round((100 * sizeOf(name)) / view[size]);
    }
  }

  function change(name, changes) {
    layout[name] = { ...layout[name], ...changes };
    apply();
    localStorage.setItem(STORAGE_KEY, JSON.stringify(layout));
  }

  function resize(name, pixels) {
    const { size, least, share } = PANES[name];
    change(name, { size: Math.round(Math.max(least, Math.min(pixels, share * view[size]))) });
  }

  function showTab(name) {
    view.dataset.tab = name;
    for (const tab of view.querySelectorAll("[data-shows]")) tab.ariaCurrent = tab.dataset.shows === name ? "true" : null;
  }

  for (const splitter of view.querySelectorAll("[data-resizes]")) {
    const name = splitter.dataset.resizes;
    const { pointer, sign } = PANES[name];
    view.on("pointerdown", (down) => {
      if (down.button) return;
      down.preventDefault();
      const start = sizeOf(name);
      splitter.setPointerCapture(down.pointerId);
      splitter.onpointermove = (move) => resize(name, start + sign * (move[pointer] - down[pointer]));
      splitter.onlostpointercapture = () => (splitter.onpointermove = null);
    }, splitter);
    view.on("dblclick", () => change(name, { size: null }), splitter);
    view.on("keydown", (event) => {
      if (event.key in ARROWS) resize(name, sizeOf(name) + sign * ARROWS[event.key] * KEY_STEP);
      else if (event.key === "Home" || event.key === "End") resize(name, event.key === "End" ? Infinity : 0);
      else if (event.key === "Enter") change(name, { size: null });
      else return;
      event.preventDefault();
    }, splitter);
  }

  view.on("click", ({ target }) => {
    const { folds, shows } = target.closest("button")?.dataset ?? {};
    if (folds) change(folds, { isFolded: !layout[folds]?.isFolded });
    if (shows) showTab(shows);
    if (target.closest(".inspect") && layout.inspector?.isFolded) change("inspector", { isFolded: false });
  });

  // A selection brings forward the tab that shows it.
  view.on("session:navigate", ({ detail: { changes, source } }) => {
    if (!changes.select || !source || source.closest(".inspector, .playback, .call-head")) return;
    showTab(source.matches("[data-inspects], .bar") ? "inspector" : "conversation");
  });

  apply();
}
