// Closes a <details class="popup"> on Escape, on a click elsewhere, and once one of its items has been chosen.

export function setUpPopups(view) {
  function close(popup) {
    if (popup.contains(document.activeElement)) popup.querySelector("summary").focus();
    popup.open = false;
  }

  view.on("click", ({ target }) => {
    for (const popup of view.querySelectorAll(".popup[open]")) {
      if (!popup.contains(target) || target.closest("a, button")) close(popup);
    }
  }, document);

  view.on("keydown", (event) => {
    const popup = view.querySelector(".popup[open]");
    if (event.key !== "Escape" || !popup) return;
    event.preventDefault();
    close(popup);
  });
}
