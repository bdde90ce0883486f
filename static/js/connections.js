// Withdraws a connection's Test report once a setting differs from what was tested, even while the test runs.

const form = document.getElementById("connection");
const settings = () => `${new URLSearchParams([...new FormData(form)].filter(([name]) => name !== "name"))}`;
let tested;

function showReport() {
  const report = form.querySelector(".report");
  report.hidden = settings() !== tested;
  form.querySelector("#outdated").hidden = !(report.hidden && report.firstElementChild);
}

form.addEventListener("htmx:before:request", ({ target }) => {
  if (target.id !== "test") return;
  tested = settings();
  showReport();
});
form.addEventListener("input", showReport);
document.addEventListener("htmx:after:swap", showReport);
