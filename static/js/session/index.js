// <session-view>: a session's page, or its conversation alone inside another page.
// The server renders every pane. This element keeps the view's parameters in the URL's query, and swaps the panes in.

import { setUpAutoscroll } from "./autoscroll.js";
import "./clock.js";
import { setUpComposer } from "./composer.js";
import { Connection } from "./connection.js";
import { setUpFitHeight } from "./fit-height.js";
import { setUpFocus } from "./focus.js";
import { setUpPlayback } from "./playback.js";
import { setUpShortcuts } from "./shortcuts.js";

const MAX_SEARCH_LENGTH = 200;
const URL_DELAY = 150; // Browsers limit how often a page may rewrite its address.

class SessionView extends HTMLElement {
  #connection;
  #lifetime;
  #updating = Promise.resolve();
  #urlTimer;

  connectedCallback() {
    // A morph must not close a <details> element that the user has opened.
    if (!htmx.config.morphIgnore.includes("open")) htmx.config.morphIgnore.push("open");
    this.#lifetime = new AbortController();
    this.isEmbedded = this.classList.contains("embedded");
    this.params = new URLSearchParams(this.isEmbedded ? "embed=1" : location.search);
    this.#connection = new Connection(this.dataset.url, `${this.params}`, {
      onUpdate: (update) => (this.#updating = this.#updating.then(() => this.#update(update)).catch(reportError)),
      onError: (error) => this.#showConnectionError(error),
    });
    for (const change of ["online", "offline"]) this.on(change, () => this.#connection.reconnect(), window);
    this.on("click", (event) => this.#onClick(event));
    this.on("change", ({ target }) => target.matches("[data-go]") && this.navigate({ [target.name]: target.value }));
    this.on("htmx:after:settle", ({ target }) => target.matches("dialog:not([open])") && target.showModal());
    this.on("htmx:config:request", ({ target, detail }) => {
      const [selectedText] = `${getSelection()}`.trim().split("\n");
      if (selectedText && target.matches("[data-searches]")) detail.ctx.request.body.set("q", selectedText.slice(0, MAX_SEARCH_LENGTH));
    });
    for (const setUp of [setUpComposer, setUpFocus, setUpAutoscroll]) setUp(this);
    if (!this.isEmbedded) for (const setUp of [setUpFitHeight, setUpPlayback, setUpShortcuts]) setUp(this);
  }

  disconnectedCallback() {
    this.#connection.close();
    this.#lifetime.abort();
  }

  get at() {
    return Number(this.dataset.at);
  }

  get head() {
    return Number(this.dataset.head);
  }

  // addEventListener, for as long as this element is in the document.
  on(type, listener, target = this) {
    target.addEventListener(type, listener, { signal: this.#lifetime.signal });
  }

  // Changes some of the view's parameters. An empty value removes its parameter.
  navigate(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) this.params.set(name, value);
      else this.params.delete(name);
    }
    const query = `${this.params}`;
    this.dispatchEvent(new CustomEvent("session:navigate", { detail: changes }));
    this.#connection.setQuery(query);
    if (this.isEmbedded) return;
    clearTimeout(this.#urlTimer);
    this.#urlTimer = setTimeout(() => history.replaceState(history.state, "", `${location.pathname}${query && "?"}${query}`), URL_DELAY);
  }

  // A link with data-go changes the parameters in place of loading a page. A click on a row counts as one on its link.
  #onClick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const control = event.target.closest("a, button, summary");
    const row = getSelection().isCollapsed && !this.isEmbedded && event.target.closest(".event-row");
    const link = control ?? (row && row.querySelector(".inspect"));
    if (!link || !link.matches("a[data-go]")) return;
    event.preventDefault();
    const changes = Object.fromEntries(new URL(link.href).searchParams);
    // There is no inspector beside an embedded conversation.
    if (this.isEmbedded && changes.select) return location.assign(`${this.dataset.url}?select=${changes.select}`);
    link.closest("dialog")?.close();
    this.navigate(changes);
  }

  async #update({ at, head, changed, isCurrent }) {
    this.dispatchEvent(new Event("session:before-update"));
    for (const [name, text] of Object.entries(changed)) {
      const target = this.querySelector(`[data-pane="${name}"]`);
      if (target) await htmx.swap({ text, target, sourceElement: target, swap: "innerMorph swapEmpty:true ignoreTitle:true" });
    }
    for (const select of this.querySelectorAll("select[data-value]")) select.value = select.dataset.value;
    if (changed.header && !this.isEmbedded) document.title = `${this.querySelector("h1").textContent} · Retinue`;
    Object.assign(this.dataset, { at, head });
    this.dispatchEvent(new CustomEvent("session:updated", { detail: { isCurrent } }));
  }

  #showConnectionError(error) {
    this.dataset.connection = error ?? "live";
    for (const notice of this.querySelectorAll("[data-connection-error]")) notice.hidden = notice.dataset.connectionError !== error;
  }
}

customElements.define("session-view", SessionView);
