// <team-canvas>: pans and zooms the drawing inside it. It keeps the whole drawing in view until the user moves it.
// The view lives in the shadow root, where a response that morphs the drawing cannot reset it.

const MIN_SCALE = 0.05;
const MAX_SCALE = 2;
// The smallest scales at which a drawing opens. Fit shows the whole of a larger team.
const EDITOR_SCALE = 0.6; // Its cards must be readable, and its "+" large enough to press.
const MAP_SCALE = 0.3;
const ZOOM_STEP = 1.25;
const KEY_STEP = 60;
const EDGE = 40; // How much of the drawing always stays in view, and how far from the edge a revealed node comes.
export const DRAG_THRESHOLD = 5;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

class TeamCanvas extends HTMLElement {
  #stage = document.createElement("div");
  #view = { x: 0, y: 0, scale: 1 }; // (x, y) is where the drawing's origin is in this element
  #fitsDownTo; // null once the user has moved the view
  #pointers = new Map();
  #followed;
  #observers = [new ResizeObserver(() => this.#refresh()), new MutationObserver(() => this.#refresh())];

  constructor() {
    super();
    this.#stage.append(document.createElement("slot"));
    Object.assign(this.#stage.style, { width: "max-content", transformOrigin: "0 0" });
    this.attachShadow({ mode: "open" }).append(this.#stage);
    this.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    this.addEventListener("keydown", (event) => this.#onKey(event));
    this.addEventListener("focusin", ({ target }) => target !== this && target.matches(":focus-visible") && this.#reveal(target));
    this.addEventListener("pointerdown", (event) => this.#onPointerDown(event));
    this.addEventListener("pointermove", (event) => this.#onPointerMove(event));
    for (const end of ["pointerup", "pointercancel", "pointerleave"]) this.addEventListener(end, ({ pointerId }) => this.#pointers.delete(pointerId));
  }

  connectedCallback() {
    this.#fitsDownTo = this.matches("[data-editable], [data-in-page]") ? EDITOR_SCALE : MAP_SCALE;
    this.#observers[0].observe(this);
    this.#observers[1].observe(this, { subtree: true, childList: true, attributeFilter: ["viewBox", "aria-current", "data-status"] });
  }

  disconnectedCallback() {
    for (const observer of this.#observers) observer.disconnect();
  }

  get #bounds() {
    return this.querySelector(".drawing")?.viewBox.baseVal;
  }

  /** `how` is "in", "out" or "fit". */
  zoom(how) {
    if (how !== "fit") return this.#zoomAt(how === "in" ? ZOOM_STEP : 1 / ZOOM_STEP, this.clientWidth / 2, this.clientHeight / 2);
    this.#fitsDownTo = MIN_SCALE;
    this.#refresh();
  }

  panBy(dx, dy) {
    this.#fitsDownTo = null;
    this.#view.x += dx;
    this.#view.y += dy;
    this.#apply();
  }

  #refresh() {
    if (!this.#bounds || !this.clientWidth) return;
    if (this.#fitsDownTo) this.#fit();
    this.#apply();
    const node = this.querySelector("[data-agent]:is([data-status=busy], [data-status=waiting])") ?? this.querySelector("[aria-current]");
    if (node && node.dataset.agent !== this.#followed) this.#reveal(node);
    this.#followed = node?.dataset.agent;
  }

  #fit() {
    const { x, y, width, height } = this.#bounds;
    const scale = clamp(Math.min(this.clientWidth / width, this.clientHeight / height), this.#fitsDownTo, 1);
    const centre = width * scale > this.clientWidth + 1 ? 0 : x + width / 2;
    const spare = clamp((this.clientHeight - height * scale) / 2, 0, EDGE);
    this.#view = { scale, x: this.clientWidth / 2 - centre * scale, y: spare - y * scale };
  }

  #apply() {
    const { x, y, width, height } = this.#bounds;
    const { scale } = this.#view;
    const left = clamp(this.#view.x + x * scale, EDGE - width * scale, this.clientWidth - EDGE);
    const top = clamp(this.#view.y + y * scale, EDGE - height * scale, this.clientHeight - EDGE);
    this.#view = { scale, x: left - x * scale, y: top - y * scale };
    this.#stage.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px) scale(${scale})`;
  }

  #reveal(node) {
    const [inner, outer] = [node, this].map((element) => element.getBoundingClientRect());
    const shift = (start, end) => {
      if (inner[start] < outer[start]) return outer[start] - inner[start] + EDGE;
      return inner[end] > outer[end] ? outer[end] - inner[end] - EDGE : 0;
    };
    const [dx, dy] = [shift("left", "right"), shift("top", "bottom")];
    if (dx || dy) this.panBy(dx, dy);
  }

  #zoomAt(factor, x, y) {
    const view = this.#view;
    const scale = clamp(view.scale * factor, MIN_SCALE, MAX_SCALE);
    const growth = scale / view.scale - 1;
    view.scale = scale;
    this.panBy((view.x - x) * growth, (view.y - y) * growth);
  }

  #onWheel(event) {
    // On a page that scrolls, the wheel is the page's.
    if (this.hasAttribute("data-in-page") && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const unit = event.deltaMode ? 16 : 1;
    const { left, top } = this.getBoundingClientRect();
    // A pinch on a touchpad arrives as a wheel event with Ctrl.
    if (!event.ctrlKey && !event.metaKey) this.panBy(-event.deltaX * unit, -event.deltaY * unit);
    else this.#zoomAt(Math.exp(-clamp(event.deltaY * unit, -25, 25) / 100), event.clientX - left, event.clientY - top);
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const how = { "+": "in", "=": "in", "-": "out", 0: "fit" }[event.key];
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (how) this.zoom(how);
    else if (!direction) return;
    else if (event.target === this) this.panBy(...direction.map((step) => -step * KEY_STEP));
    else nearest(event.target, this.querySelectorAll("a[href], button"), direction)?.focus({ preventScroll: true });
    event.preventDefault();
    event.stopPropagation();
  }

  #onPointerDown({ button, pointerId, pointerType, target, clientX, clientY }) {
    // A mouse that is pressed on a node drags the node. A finger always pans.
    if (button > 1 || (!button && pointerType !== "touch" && target.closest("[data-move], button"))) return;
    this.#pointers.set(pointerId, { x: clientX, y: clientY });
  }

  #onPointerMove({ pointerId, clientX: x, clientY: y }) {
    const last = this.#pointers.get(pointerId);
    if (!last || (!last.isPanning && Math.hypot(x - last.x, y - last.y) < DRAG_THRESHOLD)) return;
    this.setPointerCapture(pointerId);
    this.#pointers.set(pointerId, { x, y, isPanning: true });
    const other = [...this.#pointers].find(([id]) => id !== pointerId)?.[1];
    if (!other) return this.panBy(x - last.x, y - last.y);
    const { left, top } = this.getBoundingClientRect();
    const spread = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
    this.#zoomAt(spread({ x, y }) / spread(last), other.x - left, other.y - top);
  }
}

export function centreOf(element) {
  const { left, top, width, height } = element.getBoundingClientRect();
  return [left + width / 2, top + height / 2];
}

/** The closest candidate in a direction. One that is straight ahead beats a nearer one to the side. */
function nearest(start, candidates, [dx, dy]) {
  const [x, y] = centreOf(start);
  const ranked = [...candidates].flatMap((candidate) => {
    const [otherX, otherY] = centreOf(candidate);
    const ahead = (otherX - x) * dx + (otherY - y) * dy;
    const aside = Math.abs((otherX - x) * dy + (otherY - y) * dx);
    return ahead > 2 ? [{ candidate, cost: ahead + 2 * aside }] : [];
  });
  return ranked.sort((one, other) => one.cost - other.cost)[0]?.candidate;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-zoom]");
  if (button) document.getElementById(button.getAttribute("aria-controls")).zoom(button.dataset.zoom);
});

customElements.define("team-canvas", TeamCanvas);
