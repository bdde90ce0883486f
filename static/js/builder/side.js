// The column beside the editor: the map, the prompt and the trial.

const enlarge = document.getElementById("enlarge");
let shownAgent;

document.getElementById("trial").addEventListener("click", ({ target, currentTarget }) => {
  if (!target.closest("[data-ends-trial]")) return;
  htmx.swap({ text: "", sourceElement: currentTarget, target: currentTarget, swap: "innerHTML" });
  document.querySelector("#trial-form input").focus(); // The box still holds the message, so it can be sent again.
});

for (const tab of document.querySelectorAll(".overview [role=tab]")) {
  tab.addEventListener("click", () => {
    for (const other of tab.parentElement.children) {
      other.ariaSelected = other === tab;
      document.getElementById(other.getAttribute("aria-controls")).hidden = other !== tab;
    }
  });
}

enlarge.addEventListener("click", () => (enlarge.ariaPressed = enlarge.ariaPressed !== "true"));

/** Scroll a large map to the agent that was just opened. scrollIntoView() would also scroll the page around it. */
function followSelection() {
  const box = document.querySelector("#map .box.on");
  if (!box || box.dataset.agent === shownAgent) return;
  shownAgent = box.dataset.agent;
  const canvas = box.closest(".canvas");
  const [inner, outer] = [box, canvas].map((element) => element.getBoundingClientRect());
  if (inner.top < outer.top || inner.bottom > outer.bottom) canvas.scrollTop += inner.top - outer.top - outer.height / 3;
  if (inner.left < outer.left || inner.right > outer.right) canvas.scrollLeft += inner.left - outer.left - outer.width / 3;
}

document.addEventListener("htmx:finally:swap", followSelection);
followSelection();
