// Sends the wanted files of a folder as one upload: a line of JSON with each path and size, and then the files.
// The rest, such as a .env with keys, never leaves the machine.

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const endsWithAny = (path, endings) => endings.some((ending) => path.toLowerCase().endsWith(ending.toLowerCase()));

// `files` are [path, File] pairs.
export function folderUpload(files, unsent = []) {
  const listing = JSON.stringify({ files: files.map(([path, file]) => [path, file.size]), unsent });
  return new Blob([listing, "\n", ...files.map(([, file]) => file)]);
}

class FolderInput extends HTMLElement {
  connectedCallback() {
    const input = this.querySelector("input");

    input.addEventListener("change", () => input.setCustomValidity(input.files.length ? this.#validationError(input) : ""));

    input.form.addEventListener("formdata", ({ formData }) => {
      formData.delete(input.name);
      if (!input.files.length) return;
      const { files, unsent } = this.#partition(input);
      formData.append(input.name, folderUpload(files.map((file) => [file.webkitRelativePath, file]), unsent), "folder");
    });
  }

  #list(name) {
    return this.dataset[name].split(" ");
  }

  #validationError(input) {
    const { files } = this.#partition(input);
    const limit = Number(this.dataset.limit);
    if (!files.length) return `There is no ${this.#list("marks").slice(0, 2).join(" or ")} in this folder. ${this.dataset.advice}`.trim();
    const size = files.reduce((sum, file) => sum + file.size, 0);
    return size > limit ? `That is more than ${limit / 1e6} MB, the limit for an import.` : "";
  }

  // Returns the files to send, and the paths that are left out. A folder from which nothing is sent is listed as one path.
  #partition(input) {
    const [clutter, suffixes] = [this.#list("clutter"), this.#list("suffixes")];
    const marks = this.#list("marks").map((name) => `/${name}`);
    const isIgnored = (path) => path.split("/").some((part) => clutter.includes(part));
    const paths = [...input.files].map((file) => file.webkitRelativePath);
    const roots = paths.filter((path) => endsWithAny(path, marks) && !isIgnored(path)).map(folderOf);
    const isInRoot = (path) => !isIgnored(path) && roots.some((root) => path.startsWith(root));
    const leadsToRoot = (path) => roots.some((root) => root.startsWith(`${path}/`));
    // Only the first mark's folder has the subfolder that is sent whole.
    const whole = this.dataset.whole ? paths.filter((path) => path.endsWith(marks[0])).map((path) => `${folderOf(path)}${this.dataset.whole}/`) : [];
    const isWanted = (path) => isInRoot(path) && (endsWithAny(path, suffixes) || whole.some((folder) => path.startsWith(folder)));
    const unsent = paths.filter((path) => !isWanted(path)).map((path) => {
      const ancestors = path.split("/").map((_, depth, parts) => parts.slice(0, depth + 1).join("/"));
      return ancestors.find((each) => !leadsToRoot(each) && !isInRoot(each)) ?? path;
    });
    return { files: [...input.files].filter((file) => isWanted(file.webkitRelativePath)), unsent: [...new Set(unsent)] };
  }
}

customElements.define("folder-input", FolderInput);
