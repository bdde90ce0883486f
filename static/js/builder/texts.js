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

  draw(value) {
    const known = JSON.parse(this.dataset.known);
    const isKnown = (path) => known.some((each) => path === each || path.startsWith(`${each}.`));
    const draw = (piece, index) => (index % 2 && isKnown(piece.replace(/^\{|\??\}$/g, "")) ? element("mark", piece) : piece);
    return `${value}\n`.split(/(\{[^{}\s]+\})/).map(draw);
  }

  /** Where the character at `offset` is in the window. */
  rectAt(offset) {
    const texts = document.createTreeWalker(this.querySelector(".mirror"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && offset >= texts.currentNode.length) offset -= texts.currentNode.length;
    const range = new Range();
    range.setStart(texts.currentNode, offset);
    range.setEnd(texts.currentNode, offset + 1);
    return range.getClientRects()[0];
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
