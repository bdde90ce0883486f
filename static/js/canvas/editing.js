// What the pointer does on the builder's canvas. A node can be dragged to the places that the server says keep the team valid.

import { centreOf, DRAG_THRESHOLD } from "./viewport.js";

const REACH = 48; // how near the pointer must come to a "+"
const EDGE = 28; // how near the pointer must come to the canvas's edge to pan it
const PAN_SPEED = 9;

const canvas = document.getElementById("canvas");
const slotsOf = (place) => place.dataset.slots?.split(" ") ?? [`inside:${place.dataset.agent}`];

class Drag {
  #offered = new Map(); // by element, the slot that a drop on it fills
  #ghost = Object.assign(document.createElement("p"), { className: "drag-ghost" });
  #aimed;
  #pointer;
  #frame;
  #isOver = false;

  constructor(node) {
    this.node = node;
    this.#ghost.textContent = node.dataset.agent;
    node.classList.add("lifted");
    canvas.classList.add("dragging");
    document.body.append(this.#ghost);
    this.#frame = requestAnimationFrame(() => this.#panAtEdge());
    this.ready = this.#offer().catch(() => this.#explain("the server cannot be reached"));
  }

  moveTo(x, y) {
    this.#pointer = [x, y];
    this.#ghost.style.translate = `${x}px ${y}px`;
    const under = document.elementFromPoint(x, y);
    const distance = (place) => Math.hypot(...centreOf(place).map((value, axis) => value - this.#pointer[axis]));
    const near = [...this.#offered.keys()].filter((place) => place.dataset.slots && distance(place) < REACH);
    const node = under?.closest("[data-agent]");
    const aimed = this.#offered.has(node) ? node : near.sort((one, other) => distance(one) - distance(other))[0];
    this.#aimed?.classList.remove("aimed");
    this.#aimed = canvas.contains(under) ? aimed : undefined;
    this.#aimed?.classList.add("aimed");
  }

  async drop() {
    await this.ready; // A quick drag can end before the server has answered.
    const slot = this.#offered.get(this.#aimed);
    this.end();
    if (slot) htmx.ajax("POST", this.node.dataset.move, { source: this.node, values: { slot }, push: "true" });
  }

  end() {
    this.#isOver = true;
    cancelAnimationFrame(this.#frame);
    this.#ghost.remove();
    canvas.classList.remove("dragging");
    for (const element of [this.node, ...this.#offered.keys()]) element.classList.remove("lifted", "offered", "aimed");
  }

  async #offer() {
    const valid = new Set((await (await fetch(this.node.dataset.moveTargets)).json()).slots);
    if (this.#isOver) return;
    for (const place of canvas.querySelectorAll("[data-slots], [data-agent]")) {
      const slot = slotsOf(place).find((each) => valid.has(each));
      if (!slot) continue;
      this.#offered.set(place, slot);
      place.classList.add("offered");
    }
    if (!this.#offered.size) this.#explain("the team would not work with it anywhere else");
    this.moveTo(...this.#pointer);
  }

  #explain(reason) {
    this.#ghost.textContent = `${this.node.dataset.agent} cannot be moved: ${reason}.`;
  }

  #panAtEdge() {
    const { left, right, top, bottom } = canvas.getBoundingClientRect();
    const [x, y] = this.#pointer;
    const push = (value, low, high) => PAN_SPEED * ((Math.abs(value - low) < EDGE) - (Math.abs(value - high) < EDGE));
    const [dx, dy] = [push(x, left, right), push(y, top, bottom)];
    if ((dx || dy) && !this.#aimed) {
      canvas.panBy(dx, dy);
      this.moveTo(x, y);
    }
    this.#frame = requestAnimationFrame(() => this.#panAtEdge());
  }
}

canvas.addEventListener("pointerdown", (start) => {
  const node = start.target.closest("[data-move]");
  if (!node || start.button || start.pointerType === "touch") return;
  const pressed = new AbortController();
  const on = (type, listener) => addEventListener(type, listener, { signal: pressed.signal, capture: true });
  const cancel = () => {
    pressed.abort();
    drag?.end();
  };
  let drag;
  on("pointermove", ({ clientX, clientY }) => {
    if (!drag && Math.hypot(clientX - start.clientX, clientY - start.clientY) < DRAG_THRESHOLD) return;
    canvas.setPointerCapture(start.pointerId); // The click that ends the drag then misses the node.
    (drag ??= new Drag(node)).moveTo(clientX, clientY);
  });
  on("pointerup", () => {
    pressed.abort();
    drag?.drop();
  });
  on("pointercancel", cancel);
  on("keydown", ({ key }) => key === "Escape" && cancel());
});

// A click on the background selects nothing, which shows the team's settings.
let pressedAt = [];
canvas.addEventListener("pointerdown", ({ clientX, clientY }) => (pressedAt = [clientX, clientY]));
canvas.addEventListener("click", ({ target, clientX, clientY }) => {
  const isStill = Math.hypot(clientX - pressedAt[0], clientY - pressedAt[1]) < DRAG_THRESHOLD;
  const isEditingAgent = canvas.querySelector("[aria-current]") && !document.getElementById("editor").hidden;
  if (isStill && isEditingAgent && !target.closest("a, button")) document.getElementById("to-settings").click();
});

// Pointing at a node shows every "+" around it.
canvas.addEventListener("pointerover", ({ target }) => {
  const name = target.closest("[data-agent]")?.dataset.agent;
  if (!name) return;
  hideNear();
  for (const plus of canvas.querySelectorAll(["before", "after", "inside", "beside"].map((where) => `[data-slots~="${where}:${name}"]`))) {
    plus.classList.add("near");
  }
});
canvas.addEventListener("pointerleave", hideNear);

function hideNear() {
  for (const plus of canvas.querySelectorAll(".near")) plus.classList.remove("near");
}
