// Sends a folder's YAML files with their paths. The rest, such as a .env with keys, never leaves the machine.

class FolderInput extends HTMLElement {
  connectedCallback() {
    const input = this.querySelector("input");
    const yamlFiles = () => [...input.files].filter((file) => /\.ya?ml$/i.test(file.name));

    input.addEventListener("change", () => {
      const hasNone = input.files.length && !yamlFiles().length;
      input.setCustomValidity(hasNone ? "This folder has no YAML file. Agents written in Python cannot be imported." : "");
    });

    input.form.addEventListener("formdata", ({ formData }) => {
      formData.delete(input.name);
      for (const file of yamlFiles()) {
        formData.append(input.name, file);
        formData.append(`${input.name}-path`, file.webkitRelativePath);
      }
    });
  }
}

customElements.define("folder-input", FolderInput);
