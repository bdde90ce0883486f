// Adds and removes the rows of a field that holds names with values.

class PairRows extends HTMLElement {
  constructor() {
    super();
    this.addEventListener("click", ({ target }) => {
      if (target.closest("[data-add]")) {
        const row = this.querySelector("template").content.firstElementChild.cloneNode(true);
        this.querySelector(".pair-rows").append(row);
        row.querySelector("input").focus();
      } else if (target.closest("[data-remove]")) {
        target.closest(".pair-row").remove();
        this.querySelector("[data-add]").focus();
        this.dispatchEvent(new Event("input", { bubbles: true }));
      }
    });
  }
}

customElements.define("pair-rows", PairRows);
