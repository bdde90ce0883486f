// <session-view>: a session's page, or its conversation alone inside another page.
// The server renders every pane. This element keeps the view's parameters in the URL's query, and swaps the panes in.

import "../citations.js";
import { RATING_FORMS, setUpAutoscroll } from "./autoscroll.js";
import "./clock.js";
import { setUpComposer } from "./composer.js";
import { Connection } from "./connection.js";
import { setUpFocus } from "./focus.js";
import { setUpLayout } from "./layout.js";
import { setUpPlayback } from "./playback.js";
import { setUpPopups } from "./popups.js";
import { setUpShortcuts } from "./shortcuts.js";

const MAX_SEARCH_LENGTH = 200;
const MAX_OPEN_CALLS = 20;
const URL_DELAY = 150; // Browsers limit how often a page may rewrite its address.

class SessionView extends HTMLElement {
  #connection;
  #lifetime;
  #updating = Promise.resolve();
  #urlTimer;
  #series; // the kind of the last change, if more of its kind are to share its entry in the history
  isCurrent = true; // whether the panes show what the parameters ask for

  connectedCallback() {
    // A morph must not close a <details> element that the user has opened.
    if (!htmx.config.morphIgnore.includes("open")) htmx.config.morphIgnore.push("open");
    this.#lifetime = new AbortController();
    this.isEmbedded = this.classList.contains("embedded");
    this.params = new URLSearchParams(this.isEmbedded ? "embed=1" : location.search);
    if (this.dataset.from) this.params.set("from", this.dataset.from);
    this.#connection = new Connection(this.dataset.url, this.#query, {
      onUpdate: (update) => (this.#updating = this.#updating.then(() => this.#update(update)).catch(reportError)),
      onError: (error) => this.#showConnectionError(error),
    });
    for (const change of ["online", "offline"]) this.on(change, () => this.#connection.reconnect(), window);
    this.on("click", (event) => this.#onClick(event));
    this.on("change", ({ target }) => target.matches("[data-go]") && this.navigate({ [target.name]: target.value }));
    this.on("session:command-accepted", ({ detail }) => detail.source.closest(RATING_FORMS) && this.#markOwnRatings());
    this.on("htmx:config:request", ({ target, detail }) => {
      const selectedText = `${getSelection()}`.trim().replace(/\s+/g, " ");
      if (selectedText && target.matches("[data-searches]")) detail.ctx.request.body.set("q", selectedText.slice(0, MAX_SEARCH_LENGTH));
    });
    for (const setUp of [setUpComposer, setUpFocus, setUpAutoscroll]) setUp(this);
    if (this.isEmbedded) return;
    for (const setUp of [setUpLayout, setUpPlayback, setUpPopups, setUpShortcuts]) setUp(this);
    this.#writeUrl();
    this.on("popstate", () => this.#readUrl(), window);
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
  on(type, listener, target = this, options = {}) {
    target.addEventListener(type, listener, { ...options, signal: this.#lifetime.signal });
  }

  // Changes some of the view's parameters. An empty value removes its parameter. Back undoes each change that the user makes,
  // and a whole `series` of them, such as the steps of a replay, at once. `source` is the control that was used.
  navigate(changes, { source, series, isAutomatic } = {}) {
    const before = `${this.params}`;
    changes = { ...this.#windowFor(changes), ...changes };
    for (const [name, value] of Object.entries(changes)) {
      if (value) this.params.set(name, value);
      else this.params.delete(name);
    }
    this.isCurrent = false;
    this.dispatchEvent(new CustomEvent("session:navigate", { detail: { changes, source } }));
    this.#connection.setQuery(this.#query);
    if (this.isEmbedded || `${this.params}` === before) return;
    clearTimeout(this.#urlTimer);
    if (isAutomatic || (series && series === this.#series)) {
      this.#urlTimer = setTimeout(() => this.#writeUrl(), URL_DELAY);
    } else {
      this.#writeUrl(before);
      history.pushState(null, "", this.#url(this.params));
      this.#series = series;
    }
  }

  // The query for the server. Readers share one rendering until they have rated an answer.
  get #query() {
    return `${new URLSearchParams([...this.params, ...("hasRated" in this.dataset ? [["rater", this.dataset.user]] : [])])}`;
  }

  #markOwnRatings() {
    this.dataset.hasRated = "";
    this.#connection.setQuery(this.#query);
  }

  // Moves the timeline's window of events if a new selection lies outside it.
  #windowFor({ select, at }) {
    const { first, last, stride } = this.querySelector(".event-rows").dataset;
    const seq = Number(select);
    if (!seq || at !== undefined || (seq >= first && seq <= last)) return {};
    return { from: `${Math.max(1, seq - stride)}` };
  }

  #url(query) {
    return `${location.pathname}${`${query}` && "?"}${query}`;
  }

  // The entry has no state, so that htmx leaves Back and Forward to this element.
  #writeUrl(query = this.params) {
    history.replaceState(null, "", this.#url(query));
  }

  #readUrl() {
    clearTimeout(this.#urlTimer);
    this.#series = undefined;
    const wanted = new URLSearchParams(location.search);
    if (`${wanted}` === `${this.params}`) return; // Only the fragment has changed.
    for (const dialog of this.querySelectorAll("dialog[open]")) dialog.close();
    const cleared = Object.fromEntries(["from", ...this.params.keys()].map((name) => [name, ""]));
    this.navigate({ ...cleared, ...Object.fromEntries(wanted) }, { isAutomatic: true });
  }

  // A link with data-go changes the parameters in place of loading a page. A click on a row counts as one on its link.
  #onClick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    const control = event.target.closest("a, button, summary, .rating");
    if (control?.dataset.opensCall) return this.#toggleCall(control);
    const row = getSelection().isCollapsed && !this.isEmbedded && event.target.closest(".event-row");
    const link = control ?? (row && row.querySelector(".inspect"));
    if (!link || !link.matches("a[data-go]")) return;
    event.preventDefault();
    const changes = Object.fromEntries(new URL(link.href).searchParams);
    // There is no inspector beside an embedded conversation.
    if (this.isEmbedded && changes.select) return location.assign(`${this.dataset.url}?select=${changes.select}`);
    link.closest("dialog")?.close();
    this.navigate(changes, { source: link });
  }

  #toggleCall(button) {
    const seq = button.dataset.opensCall;
    const open = new Set(this.params.get("open")?.split("-"));
    if (!open.delete(seq)) open.add(seq);
    const selection = open.has(seq) && !this.isEmbedded ? { select: seq, tab: "" } : {};
    this.navigate({ open: [...open].slice(-MAX_OPEN_CALLS).join("-"), ...selection }, { source: button });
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
    this.isCurrent = isCurrent;
    this.dispatchEvent(new CustomEvent("session:updated", { detail: { isCurrent } }));
  }

  #showConnectionError(error) {
    this.dataset.connection = error ?? "live";
    for (const notice of this.querySelectorAll("[data-connection-error]")) notice.hidden = notice.dataset.connectionError !== error;
  }
}

customElements.define("session-view", SessionView);
