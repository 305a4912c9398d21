/** The token that a client sends: one that it was given, or one that it fetches and renews. */

/** An application's id and secret, for use on a server. */
export interface ClientCredentials {
  clientId: string;
  clientSecret: string;
  /** The default is `tools:read` and `tools:call`. */
  scopes?: string[];
}

/** A function is called for the first request, and again whenever the platform rejects the token that it gave. */
export type TokenSource = string | (() => string | Promise<string>) | ClientCredentials;

export class Token {
  readonly #fetch: () => string | Promise<string>;
  #current?: Promise<string>;

  constructor(fetch: () => string | Promise<string>) {
    this.#fetch = fetch;
  }

  /** Requests that ask at the same time share one fetch. */
  get(): Promise<string> {
    if (!this.#current) {
      const fetching = this.#fetchAndCheck();
      fetching.catch(() => this.reject(fetching));
      this.#current = fetching;
    }
    return this.#current;
  }

  /** Has a token from `get` replaced, unless another request has seen to that already. */
  reject(used: Promise<string>): void {
    if (this.#current === used) this.#current = undefined;
  }

  async #fetchAndCheck(): Promise<string> {
    const token = String((await this.#fetch()) ?? "").trim();
    // The complaint of `fetch` about a bad header would quote the token.
    if (!/^[!-~]+$/.test(token)) throw new TypeError("The token is empty, or has a character that no token has.");
    return token;
  }
}

export function grantForm({ clientId, clientSecret, scopes = ["tools:read", "tools:call"] }: ClientCredentials) {
  return new URLSearchParams({
    grant_type: "client_credentials",
    client_id: clientId,
    client_secret: clientSecret,
    scope: scopes.join(" "),
  });
}
