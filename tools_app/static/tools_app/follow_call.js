// Follows one of the signed-in person's calls over the REST API, and decides on it. It draws nothing.
import { parseExactly } from "./long_numbers.js";

const FINAL = new Set(["succeeded", "failed", "denied", "cancelled", "expired"]);

export const isFinal = (call) => FINAL.has(call.status);

const LABELS = { awaiting_approval: "Awaiting approval", awaiting_authorization: "Awaiting consent" };

export const label = (status) => LABELS[status] ?? status[0].toUpperCase() + status.slice(1);

export const howToConnect = ({ key }) => (key ? "Enter your key" : "Connect your account");

export function whatItNeeds({ type, provider, key, can_decide }) {
  if (key) return `It needs your own key for ${provider}, and goes on once you have entered it.`;
  if (type === "authorization") return `It needs your account at ${provider}, and goes on once that is connected.`;
  return can_decide ? "It runs when you approve these inputs." : "It runs when a reviewer other than you approves.";
}

// `url` is the call's, /api/v1/calls/ID. The browser resumes a broken stream by itself, and `onLost` hears when that
// has failed. Gives a function that stops following.
export function follow(url, { onStatus, onProgress, onLost }) {
  const source = new EventSource(`${url}/events`);
  source.addEventListener("progress", (event) => onProgress?.(parseExactly(event.data), Number(event.lastEventId)));
  source.addEventListener("status", (event) => {
    const call = parseExactly(event.data);
    if (isFinal(call)) source.close();
    onStatus?.(call);
  });
  let isOpen = false;
  source.addEventListener("open", () => (isOpen = true));
  source.addEventListener("error", () => {
    if (!isOpen) source.close(); // While the server is down, the browser would try for ever and say nothing.
    isOpen = false;
    if (source.readyState === EventSource.CLOSED) onLost?.();
  });
  return () => source.close();
}

// `decision` is "approve", "deny" or "cancel". Gives the call, or throws an Error that a person can read.
export async function decide(url, decision, csrfToken, body = {}) {
  const reply = await fetch(`${url}/${decision}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "X-CSRFToken": csrfToken },
    body: JSON.stringify({ wait: 0, ...body }),
  }).catch(() => Promise.reject(new Error("The connection was lost, so your answer may not have arrived.")));
  if (reply.ok) return parseExactly(await reply.text());
  const problem = await reply.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${reply.status}.`);
}
