// Adds and removes the rows of a mapping.

class PairRows extends HTMLElement {
  constructor() {
    super();
    this.addEventListener("click", ({ target }) => {
      if (target.closest("[data-add]")) this.#add();
      else if (target.closest("[data-remove]")) this.#remove(target.closest(".pair"));
    });
  }

  #add() {
    const template = this.querySelector("template");
    template.before(template.content.cloneNode(true));
    template.previousElementSibling.querySelector("input").focus();
  }

  #remove(row) {
    row.remove();
    this.querySelector("[data-add]").focus();
    this.dispatchEvent(new Event("change", { bubbles: true }));
  }
}

customElements.define("pair-rows", PairRows);
