// <running-clock since="TIME">: a clock that keeps ticking between events, so that a slow model does not look like a dead page.
// With after="SECONDS" it shows nothing until then, and its content is its label.
// The time is in a shadow root, so that updates from the server do not overwrite it.

const twoDigits = (number) => `${number}`.padStart(2, "0");

function clock(seconds) {
  if (seconds < 60) return `${seconds} s`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${hours ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(seconds % 60)}`;
}

class RunningClock extends HTMLElement {
  #root = this.attachShadow({ mode: "open" });
  #timer;

  connectedCallback() {
    this.#render();
    this.#timer = setInterval(() => this.#render(), 1000);
  }

  disconnectedCallback() {
    clearInterval(this.#timer);
  }

  #render() {
    const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(this.getAttribute("since"))) / 1000));
    const after = Number(this.getAttribute("after"));
    if (!after) this.#root.replaceChildren(clock(seconds));
    else this.#root.replaceChildren(...(seconds < after ? [] : [document.createElement("slot"), clock(seconds)]));
  }
}

customElements.define("running-clock", RunningClock);
