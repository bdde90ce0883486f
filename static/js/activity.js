// Keeps the inbox's count in the navigation up to date, and tells the page when any session changes.
// The server sends a message as soon as a socket opens, so the page catches up after a reconnection.

import { leaveIfSignedOut } from "./app.js";

const FIRST_RETRY_DELAY = 500;
const MAX_RETRY_DELAY = 5_000;

const badge = document.getElementById("inbox-count");
let retryDelay = FIRST_RETRY_DELAY;
let hasMissedChanges = false;

function announce() {
  hasMissedChanges = document.hidden; // A hidden tab refreshes only once, when it becomes visible.
  if (!hasMissedChanges) document.dispatchEvent(new Event("sessions:changed"));
}

function connect() {
  const address = new URL("/activity/", location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  socket.onmessage = ({ data }) => {
    const { waiting } = JSON.parse(data);
    badge.textContent = waiting > 99 ? "99+" : waiting;
    badge.hidden = !waiting;
    retryDelay = FIRST_RETRY_DELAY;
    document.body.classList.remove("is-offline");
    announce();
  };
  socket.onclose = () => {
    leaveIfSignedOut();
    document.body.classList.toggle("is-offline", retryDelay > FIRST_RETRY_DELAY);
    setTimeout(connect, retryDelay);
    retryDelay = Math.min(retryDelay * 2, MAX_RETRY_DELAY);
  };
}

document.addEventListener("visibilitychange", () => hasMissedChanges && announce());
connect();
