/** JavaScript rounds integers beyond 2^53, and ids are often that long. They travel as strings of their digits. */
import { Refused } from "./errors.js";

function mayBeRounded(value: unknown): boolean {
  return typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
}

/** Before Node 21, the string can only say that the number was rounded. */
export function parse<T>(text: string): T {
  return JSON.parse(text, (_, value, context?: { source: string }) => {
    if (mayBeRounded(value)) return context?.source ?? `about ${value}`;
    return value;
  });
}

export function stringify(body: unknown): string {
  return JSON.stringify(body, (_, value) => {
    if (typeof value === "bigint") return String(value);
    if (mayBeRounded(value)) throw invalid("Send a number with over 15 digits as a string.");
    // JSON would turn it into null, which a tool may take for "no limit".
    if (typeof value === "number" && !Number.isFinite(value)) throw invalid(`${value} can't be sent as a number.`);
    return value;
  });
}

function invalid(detail: string): Refused {
  return new Refused({ status: 422, code: "invalid_inputs", detail });
}
