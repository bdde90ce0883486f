// <running-clock since="TIME">: a clock that goes on between events, so that a slow model does not look like a dead page.
// With after="SECONDS" it shows nothing until then, and its content is its label.
// It draws in a shadow root, where the server's pictures leave it alone.

const two = (number) => `${number}`.padStart(2, "0");

function clock(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

class RunningClock extends HTMLElement {
  #face = this.attachShadow({ mode: "open" });
  #timer;

  connectedCallback() {
    this.#draw();
    this.#timer = setInterval(() => this.#draw(), 1000);
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
  }

  #draw() {
    const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(this.getAttribute("since"))) / 1000));
    const after = Number(this.getAttribute("after"));
    if (!after) this.#face.replaceChildren(clock(seconds));
    else this.#face.replaceChildren(...(seconds < after ? [] : [document.createElement("slot"), clock(seconds)]));
  }
}

customElements.define("running-clock", RunningClock);
