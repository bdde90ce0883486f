// <session-view>: a session's page, or its conversation alone inside another page.
// The server draws every pane. This keeps the viewpoint, which is the URL's query, and puts panes in place.

import "./clock.js";
import { composer } from "./composer.js";
import { Connection } from "./connection.js";
import { fitting } from "./fitting.js";
import { focus } from "./focus.js";
import { following } from "./following.js";
import { replay } from "./replay.js";
import { shortcuts } from "./shortcuts.js";

const LONGEST_SEARCH = 200;
const URL_DELAY = 150; // Browsers limit how often a page may rewrite its address.

class SessionView extends HTMLElement {
  #connection;
  #lifetime;
  #painting = Promise.resolve();
  #urlTimer;

  connectedCallback() {
    // A morph must not close what the person has opened.
    if (!htmx.config.morphIgnore.includes("open")) htmx.config.morphIgnore.push("open");
    this.#lifetime = new AbortController();
    this.isEmbedded = this.classList.contains("embedded");
    this.params = new URLSearchParams(this.isEmbedded ? "embed=1" : location.search);
    this.#connection = new Connection(this.dataset.url, `${this.params}`, {
      onPicture: (picture) => (this.#painting = this.#painting.then(() => this.#paint(picture)).catch(reportError)),
      onTrouble: (trouble) => this.#report(trouble),
    });
    for (const change of ["online", "offline"]) this.on(change, () => this.#connection.reconnect(), window);
    this.on("click", (event) => this.#follow(event));
    this.on("change", ({ target }) => target.matches("[data-go]") && this.go({ [target.name]: target.value }));
    this.on("htmx:after:settle", ({ target }) => target.matches("dialog:not([open])") && target.showModal());
    this.on("htmx:config:request", ({ target, detail }) => {
      const [marked] = `${getSelection()}`.trim().split("\n");
      if (marked && target.matches("[data-searches]")) detail.ctx.request.body.set("q", marked.slice(0, LONGEST_SEARCH));
    });
    for (const part of [composer, focus, following, ...(this.isEmbedded ? [] : [fitting, replay, shortcuts])]) part(this);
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

  on(type, listener, target = this) {
    target.addEventListener(type, listener, { signal: this.#lifetime.signal });
  }

  // Changes some of the viewpoint. An empty value removes its name.
  go(changes) {
    for (const [name, value] of Object.entries(changes)) {
      if (value) this.params.set(name, value);
      else this.params.delete(name);
    }
    const query = `${this.params}`;
    this.dispatchEvent(new CustomEvent("session:going", { detail: changes }));
    this.#connection.look(query);
    if (this.isEmbedded) return;
    clearTimeout(this.#urlTimer);
    this.#urlTimer = setTimeout(() => history.replaceState(history.state, "", `${location.pathname}${query && "?"}${query}`), URL_DELAY);
  }

  #follow(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const control = event.target.closest("a, button, summary");
    const line = getSelection().isCollapsed && !this.isEmbedded && event.target.closest(".event-row");
    const link = control ?? (line && line.querySelector(".inspect"));
    if (!link || !link.matches("a[data-go]")) return;
    event.preventDefault();
    const changes = Object.fromEntries(new URL(link.href).searchParams);
    // There is no inspector beside an embedded conversation.
    if (this.isEmbedded && changes.select) return location.assign(`${this.dataset.url}?select=${changes.select}`);
    link.closest("dialog")?.close();
    this.go(changes);
  }

  async #paint({ at, head, changed, isCurrent }) {
    this.dispatchEvent(new Event("session:painting"));
    for (const [name, text] of Object.entries(changed)) {
      const target = this.querySelector(`[data-pane="${name}"]`);
      if (target) await htmx.swap({ text, target, sourceElement: target, swap: "innerMorph swapEmpty:true ignoreTitle:true" });
    }
    for (const select of this.querySelectorAll("select[data-value]")) select.value = select.dataset.value;
    if (changed.header && !this.isEmbedded) document.title = `${this.querySelector("h1").textContent} · Retinue`;
    Object.assign(this.dataset, { at, head });
    this.dispatchEvent(new CustomEvent("session:painted", { detail: { isCurrent } }));
  }

  #report(trouble) {
    this.dataset.connection = trouble ?? "live";
    for (const notice of this.querySelectorAll("[data-connection-error]")) notice.hidden = notice.dataset.connectionError !== trouble;
  }
}

customElements.define("session-view", SessionView);
