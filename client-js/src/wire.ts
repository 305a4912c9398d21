/** One exchange over HTTP. Whatever goes wrong with it, also while its body is read, becomes an `ExuluError`. */
import { type ExuluError, Refused, UnexpectedReply, Unreachable } from "./errors.js";
import { parse } from "./json.js";

export interface Exchange extends RequestInit {
  fetch: typeof fetch;
  /** The seconds of silence after which the connection counts as broken. */
  timeout: number;
}

export async function exchange(url: string, { fetch, timeout, signal, ...init }: Exchange): Promise<Response> {
  const silence = new AbortController();

  async function guarded<T>(work: Promise<T>, seconds = timeout): Promise<T> {
    const timer = setTimeout(() => silence.abort(), Math.min(seconds * 1000, 2 ** 31 - 1));
    try {
      return await work;
    } catch (cause) {
      signal?.throwIfAborted();
      throw unreachable(new URL(url).origin, cause);
    } finally {
      clearTimeout(timer);
    }
  }

  const signals = signal ? [signal, silence.signal] : [silence.signal];
  const sending = fetch(url, { ...init, credentials: "omit", redirect: "manual", signal: AbortSignal.any(signals) });
  // `fetch` doesn't tell how an upload is getting on, so a long one can't be told from silence.
  const reply = await guarded(sending, init.body instanceof FormData ? Infinity : timeout);
  if (!reply.ok) throw await guarded(errorFor(reply));
  if (!reply.body || reply.status === 204) return reply;

  const reader = reply.body.getReader();
  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      const { done, value } = await guarded(reader.read());
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, { status: reply.status, headers: reply.headers });
}

/** A browser doesn't tell a platform that is down from one that doesn't allow the page's origin. */
function unreachable(origin: string, cause: unknown): Unreachable {
  const page = globalThis.location?.origin;
  const hint = page && page !== origin ? `, or doesn't have ${page} among its browser origins` : "";
  return new Unreachable(`The platform at ${origin} can't be reached${hint}.`, { cause });
}

/** Browsers replace the error of a body that breaks off with one of their own. */
export async function whole<T>(body: Promise<T>): Promise<T> {
  try {
    return await body;
  } catch (cause) {
    throw new Unreachable("The platform's reply broke off.", { cause });
  }
}

export async function readJson<T>(reply: Response): Promise<T> {
  const text = await whole(reply.text());
  try {
    return parse(text);
  } catch {
    throw unexpected(reply); // The parser's error would quote the body, which may hold a token.
  }
}

export async function requireStream(reply: Response): Promise<Response> {
  if (reply.status === 204 || reply.headers.get("Content-Type")?.startsWith("text/event-stream")) return reply;
  await reply.body?.cancel();
  throw unexpected(reply);
}

export function unexpected(reply: Response): UnexpectedReply {
  const hint = reply.status >= 500 ? "A proxy may have lost the platform." : "Is this the platform's URL?";
  const error = new UnexpectedReply(`The server answered ${reply.status}, and not as the platform does. ${hint}`);
  error.status = reply.status;
  return error;
}

async function errorFor(reply: Response): Promise<ExuluError> {
  const said = await reply.json().catch(() => null);
  let error = unexpected(reply);
  if (typeof said?.code === "string" && typeof said.detail === "string") {
    error = new Refused({ ...said, status: reply.status });
  } else if (typeof said?.error === "string" && reply.url.endsWith("/o/token/")) {
    const detail = "No token was issued. Check the application's id, secret and scopes.";
    error = new Refused({ status: reply.status, code: said.error, detail });
  }
  const retryAfter = reply.headers.get("Retry-After") ?? "";
  if (/^\d+$/.test(retryAfter)) error.retryAfter = Number(retryAfter);
  return error;
}
