// JSON.parse rounds integers beyond 2^53, and ids are often that long. Parse a call's inputs or results with this.

// Such a number becomes a string of its digits. A browser that doesn't give us the digits says that it has rounded.
export function keepDigits(_, value, context) {
  if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  return context?.source ?? `about ${value}`;
}

export const parseExactly = (text) => JSON.parse(text, keepDigits);
