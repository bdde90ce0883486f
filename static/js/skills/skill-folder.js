// Sends the skills in a folder as one upload: a line of JSON with each path and size, and then the files.
// What lies outside them, and clutter such as a .env with keys, never leaves the machine.

const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);

class SkillFolder extends HTMLElement {
  connectedCallback() {
    const input = this.querySelector("input");

    input.addEventListener("change", () => input.setCustomValidity(input.files.length ? this.#fault(input) : ""));

    input.form.addEventListener("formdata", ({ formData }) => {
      formData.delete(input.name);
      if (!input.files.length) return;
      const { files, unsent } = this.#sort(input);
      const listing = JSON.stringify({ files: files.map((file) => [file.webkitRelativePath, file.size]), unsent });
      formData.append(input.name, new Blob([listing, "\n", ...files]), "folder");
    });
  }

  #fault(input) {
    const { files } = this.#sort(input);
    const limit = Number(this.dataset.limit);
    if (!files.length) return "There is no SKILL.md in this folder.";
    const size = files.reduce((sum, file) => sum + file.size, 0);
    return size > limit ? `Its skills are larger than ${limit / 1e6} MB, the most for an upload.` : "";
  }

  // The files to send, and for the others the outermost folder that holds no skill.
  #sort(input) {
    const clutter = this.dataset.clutter.split(" ");
    const isClutter = (path) => path.split("/").some((part) => clutter.includes(part));
    const paths = [...input.files].map((file) => file.webkitRelativePath);
    const roots = paths.filter((path) => /\/skill\.md$/i.test(path) && !isClutter(path)).map(folderOf);
    const isInSkill = (path) => !isClutter(path) && roots.some((root) => path.startsWith(root));
    const leadsToSkill = (path) => roots.some((root) => root.startsWith(`${path}/`));
    const unsent = paths.filter((path) => !isInSkill(path)).map((path) => {
      const ancestors = path.split("/").map((_, depth, parts) => parts.slice(0, depth + 1).join("/"));
      return ancestors.find((each) => !leadsToSkill(each) && !isInSkill(each));
    });
    return { files: [...input.files].filter((file) => isInSkill(file.webkitRelativePath)), unsent: [...new Set(unsent)] };
  }
}

customElements.define("skill-folder", SkillFolder);
