// Takes a dropped or chosen folder of documents, checks it against the limits, and sends its form with a progress bar.

import { folderUpload } from "./folder-input.js";

const MAX_NAMED = 8;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const size = (bytes) => (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

class DocumentsInput extends HTMLElement {
  #files = []; // [path, File] pairs
  #isSending = false;

  connectedCallback() {
    this.form = this.closest("form");
    this.addEventListener("change", ({ target }) => {
      this.#take([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
      target.value = ""; // Choosing the same folder again must count as a change.
    });
    // A folder may be dropped anywhere on the page. Otherwise the browser would leave the page to show it.
    document.addEventListener("dragover", (event) => this.#onDrag(event));
    document.addEventListener("dragleave", () => this.classList.remove("is-over"));
    document.addEventListener("drop", (event) => this.#onDrop(event));
    this.form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.#files.length) this.#fail("Drop a folder or choose one.");
      else if (!this.#isSending) this.#send();
    });
  }

  #onDrag(event) {
    const hasFiles = event.dataTransfer.types.includes("Files");
    if (hasFiles) event.preventDefault();
    this.classList.toggle("is-over", hasFiles && event.type === "dragover");
    return hasFiles;
  }

  async #onDrop(event) {
    if (!this.#onDrag(event)) return;
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    this.#say("Reading the folder…", "");
    try {
      const found = [];
      for (const entry of entries) await this.#walk(entry, found);
      this.#take(found);
    } catch (error) {
      this.#take([], `The browser could not read that: ${error.message}`);
    }
  }

  async #walk(entry, found) {
    const ask = (method, owner) => new Promise((resolve, reject) => owner[method](resolve, reject));
    if (entry.isFile) return found.push([entry.fullPath.slice(1), await ask("file", entry)]);
    const reader = entry.createReader(); // It gives a hundred entries at a time.
    for (let batch; (batch = await ask("readEntries", reader)).length; ) {
      for (const inner of batch) if (!this.#isJunk(inner.name)) await this.#walk(inner, found);
    }
  }

  // Hidden files, Word's lock files, and what the import of a skill leaves out too.
  #isJunk(name) {
    return /^(\.|~\$|desktop\.ini$)/i.test(name) || this.dataset.clutter.split(" ").includes(name);
  }

  #take(found, problem = "") {
    if (this.#isSending) return;
    const folder = found[0]?.[0].match(/^[^/]+\//)?.[0] ?? "";
    const prefix = found.every(([path]) => path.startsWith(folder)) ? folder : "";
    const files = found.map(([path, file]) => [path.slice(prefix.length), file]).filter(([path]) => !path.split("/").some((name) => this.#isJunk(name)));
    const isMedia = ([, file]) => /^(image|audio|video)\//.test(file.type);
    const isTooLong = ([path]) => path.length > Number(this.dataset.maxPathLength);
    const wanted = files.filter((each) => !isMedia(each) && !isTooLong(each));
    const bytes = wanted.reduce((sum, [, file]) => sum + file.size, 0);
    problem ||= this.#limitError(wanted.length, bytes);
    this.#files = problem ? [] : wanted;
    const leftOut = this.#named("pictures, sound or video", files.filter(isMedia)) + this.#named("having too long a path", files.filter(isTooLong));
    this.#say(problem ? "" : `${prefix ? `${prefix.slice(0, -1)}: ` : ""}${count(wanted.length, "file")}, ${size(bytes)}`, leftOut);
    this.#fail(problem);
    const name = this.form.elements.name;
    if (name && !name.value && !problem) name.value = prefix.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g)?.join("-").slice(0, name.maxLength) ?? "";
  }

  #limitError(files, bytes) {
    const [maxFiles, ownFiles, maxBytes] = [this.dataset.maxFiles, this.dataset.ownFiles, this.dataset.maxBytes].map(Number);
    if (!files) return "There is no document in that.";
    if (files + ownFiles > maxFiles) return `That is ${count(files, "file")}. A skill holds ${maxFiles.toLocaleString("en")}, and ${ownFiles} of those are its own. Split the folder.`;
    return bytes > maxBytes ? `That is ${size(bytes)}, and a skill holds ${maxBytes / 1e6} MB. Split the folder.` : "";
  }

  #named(reason, files) {
    const more = files.length > MAX_NAMED ? ` and ${files.length - MAX_NAMED} more` : "";
    return files.length ? `Left out as ${reason}: ${files.slice(0, MAX_NAMED).map(([path]) => path).join(", ")}${more}. ` : "";
  }

  // fetch() cannot report an upload's progress.
  #send() {
    const [request, body] = [new XMLHttpRequest(), new FormData(this.form)];
    const [bar, summary] = [this.querySelector("progress"), this.querySelector("[data-summary]").textContent];
    body.append(this.dataset.name, folderUpload(this.#files), "folder");
    request.upload.onprogress = ({ loaded, total }) => Object.assign(bar, { max: total, value: loaded });
    request.upload.onload = () => {
      bar.removeAttribute("value");
      this.#say("Storing the documents…");
    };
    request.onloadend = () => {
      const [next, problem] = ["HX-Redirect", "Retinue-Problem"].map((name) => request.getResponseHeader(name));
      if (next) return location.assign(next);
      this.#isSending = false;
      bar.hidden = true;
      this.#say(summary);
      if (problem) this.#fail(decodeURIComponent(problem));
      else if (request.status === 422) this.#fail(...new DOMParser().parseFromString(request.responseText, "text/html").body.children);
      else this.#fail("The upload failed. The server may be down, or a file may have changed since you chose it.");
    };
    request.open("POST", location.href);
    request.setRequestHeader("HX-Request", "true");
    request.send(body);
    this.#isSending = true;
    Object.assign(bar, { hidden: false, value: 0 });
    this.#say("Uploading…");
    this.#fail("");
  }

  #say(summary, leftOut) {
    this.querySelector("[data-summary]").textContent = summary;
    if (leftOut !== undefined) this.querySelector("[data-left-out]").textContent = leftOut;
  }

  #fail(...messages) {
    const alert = this.querySelector("[role=alert]");
    alert.replaceChildren(...messages);
    alert.hidden = !messages[0];
    if (messages[0]) alert.scrollIntoView({ block: "nearest" });
  }
}

customElements.define("documents-input", DocumentsInput);
