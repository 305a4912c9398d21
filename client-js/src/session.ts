/** Sends one request: adds the token, and tries again where that can't do anything twice. */
import { ExuluError, isRefusal, Unreachable } from "./errors.js";
import { userHeader } from "./ids.js";
import { stringify } from "./json.js";
import { grantForm, Token, type TokenSource } from "./tokens.js";
import { exchange, readJson, unexpected } from "./wire.js";

const PASSING = [408, 429, 500, 502, 503, 504];
const MAX_RETRY_AFTER = 60;

export interface Options {
  /** Such as `https://tools.example.com`. */
  url: string;
  token: TokenSource;
  /** How many more times a request is tried. The default is 6, which takes about 20 seconds. */
  retries?: number;
  /** The seconds of silence that a request bears, on top of any `wait`. The default is 30. */
  timeout?: number;
  fetch?: typeof fetch;
}

export interface Sending {
  signal?: AbortSignal;
  /** In place of the client's. */
  retries?: number;
}

export interface Request extends Sending {
  method?: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Record<string, unknown>;
  body?: object;
  headers?: Record<string, string>;
  /** How many seconds the server may hold the reply back on purpose. */
  wait?: number;
  /** Set it to false if arriving twice has another effect than arriving once. */
  isRepeatable?: boolean;
}

export class Session {
  readonly url: string;
  readonly user?: string;
  readonly #options: Options;
  readonly #token: Token;
  readonly #headers: Record<string, string> = {};

  constructor(options: Options, delegation?: { user: string; token: Token }) {
    if (!/^https?:\/\/[^\s/?#@]+(\/[^\s?#]*)?$/i.test(options.url) || !URL.canParse(options.url)) {
      throw new TypeError("The platform's URL must be like https://tools.example.com, with no password or query.");
    }
    if (!options.token) throw new TypeError("Pass a token, a function that gives one, or client credentials.");
    this.url = options.url.replace(/\/+$/, "").replace(/\/api\/v1$/, "");
    this.#options = options;
    this.#token = delegation?.token ?? new Token(() => this.#fetchToken());
    if (delegation) {
      this.user = delegation.user;
      this.#headers["Exulu-User"] = userHeader(delegation.user);
    }
  }

  forUser(user: string): Session {
    return new Session(this.#options, { user, token: this.#token });
  }

  json<T>(request: Request): Promise<T> {
    return this.send(request, readJson<T>);
  }

  /** Follows a list from page to page. */
  async *pages<T>(request: Request): AsyncGenerator<T> {
    let query = request.query;
    while (true) {
      const page = await this.json<{ results: T[]; next: string | null }>({ ...request, query });
      yield* page.results;
      if (!page.next) return;
      // Behind a proxy its host may be wrong, and must not get the token.
      query = Object.fromEntries(new URL(page.next, this.url).searchParams);
    }
  }

  async delete(path: string): Promise<void> {
    try {
      await this.send({ method: "DELETE", path }, async (reply) => {
        if (reply.status !== 204) throw unexpected(reply);
      });
    } catch (error) {
      const wasDeletedByAnEarlierAttempt = isRefusal(error, "not_found") && error.mayHaveHappened;
      if (!wasDeletedByAnEarlierAttempt) throw error;
    }
  }

  /** `read` is part of each attempt, so a reply that breaks off is asked for again. */
  async send<T>(request: Request, read: (reply: Response) => Promise<T>): Promise<T> {
    let mayHaveHappened = false; // Once one attempt may have, no later refusal can take that back.
    let mayRenew = typeof this.#options.token !== "string";
    let failures = 0;
    while (true) {
      const token = this.#token.get();
      let wasSent = false;
      try {
        const text = await token;
        wasSent = true;
        return await read(await this.#attempt(request, text));
      } catch (error) {
        request.signal?.throwIfAborted();
        if (!(error instanceof ExuluError)) throw error;
        mayHaveHappened ||= wasSent && (request.method ?? "GET") !== "GET" && !wasTurnedAway(error);
        error.mayHaveHappened = mayHaveHappened;
        error.idempotencyKey = request.headers?.["Idempotency-Key"];
        if (mayHaveHappened && request.isRepeatable === false) throw error;
        if (error.status === 401) this.#token.reject(token);
        if (error.status === 401 && mayRenew) mayRenew = false;
        else await this.pauseOrThrow(error, failures++, request);
      }
    }
  }

  /** Waits until the next attempt is due, or throws `error` if there is to be none. */
  async pauseOrThrow(error: unknown, failures: number, { signal, retries }: Sending): Promise<void> {
    signal?.throwIfAborted();
    if (!isPassing(error) || failures >= (retries ?? this.#options.retries ?? 6)) throw error;
    const backoff = (2 ** Math.min(failures, 4) / 2) * (0.75 + Math.random() / 4);
    await sleep(error.retryAfter ?? backoff, signal);
  }

  #attempt({ method, path, query = {}, body, headers, wait = 0, signal }: Request, token: string): Promise<Response> {
    const url = new URL(`${this.url}/api/v1${path}`);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && value !== null) url.searchParams.set(name, String(value));
    }
    const all = new Headers({ ...this.#headers, ...headers, Authorization: `Bearer ${token}` });
    let content: BodyInit | undefined;
    if (body instanceof FormData) {
      content = body;
    } else if (body) {
      content = stringify(body);
      all.set("Content-Type", "application/json");
    }
    return this.#exchange(url.href, { method, headers: all, body: content, signal }, wait);
  }

  #exchange(url: string, init: RequestInit, wait = 0): Promise<Response> {
    const { fetch = globalThis.fetch, timeout = 30 } = this.#options;
    return exchange(url, { ...init, fetch, timeout: timeout + wait });
  }

  async #fetchToken(): Promise<string> {
    const { token } = this.#options;
    if (typeof token === "string") return token;
    if (typeof token === "function") return token();
    const reply = await this.#exchange(`${this.url}/o/token/`, { method: "POST", body: grantForm(token) });
    return (await readJson<{ access_token: string }>(reply)).access_token;
  }
}

function isPassing(error: unknown): error is ExuluError {
  if (!(error instanceof ExuluError) || isRefusal(error, "quota_exceeded")) return false;
  if ((error.retryAfter ?? 0) > MAX_RETRY_AFTER) return false;
  return error instanceof Unreachable || PASSING.includes(error.status ?? 0);
}

/** Only Node tells that a connection was refused. In a browser, any request that fails may have arrived. */
function wasTurnedAway({ status = 0, cause }: ExuluError): boolean {
  const code = (cause as { cause?: { code?: string } } | undefined)?.cause?.code;
  return code === "ECONNREFUSED" || (status >= 300 && status < 500);
}

function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, seconds * 1000);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
