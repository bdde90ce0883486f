// Adds and removes the rows of a field that is made of small forms.

class GroupRows extends HTMLElement {
  constructor() {
    super();
    this.addEventListener("click", ({ target }) => {
      if (target.closest("[data-add]")) {
        const row = this.querySelector("template").content.firstElementChild.cloneNode(true);
        this.querySelector(".groups").append(row);
        row.querySelector("textarea").focus();
      } else if (target.closest("[data-remove]")) {
        target.closest(".group").remove();
        (this.querySelector("[data-add]") ?? this.querySelector("input:checked")).focus();
      } else {
        return;
      }
      // A new row is saved too, or the response to an earlier save would remove it.
      this.dispatchEvent(new Event("input", { bubbles: true }));
    });
  }
}

customElements.define("group-rows", GroupRows);
