// <attach-files>: the files that go with its form. They are chosen, pasted or dropped, and stay until the server accepts them.
// One that is "in-field" is among several in an ordinary form, and may start with files that the server has.

const THUMBNAIL_SIZE = 56; // pixels, twice the size at which it is shown
const FAILED = "The files were not sent. They are still here, but if one has changed since, attach it again.";

/** As the server writes sizes: "12 bytes", "3.4 kB" or "20 MB". */
function sizeText(size) {
  if (size < 1000) return size === 1 ? "1 byte" : `${size} bytes`;
  const [unit, name] = size < 999_500 ? [1e3, "kB"] : [1e6, "MB"];
  return `${Number((size / unit).toPrecision(3))} ${name}`;
}

// The content security policy allows no blob: address, so the picture is drawn.
async function showThumbnail(file, icon) {
  const picture = await createImageBitmap(file).catch(() => null);
  if (!picture) return;
  const canvas = Object.assign(document.createElement("canvas"), { width: THUMBNAIL_SIZE, height: THUMBNAIL_SIZE });
  const side = Math.min(picture.width, picture.height);
  canvas.getContext("2d").drawImage(picture, (picture.width - side) / 2, (picture.height - side) / 2, side, side, 0, 0, THUMBNAIL_SIZE, THUMBNAIL_SIZE);
  picture.close();
  icon.replaceWith(canvas);
}

// Like fetch(), which cannot report the progress of an upload.
function upload(url, { method, headers, signal }, body, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    request.onerror = () => reject(new TypeError("The upload failed."));
    request.onabort = () => reject(new DOMException("The upload was cancelled.", "AbortError"));
    request.onload = () => {
      const lines = request.getAllResponseHeaders().trim().split("\r\n");
      resolve(new Response(request.response || null, { status: request.status, headers: lines.map((line) => line.split(/: (.*)/, 2)) }));
    };
    signal.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

class AttachFiles extends HTMLElement {
  #files = new Map(); // by chip
  #isSetUp = false;

  connectedCallback() {
    if (this.#isSetUp) return;
    this.#isSetUp = true;
    const input = this.querySelector("[type=file]");
    this.button = this.querySelector(".attach");
    this.button.addEventListener("click", () => input.click());
    input.addEventListener("change", () => {
      this.add(input.files);
      input.value = "";
    });
    this.querySelector(".chips").addEventListener("click", ({ target }) => {
      const chip = target.closest("button")?.parentElement;
      if (!chip) return;
      ((chip.nextElementSibling ?? chip.previousElementSibling)?.querySelector("button") ?? this.button).focus();
      this.#remove(chip);
      this.#report(`Removed ${chip.querySelector(".name").textContent}.`);
    });
  }

  get files() {
    return [...this.#files.values()];
  }

  /** Adds each file that keeps within the limits. The others are named, after the `refusals` that the caller has. */
  add(files, refusals = []) {
    const added = [];
    for (const file of files) {
      if (this.files.some((other) => ["name", "size", "lastModified"].every((key) => other[key] === file[key]))) continue;
      const refusal = this.#refusal(file);
      if (refusal) refusals.push(`“${file.name}” was not attached: ${refusal}.`);
      else added.push(this.#addChip(file));
    }
    this.#report(added.length ? `Attached ${added.join(", ")}.` : "", refusals.slice(0, 3).join(" ") + (refusals.length > 3 ? ` Nor were ${refusals.length - 3} more.` : ""));
  }

  appendTo(formData) {
    for (const file of this.files) formData.append(this.dataset.name, file);
  }

  /** Has an htmx request carry the files. They leave the control only if the server answers 204. */
  sendWith(ctx) {
    const [sent, body, status] = [[...this.#files.keys()], new FormData(), this.querySelector(".uploading")];
    if (!sent.length) return;
    for (const [name, value] of ctx.request.body) body.append(name, value);
    this.appendTo(body);
    const showProgress = (share) => {
      status.querySelector("progress").value = share;
      status.querySelector("span").textContent = share < 1 ? `Uploading, ${Math.floor(100 * share)}%` : "Reading the files…";
      status.querySelector("button").hidden = share === 1; // It is too late by then.
    };
    clearTimeout(ctx.requestTimeout); // A large file on a slow line takes longer than htmx would wait.
    status.querySelector("button").onclick = () => {
      ctx.request.abort();
      this.button.focus();
    };
    ctx.fetch = async (url, request) => {
      showProgress(0);
      this.#report("Uploading the files.");
      this.#setSending(sent, true);
      try {
        const response = await upload(url, request, body, showProgress);
        if (response.status === 204) for (const chip of sent) this.#remove(chip);
        this.#report(response.status === 204 ? "The files were sent." : "");
        return response;
      } catch (error) {
        this.#report(error.message, error instanceof TypeError ? FAILED : "");
        throw error;
      } finally {
        this.#setSending(sent, false);
      }
    };
  }

  #refusal(file) {
    const { maxFiles, maxSize, maxTotal } = this.dataset;
    const total = (chips) => [...chips].reduce((sum, chip) => sum + Number(chip.dataset.size), file.size);
    const [own, unsent] = [this.querySelectorAll(".file-chip"), this.closest("form").querySelectorAll(".file-chip:not([data-is-stored])")];
    if (file.size > maxSize) return `it is larger than the limit of ${sizeText(maxSize)} for a file`;
    if (own.length >= maxFiles) return `a message can have ${maxFiles} files`;
    if (total(own) > maxTotal) return `a message can have ${sizeText(maxTotal)} of files`;
    if (unsent.length >= maxFiles || total(unsent) > maxTotal) return `${maxFiles} files or ${sizeText(maxTotal)} can be sent at a time, so save first`;
  }

  #addChip(file) {
    const chip = this.querySelector("template").content.firstElementChild.cloneNode(true);
    chip.dataset.size = file.size;
    Object.assign(chip.querySelector(".name"), { textContent: file.name, title: file.name });
    chip.querySelector(".size").textContent = sizeText(file.size);
    chip.querySelector("button").setAttribute("aria-label", `Remove ${file.name}`);
    if (file.type.startsWith("image/")) showThumbnail(file, chip.querySelector(".icon"));
    this.querySelector(".chips").append(chip);
    this.#files.set(chip, file);
    chip.parentElement.scrollTop = chip.parentElement.scrollHeight;
    return file.name;
  }

  #remove(chip) {
    chip.remove();
    this.#files.delete(chip);
  }

  #setSending(chips, isSending) {
    this.querySelector(".uploading").hidden = !isSending;
    for (const chip of chips) chip.querySelector("button").toggleAttribute("disabled", isSending);
  }

  #report(news, error = "") {
    this.querySelector("[aria-live]").textContent = news;
    this.querySelector("[role=alert]").textContent = error;
    this.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

customElements.define("attach-files", AttachFiles);

// The control that takes what is pasted or dropped at `target`: the one whose zone is nearest around it.
function controlFor(target) {
  const usable = [...document.querySelectorAll("attach-files")].filter(({ button }) => button.checkVisibility() && button.matches(":enabled"));
  for (let around = target; around && !around.matches?.("dialog"); around = around.parentElement) {
    const control = usable.find((each) => each.closest(each.dataset.dropZone ?? "form") === around);
    if (control) return control;
  }
}

function markDropTarget(control) {
  for (const each of document.querySelectorAll("attach-files")) each.classList.toggle("is-target", each === control);
}

document.addEventListener("htmx:before:request", ({ target, detail }) => target.matches?.("form") && target.querySelector("attach-files")?.sendWith(detail.ctx));

document.addEventListener("formdata", ({ target, formData }) => {
  for (const control of target.querySelectorAll("attach-files.in-field")) control.appendTo(formData);
});

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Office programs put a picture of the copied text beside the text itself.
  const isText = types.includes("text/plain") && types.includes("text/html");
  const control = files.length && !isText && controlFor(event.target);
  if (!control) return;
  event.preventDefault();
  control.add(files);
});

document.addEventListener("dragover", (event) => {
  const control = event.dataTransfer.types.includes("Files") && controlFor(event.target);
  markDropTarget(control);
  if (control) event.preventDefault();
});

document.addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || markDropTarget(null));

document.addEventListener("drop", (event) => {
  const control = event.dataTransfer.files.length && controlFor(event.target);
  markDropTarget(null);
  if (!control) return;
  event.preventDefault();
  const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
  const folders = items.filter((item) => item.webkitGetAsEntry()?.isDirectory);
  const files = items.filter((item) => !folders.includes(item)).map((item) => item.getAsFile());
  control.add(files, folders.map((item) => `“${item.getAsFile().name}” was not attached: it is a folder.`));
});
