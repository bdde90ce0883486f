// Keeps the inbox's count in the navigation, and tells the page when any session changes.
// A new socket always begins with a notice, so whatever happened in between is caught up.

const FIRST_RETRY = 500;
const LONGEST_RETRY = 5_000;

const badge = document.getElementById("inbox-count");
let retry = FIRST_RETRY;
let hasNews = false;

function announce() {
  hasNews = document.hidden; // A hidden tab redraws once, when it is next seen.
  if (!hasNews) document.dispatchEvent(new Event("sessions:changed"));
}

// A browser does not say why a socket was refused, so this asks a page.
async function leaveIfSignedOut() {
  const answer = await fetch("/account/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (answer?.type === "opaqueredirect") location.assign(`/sign-in/?${new URLSearchParams({ next: location.pathname + location.search })}`);
}

function connect() {
  const address = new URL("/activity/", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  socket.onmessage = ({ data }) => {
    const { waiting } = JSON.parse(data);
    badge.textContent = waiting > 99 ? "99+" : waiting;
    badge.hidden = !waiting;
    retry = FIRST_RETRY;
    document.body.classList.remove("is-offline");
    announce();
  };
  socket.onclose = () => {
    leaveIfSignedOut();
    document.body.classList.toggle("is-offline", retry > FIRST_RETRY);
    setTimeout(connect, retry);
    retry = Math.min(retry * 2, LONGEST_RETRY);
  };
}

document.addEventListener("visibilitychange", () => hasNews && announce());
connect();
