// Rows that write JSON Schema into a textarea. The textarea is the form's one field, so the rows' events are fired again from it.

import { parse, write } from "./schema-rows.js";

const originals = new WeakMap();
const part = (row, name) => row.querySelector(`[data-part="${name}"]`);

function canonical(text) {
  try {
    return JSON.stringify(JSON.parse(text));
  } catch {
    return text.trim();
  }
}

class SchemaEditor extends HTMLElement {
  static observedAttributes = ["data-value"];
  #schema = {};
  #current = null; // the text that the editor shows
  #seen = new Set(); // every text since the rows were drawn

  constructor() {
    super();
    this.addEventListener("click", ({ target }) => this.#onClick(target));
    for (const type of ["input", "change"]) this.addEventListener(type, (event) => this.#onEdit(event));
  }

  get #text() {
    return this.querySelector("textarea");
  }

  get #rows() {
    return this.querySelector(".schema-rows");
  }

  // Also runs when a morph brings another value. A late response with text that was typed here must not redraw the rows.
  attributeChangedCallback(name, previous, value) {
    if (this.contains(document.activeElement) && this.#seen.has(canonical(value ?? ""))) return;
    queueMicrotask(() => {
      if (previous !== null && canonical(this.#text.value) === this.#current) return;
      this.#show(this.#text.ariaInvalid === "true" || !parse(this.#text.value) ? "text" : "rows");
    });
  }

  #rememberText() {
    this.#current = canonical(this.#text.value);
    this.#seen.add(this.#current);
  }

  #onClick(target) {
    const button = target.closest("button");
    if (button?.dataset.view) {
      if (button.ariaPressed !== "true") this.#show(button.dataset.view);
    } else if (button?.matches("[data-add]")) {
      part(this.#addRow(), "name").focus();
    } else if (button?.matches("[data-remove]")) {
      button.closest(".schema-row").remove();
      this.querySelector("[data-add]").focus();
      this.#write("input", "change");
    }
  }

  #onEdit(event) {
    if (event.target === this.#text) return this.#rememberText();
    event.stopPropagation();
    this.#write(event.type);
  }

  #show(view) {
    const parsed = view === "rows" ? parse(this.#text.value) : { schema: {}, rows: [] };
    const note = "Fields can show only valid JSON for an object with named properties.";
    this.querySelector("[role=status]").textContent = parsed ? "" : note;
    if (!parsed) return;
    this.#schema = parsed.schema;
    this.#rows.replaceChildren();
    for (const row of parsed.rows) this.#addRow(row);
    this.#seen.clear();
    this.#rememberText();
    for (const button of this.querySelectorAll("[data-view]")) button.ariaPressed = button.dataset.view === view;
    this.querySelector("[data-add]").hidden = view !== "rows";
  }

  #addRow(values) {
    const row = this.querySelector("template").content.firstElementChild.cloneNode(true);
    if (values?.type !== "other") row.querySelector("option[value=other]").remove();
    if (values) {
      for (const name of ["name", "type", "description", "choices"]) part(row, name).value = values[name];
      part(row, "required").checked = values.required;
      originals.set(row, values.original);
    }
    this.#rows.append(row);
    this.#read(row);
    return row;
  }

  #read(row) {
    const [name, type, description, choices] = ["name", "type", "description", "choices"].map((n) => part(row, n).value);
    part(row, "choices").hidden = type !== "choice";
    row.ariaLabel = name.trim() || "New field";
    return { name, type, description, choices, required: part(row, "required").checked, original: originals.get(row) };
  }

  #write(...events) {
    const rows = [...this.#rows.children].map((row) => this.#read(row));
    const names = rows.map((row) => row.name.trim());
    rows.forEach((row, index) => {
      const repeated = names[index] && names.indexOf(names[index]) < index;
      const nameless = !names[index] && row.description.trim();
      const input = part(this.#rows.children[index], "name");
      input.setCustomValidity(repeated ? "Another field has this name." : nameless ? "Give the field a name." : "");
      input.ariaInvalid = !input.validity.valid;
    });
    this.#text.value = write(this.#schema, rows);
    for (const type of events) this.#text.dispatchEvent(new Event(type, { bubbles: true }));
  }
}

customElements.define("schema-editor", SchemaEditor);
