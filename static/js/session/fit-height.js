// In a narrow window the conversation fills the rest of the first screen, so that the composer is visible.
// CSS cannot add up the heights of the elements above it, so this sets --above to their total.

export function setUpFitHeight(view) {
  const panes = view.querySelector(".panes");
  const observer = new ResizeObserver(() => panes.style.setProperty("--above", `${panes.offsetTop}px`));
  for (const part of view.querySelectorAll(".page-head, .notices")) observer.observe(part);
}
