// Keeps a page's panes equal to the server's picture of one viewpoint (web/sessions/stages.py).
// Each viewpoint and each new socket begins with the whole picture, so nothing can be missed or doubled.

const SILENCE = 10_000; // The server speaks every three seconds.
const FIRST_RETRY = 250;
const LONGEST_RETRY = 3_000;
const DELETED = 4404;
const CANNOT_DRAW = [409, 500]; // a log that this release cannot read, and a fault

export class Connection {
  #socket;
  #timer;
  #retry = FIRST_RETRY;
  #panes = new Map();
  #asked = null; // the query whose picture is on its way
  #isClosed = false;

  constructor(url, query, { onPicture, onTrouble }) {
    Object.assign(this, { url, query, onPicture, onTrouble });
    this.#open();
  }

  // One question at a time: while the playhead is dragged, only its latest place is drawn next.
  look(query) {
    this.query = query;
    if (this.#socket?.readyState !== WebSocket.OPEN) this.#poll();
    else if (this.#asked === null) this.#ask();
  }

  reconnect() {
    this.#drop();
    if (!this.#isClosed) this.#open();
  }

  close() {
    this.#isClosed = true;
    this.#drop();
  }

  #open() {
    const address = new URL(`${this.url}live/`, location.href);
    address.protocol = address.protocol.replace("http", "ws");
    this.#socket = Object.assign(new WebSocket(address), {
      onopen: () => this.#ask(),
      onmessage: ({ data }) => this.#receive(JSON.parse(data)),
      onclose: ({ code }) => (code === DELETED ? this.#gone() : this.#lost()),
    });
    this.#expectWord();
  }

  #drop() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
  }

  #expectWord() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lost(), SILENCE);
  }

  #ask() {
    this.#asked = this.query;
    this.#socket.send(this.query);
  }

  #receive(picture) {
    this.#expectWord();
    this.#retry = FIRST_RETRY;
    this.onTrouble(null);
    if (picture.whole) {
      const isStale = this.#asked !== this.query;
      this.#asked = null;
      if (isStale) this.#ask();
    }
    this.#show(picture, this.#asked === null);
  }

  #show({ at, head, whole, panes }, isCurrent) {
    const before = this.#panes;
    if (whole) this.#panes = new Map();
    const changed = {};
    for (const [name, patch] of Object.entries(panes)) {
      const old = before.get(name) ?? "";
      const lines = old.split("\n");
      const pieces = patch.flatMap((step) => (Array.isArray(step) ? lines.slice(step[0], step[0] + step[1]) : step));
      const html = pieces.join("\n");
      this.#panes.set(name, html);
      if (html !== old || name.startsWith("stream-")) changed[name] = html;
    }
    this.onPicture({ at, head, changed, isCurrent });
  }

  #lost() {
    this.#drop();
    this.#poll();
    this.#timer = setTimeout(() => this.#open(), this.#retry);
    this.#retry = Math.min(this.#retry * 2, LONGEST_RETRY);
  }

  #gone() {
    this.close();
    this.onTrouble("deleted");
  }

  async #poll() {
    const { query } = this;
    const response = await fetch(`${this.url}picture/?${query}`).catch(() => null);
    const picture = response?.ok && (await response.json().catch(() => null));
    if (this.#isClosed || query !== this.query || this.#socket?.readyState === WebSocket.OPEN) return;
    if (response?.status === 404) return this.#gone();
    if (this.#retry > FIRST_RETRY) this.onTrouble(picture ? "polling" : CANNOT_DRAW.includes(response?.status) ? "broken" : "offline");
    if (picture) this.#show(picture, true);
  }
}
