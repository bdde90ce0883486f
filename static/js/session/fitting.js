// In a narrow window the conversation takes what is left of the first screen, so that the composer is in sight.
// CSS cannot add up the heights above it.

export function fitting(view) {
  const panes = view.querySelector(".panes");
  const observer = new ResizeObserver(() => panes.style.setProperty("--above", `${panes.offsetTop}px`));
  for (const part of view.querySelectorAll(".page-head, .notices")) observer.observe(part);
}
