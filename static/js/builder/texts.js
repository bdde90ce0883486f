// A textarea cannot colour its text, so these elements highlight a mirror behind it, which wraps in the same places.

const element = (tag, textContent, className = "") => Object.assign(document.createElement(tag), { textContent, className });

class MirroredText extends HTMLElement {
  constructor() {
    super();
    this.addEventListener("input", () => this.#redraw());
  }

  get text() {
    return this.querySelector("textarea");
  }

  attributeChangedCallback() {
    queueMicrotask(() => this.#redraw()); // once a morph has reached the children too
  }

  #redraw() {
    this.querySelector(".mirror").replaceChildren(...this.draw(this.text.value));
  }
}

class InstructionText extends MirroredText {
  static observedAttributes = ["data-known"];

  constructor() {
    super();
    this.addEventListener("click", ({ target }) => {
      const placeholder = target.closest("[data-insert]")?.dataset.insert;
      if (!placeholder) return;
      this.text.setRangeText(placeholder, this.text.selectionStart, this.text.selectionEnd, "end");
      this.text.focus();
      this.text.dispatchEvent(new Event("input", { bubbles: true }));
    });
  }

  draw(value) {
    const known = this.dataset.known.split(" ");
    const isKnown = (piece) => known.includes(piece.replace("?}", "}"));
    return `${value}\n`.split(/(\{[^{}\s]+\})/).map((piece) => (isKnown(piece) ? element("mark", piece) : piece));
  }
}

class NumberedText extends MirroredText {
  static observedAttributes = ["data-error-lines"];

  draw(value) {
    const errorLines = this.dataset.errorLines.split(" ").map(Number);
    return value.split("\n").map((line, index) => element("div", line || " ", errorLines.includes(index + 1) ? "error-line" : ""));
  }

  goTo(number) {
    const start = this.text.value.split("\n", number - 1).reduce((sum, line) => sum + line.length + 1, 0);
    this.text.setSelectionRange(start, start);
    this.text.focus({ preventScroll: true });
    this.querySelector(".mirror").children[number - 1]?.scrollIntoView({ block: "center" });
  }
}

customElements.define("instruction-text", InstructionText);
customElements.define("numbered-text", NumberedText);

document.addEventListener("click", ({ target }) => {
  if (target.dataset.line) document.querySelector("numbered-text").goTo(Number(target.dataset.line));
});
