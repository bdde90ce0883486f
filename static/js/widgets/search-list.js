// Filters a list by the words typed above it, and counts what is shown and ticked.

class SearchList extends HTMLElement {
  constructor() {
    super();
    this.addEventListener("input", () => this.#update());
    this.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.target.type !== "search") return;
      event.preventDefault(); // Enter would submit the form around the list.
      this.querySelector("[data-item]:not([hidden]) :is(input:enabled, a)")?.focus();
    });
    this.addEventListener("click", ({ target }) => {
      const ticks = target.closest("[data-ticks]")?.dataset.ticks;
      if (!ticks) return;
      const boxes = ticks === "all" ? "[data-item]:not([hidden]) input:enabled" : "[data-item] input:enabled";
      for (const box of this.querySelectorAll(boxes)) box.checked = ticks === "all";
      this.#update();
    });
  }

  connectedCallback() {
    queueMicrotask(() => this.#update());
  }

  #update() {
    const words = this.querySelector("[type=search]").value.toLowerCase().match(/\S+/g) ?? [];
    const items = [...this.querySelectorAll("[data-item]")];
    for (const item of items) {
      const text = `${item.textContent} ${item.dataset.item}`.toLowerCase();
      item.hidden = !words.every((word) => text.includes(word));
    }
    const shown = items.filter((item) => !item.hidden).length;
    const ticked = this.querySelectorAll("[type=checkbox]:checked:enabled").length;
    const found = shown ? `${shown} of ${items.length} shown.` : "Nothing matches.";
    this.querySelector("[role=status]").textContent = `${words.length ? found : ""} ${ticked ? `${ticked} ticked.` : ""}`.trim();
  }
}

customElements.define("search-list", SearchList);
