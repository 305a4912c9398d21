// Keeps the badges of unfinished calls up to date. A call's own page and the front page are also redrawn.
import { redraw } from "./admin_redraw.js";

const { statesUrl } = document.querySelector("[data-states-url]").dataset;
const EVERY_MS = 2000;
const FRONT_PAGE_EVERY_MS = 10000; // No badge tells it of a new call.
const MOST = 100;

const dashboard = document.getElementById("exulu-dashboard");
const heading = document.querySelector("h1[data-version]");
const drawn = dashboard ?? heading?.closest("#content");
const unfinished = () => [...document.querySelectorAll("[data-call]")].slice(0, MOST);
let isBehind = false;
let drawnAt = performance.now();

async function updateBadges(badges) {
  const query = new URLSearchParams(badges.map((badge) => ["id", badge.dataset.call]));
  const states = await (await fetch(`${statesUrl}?${query}`, { redirect: "error" })).json();
  for (const badge of badges) {
    const [status, label, isFinal, version] = states[badge.dataset.call] ?? [];
    if (!status) continue;
    // A call that runs may have yielded or made a step, and one that waits may now wait for something else.
    if (heading?.contains(badge)) isBehind ||= status === "running" || String(version) !== heading.dataset.version;
    if (status === badge.dataset.status) continue;
    Object.assign(badge, { className: `exulu-badge exulu-${status}`, textContent: label }).dataset.status = status;
    if (isFinal) delete badge.dataset.call;
    isBehind = true;
  }
}

async function catchUp() {
  if (unfinished().length) await updateBadges(unfinished());
  if (dashboard && performance.now() - drawnAt > FRONT_PAGE_EVERY_MS) isBehind = true;
  if (!(drawn && isBehind)) return;
  drawnAt = performance.now();
  await redraw(drawn);
  isBehind = false;
}

while (dashboard || unfinished().length || (drawn && isBehind)) {
  await new Promise((wake) => setTimeout(wake, EVERY_MS));
  if (!document.hidden) await catchUp().catch(() => {}); // The network or the login may come back.
}
