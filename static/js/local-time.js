// <local-time datetime="TIME" format="moment, clock or date">: a time in the reader's zone. The filter `local_time` writes it.
// The text is in a shadow root, so that updates from the server, which writes UTC, do not overwrite it.

const formatter = (options) => new Intl.DateTimeFormat("en-GB", options).format;
const minutes = formatter({ timeStyle: "short" });
const seconds = formatter({ timeStyle: "medium" });
const dayOfYear = formatter({ day: "numeric", month: "short" });
const date = formatter({ dateStyle: "medium" });
const inFull = formatter({ dateStyle: "full", timeStyle: "long" });

function day(time) {
  const today = new Date();
  const yesterday = new Date(today.getFullYear(), today.getMonth(), today.getDate() - 1);
  if (time.toDateString() === today.toDateString()) return "today";
  if (time.toDateString() === yesterday.toDateString()) return "yesterday";
  return time.getFullYear() === today.getFullYear() ? dayOfYear(time) : date(time);
}

const FORMATS = { moment: (time) => `${day(time)} ${minutes(time)}`, clock: seconds, date };

class LocalTime extends HTMLElement {
  static observedAttributes = ["datetime", "format"];
  #text = this.attachShadow({ mode: "open" }).appendChild(document.createElement("time"));

  attributeChangedCallback() {
    const time = new Date(this.getAttribute("datetime"));
    const format = FORMATS[this.getAttribute("format")] ?? FORMATS.moment;
    Object.assign(this.#text, { dateTime: time.toISOString(), textContent: format(time), title: inFull(time) });
  }
}

customElements.define("local-time", LocalTime);

// The server needs the zone too, to know when the reader's days begin. A page that depends on it names the zone
// that it was made for in `data-time-zone`, and is loaded again if the server has only now been told of another.
const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
const cookie = `retinue_zone=${zone}`;
const isStored = () => document.cookie.split("; ").includes(cookie);
if (!isStored()) {
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  if (isStored() && document.querySelector(`[data-time-zone]:not([data-time-zone="${zone}"])`)) location.reload();
}
