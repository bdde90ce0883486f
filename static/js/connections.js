// Folds a connection's Test report away once a setting differs from what was tested, even while the test runs.

const form = document.getElementById("connection");
const settings = () => `${new URLSearchParams([...new FormData(form)].filter(([name]) => name !== "name"))}`;
let tested;

function showReport() {
  const [report, outdated] = [".report", "#outdated"].map((selector) => form.querySelector(selector));
  outdated.hidden = !report.firstElementChild || settings() === tested;
  if (outdated.hidden) outdated.open = false;
  report.hidden = !(outdated.hidden || outdated.open);
}

form.addEventListener("htmx:before:request", ({ target }) => {
  if (target.id !== "test") return;
  tested = settings();
  showReport();
});
form.addEventListener("input", showReport);
form.addEventListener("toggle", showReport, { capture: true });
document.addEventListener("htmx:finally:swap", showReport);
