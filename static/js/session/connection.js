// Receives a session's panes from the server (web/sessions/live.py), over a WebSocket or, while that is down, by polling.
// Each new query and each new socket starts with every pane in full, so no change can be missed or applied twice.

const SILENCE_TIMEOUT = 10_000; // The server sends a heartbeat every three seconds.
const FIRST_RETRY_DELAY = 250;
const MAX_RETRY_DELAY = 3_000;
const CLOSE_DELETED = 4404;
const RENDER_ERRORS = [409, 500]; // a log that this release cannot read, and a server error

// A step of a patch is a new line, a run of old lines, or an old line with a new ending.
function linesOf(step, old) {
  if (typeof step === "string") return step;
  return Array.isArray(step) ? old.slice(step[0], step[0] + step[1]) : old[step.line].slice(0, step.keep) + step.add;
}

export class Connection {
  #socket;
  #timer;
  #retryDelay = FIRST_RETRY_DELAY;
  #panes = new Map();
  #pendingQuery = null; // the query that was sent and has not been answered yet
  #isClosed = false;

  constructor(url, query, { onUpdate, onError }) {
    Object.assign(this, { url, query, onUpdate, onError });
    this.#open();
  }

  // Only one query is in flight at a time. While the playhead is dragged, only its latest position is sent next.
  setQuery(query) {
    this.query = query;
    if (this.#socket?.readyState !== WebSocket.OPEN) this.#poll();
    else if (this.#pendingQuery === null) this.#sendQuery();
  }

  reconnect() {
    this.#closeSocket();
    if (!this.#isClosed) this.#open();
  }

  close() {
    this.#isClosed = true;
    this.#closeSocket();
  }

  #open() {
    const address = new URL(`${this.url}live/`, location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = Object.assign(new WebSocket(address), {
      onopen: () => this.#sendQuery(),
      onmessage: ({ data }) => this.#receive(JSON.parse(data)),
      onclose: ({ code }) => (code === CLOSE_DELETED ? this.#onDeleted() : this.#onLost()),
    });
    this.#restartTimeout();
  }

  #closeSocket() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
  }

  #restartTimeout() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#onLost(), SILENCE_TIMEOUT);
  }

  #sendQuery() {
    this.#pendingQuery = this.query;
    this.#socket.send(this.query);
  }

  #receive(update) {
    this.#restartTimeout();
    this.#retryDelay = FIRST_RETRY_DELAY;
    this.onError(null);
    if (update.whole) {
      const isStale = this.#pendingQuery !== this.query;
      this.#pendingQuery = null;
      if (isStale) this.#sendQuery();
    }
    this.#apply(update, this.#pendingQuery === null);
  }

  #apply({ at, head, whole, panes }, isCurrent) {
    const before = this.#panes;
    if (whole) this.#panes = new Map();
    const changed = {};
    for (const [name, patch] of Object.entries(panes)) {
      const old = before.get(name) ?? "";
      const lines = old.split("\n");
      const html = patch.flatMap((step) => linesOf(step, lines)).join("\n");
      this.#panes.set(name, html);
      if (html !== old || name.startsWith("stream-")) changed[name] = html;
    }
    this.onUpdate({ at, head, changed, isCurrent });
  }

  #onLost() {
    this.#closeSocket();
    this.#poll();
    this.#timer = setTimeout(() => this.#open(), this.#retryDelay);
    this.#retryDelay = Math.min(this.#retryDelay * 2, MAX_RETRY_DELAY);
  }

  #onDeleted() {
    this.close();
    this.onError("deleted");
  }

  async #poll() {
    const { query } = this;
    const response = await fetch(`${this.url}picture/?${query}`).catch(() => null);
    const update = response?.ok && (await response.json().catch(() => null));
    if (this.#isClosed || query !== this.query || this.#socket?.readyState === WebSocket.OPEN) return;
    if (response?.status === 404) return this.#onDeleted();
    const error = update ? "polling" : RENDER_ERRORS.includes(response?.status) ? "broken" : "offline";
    if (this.#retryDelay > FIRST_RETRY_DELAY) this.onError(error);
    if (update) this.#apply(update, true);
  }
}
