/** Makes ids, and puts them into addresses and headers so that they can't name anything else. */
import { Refused } from "./errors.js";

/** A random id for a conversation, a message or a request. `crypto.randomUUID` is missing on plain http pages. */
export function newId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Something with an id, or the id itself. */
export type Ref = string | { id: string };

export function path(...parts: Ref[]): string {
  return parts.map((part) => `/${segment(typeof part === "string" ? part : part.id)}`).join("");
}

/** For the ids of users and conversations, which may hold slashes. `ends` are the routes that follow such an id. */
export function pathWithSlashes(id: string, ...ends: string[]): string {
  if (ends.some((end) => id.endsWith(`/${end}`))) throw unknown(id);
  return path(...id.split("/"));
}

/** A header holds bytes, and the platform reads these as UTF-8. */
export function userHeader(user: string): string {
  // Spaces around a header are lost on the way, so " bob" would act as "bob".
  if (typeof user !== "string" || !/^[^\p{Cc}\p{Cs}]{1,255}$/u.test(user) || user !== user.trim()) {
    throw new TypeError("A user's id is 1 to 255 printable characters with no space at either end.");
  }
  return String.fromCharCode(...new TextEncoder().encode(user));
}

/** Servers decode %2F before they route, so encoding alone wouldn't keep an id in its place. */
function segment(id: string): string {
  if (["", ".", ".."].includes(id) || id.includes("/")) throw unknown(id);
  return encodeURIComponent(id);
}

function unknown(id: string): Refused {
  return new Refused({ status: 404, code: "not_found", detail: `Nothing has the id ${JSON.stringify(id)}.` });
}
