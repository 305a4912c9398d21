/** The platform's routes as methods. */
import { Conversations } from "./conversations.js";
import { Unreachable } from "./errors.js";
import { eventsOf } from "./events.js";
import { newId, path, pathWithSlashes, type Ref, userHeader } from "./ids.js";
import { parse } from "./json.js";
import { type Options, type Sending, Session } from "./session.js";
import type { Agent, Call, Connection, Query, Schemas, StoredFile, Tool } from "./types.js";
import { requireStream, unexpected, whole } from "./wire.js";

const DEFAULT_WAIT = 30; // These three are the server's, in seconds.
const MAX_WAIT = 60;
const MAX_SILENCE = 15;

export interface ExecuteOptions extends Sending, Partial<Omit<Schemas["Execute"], "inputs">> {
  /** Give a key of your own if your program may repeat the call after a restart. */
  idempotencyKey?: string;
}

export class Exulu {
  readonly #session: Session;

  constructor(options: Options | Session) {
    this.#session = options instanceof Session ? options : new Session(options);
  }

  get url(): string {
    return this.#session.url;
  }

  /** The application's own user for whom this client acts, if it came from `forUser`. */
  get user(): string | undefined {
    return this.#session.user;
  }

  /** A client that acts for one of the application's own users. It shares this one's token. */
  forUser(user: string): Exulu {
    return new Exulu(this.#session.forUser(user));
  }

  // Agents and tools

  /** The agents that the caller may use. */
  agents(): AsyncGenerator<Agent> {
    return this.#session.pages({ path: "/agents" });
  }

  /** The agent's tools that the caller may call. */
  async tools(agent: string, query: Omit<Query<"list_tools">, "dialect" | "strict"> = {}): Promise<Tool[]> {
    const list = await this.#session.json<{ results: Tool[] }>({ path: path("agents", agent, "tools"), query });
    return list.results;
  }

  /** The agent's tools that best match a few plain words, best first. */
  search(agent: string, words: string, { limit = 10 } = {}): Promise<Tool[]> {
    return this.tools(agent, { q: words, limit });
  }

  /** The caller's conversations with an agent that has a model. */
  conversations(agent: string): Conversations {
    return new Conversations(this.#session, agent);
  }

  // Calls

  /** Makes a call, and gives it once it has ended or needs a person, or after `wait` seconds (30 by default). */
  async execute(agent: string, tool: string, inputs: unknown = {}, options: ExecuteOptions = {}): Promise<Call> {
    const { idempotencyKey = newId(), signal, retries, ...rest } = options;
    if (!/^[!-~]([ -~]{0,253}[!-~])?$/.test(idempotencyKey)) {
      throw new TypeError("An idempotency key is 1 to 255 ASCII characters with no space at either end.");
    }
    return this.#session.json({
      method: "POST",
      path: path("agents", agent, "tools", tool, "execute"),
      body: { ...rest, inputs },
      headers: { "Idempotency-Key": idempotencyKey },
      wait: heldFor(rest.wait),
      signal,
      retries,
    });
  }

  /** The call as it now stands. */
  async get(call: Ref, sending: Sending = {}): Promise<Call> {
    return this.#session.json({ path: path("calls", call), ...sending });
  }

  /** The caller's own calls and those that they may review, newest first. Pages are fetched as you go. */
  calls(query: Query<"list_calls"> = {}): AsyncGenerator<Call> {
    return this.#session.pages({ path: "/calls", query });
  }

  /** The call at each new status and progress, until it ends. A stream that breaks is resumed where it was. */
  async *follow(ref: Call | string, sending: Sending = {}): AsyncGenerator<Call> {
    let call = typeof ref === "string" ? await this.get(ref, sending) : ref;
    const request = { path: path("calls", call, "events"), wait: MAX_SILENCE, ...sending, retries: 0 };
    let lastEvent = "0";
    let failures = 0;
    while (true) {
      try {
        const reply = await this.#session.send({ ...request, headers: { "Last-Event-ID": lastEvent } }, requireStream);
        for await (const { event, id, data } of eventsOf(reply)) {
          if (event === "status") call = parse(data);
          else if (event === "progress") call = { ...call, action: null, progress: parse(data) };
          else continue;
          lastEvent = id ?? lastEvent;
          failures = 0;
          yield call;
          if (event === "status" && call.finished_at) return;
        }
        throw new Unreachable("The platform closed the stream before the call had ended.");
      } catch (error) {
        await this.#session.pauseOrThrow(error, failures++, sending);
      }
    }
  }

  /** The call once it has ended. With `forPeople: false`, a call that needs a person is given too. */
  async wait(ref: Ref, { forPeople = true, ...sending }: Sending & { forPeople?: boolean } = {}): Promise<Call> {
    let call = await this.get(ref, sending);
    if (call.finished_at || (call.action && !forPeople)) return call;
    for await (call of this.follow(call, sending)) {
      if (!forPeople && call.action) break;
    }
    return call;
  }

  /** The whole result, for a call that is `truncated`. */
  async result(call: Ref): Promise<Schemas["WholeResult"]> {
    return this.#session.json({ path: path("calls", call, "result") });
  }

  /**
   * Approves a call, and waits for it as `execute` does. Never offer this to a model.
   *
   * If somebody has corrected the inputs since `call` was read, this is refused as `call_edited`. With an id in place
   * of the call, pass the `edits` that you saw.
   */
  approve(call: Call | string, decision: Schemas["Decision"] = {}): Promise<Call> {
    const edits = typeof call === "string" ? undefined : call.edits;
    return this.#decide(call, "approve", { ...decision, edits: decision.edits ?? edits });
  }

  /** The model is told the reason. */
  deny(call: Ref, { reason }: { reason?: string } = {}): Promise<Call> {
    return this.#decide(call, "deny", { reason });
  }

  /** Cancels one of the caller's own calls. This undoes nothing that the tool has done. */
  cancel(call: Ref, { reason }: { reason?: string } = {}): Promise<Call> {
    return this.#decide(call, "cancel", { reason });
  }

  async #decide(call: Ref, route: string, body: Schemas["Decision"]): Promise<Call> {
    return this.#session.json({ method: "POST", path: path("calls", call, route), body, wait: heldFor(body.wait) });
  }

  // Files

  /** Stores a file. Its `id` can then be a tool's input. */
  upload(content: Blob, { name, ...sending }: Sending & { name?: string } = {}): Promise<StoredFile> {
    const body = new FormData();
    body.set("file", content, name ?? (content as File).name ?? "file");
    return this.#session.json({ method: "POST", path: "/files", body, isRepeatable: false, ...sending });
  }

  /** The caller's files, newest first. */
  files(): AsyncGenerator<StoredFile> {
    return this.#session.pages({ path: "/files" });
  }

  async download(file: Ref, sending: Sending = {}): Promise<Blob> {
    return this.#session.send({ path: path("files", file), ...sending }, async (reply) => {
      if (!reply.headers.get("Content-Disposition")?.startsWith("attachment")) throw unexpected(reply);
      return whole(reply.blob());
    });
  }

  async deleteFile(file: Ref): Promise<void> {
    return this.#session.delete(path("files", file));
  }

  // A user's accounts at other services

  connections(): AsyncGenerator<Connection> {
    return this.#session.pages({ path: "/connections" });
  }

  /** Stores the user's own key for a service. The calls that wait for it go on. */
  async setKey(provider: string, key: string): Promise<Schemas["Confirmed"]> {
    return this.#session.json({ method: "PUT", path: path("connections", provider), body: { key } });
  }

  /** Completes a delegated user's consent, with the code that their browser brought to your return URL. */
  confirmConnection(code: string): Promise<Schemas["Confirmed"]> {
    return this.#session.json({ method: "POST", path: "/connections/confirm", body: { code }, isRepeatable: false });
  }

  async disconnect(provider: string): Promise<void> {
    return this.#session.delete(path("connections", provider));
  }

  // An application's own users

  /** Says who one of the application's own users is. What is left out is emptied. */
  async describeUser(user: string, details: Schemas["UserDetails"]): Promise<Schemas["User"]> {
    return this.#session.json({ method: "PUT", path: userPath(user), body: details });
  }

  /** A token for that user and agent alone, as for their browser. It lasts an hour, or `expiresIn` seconds. */
  async userToken(user: string, agent: string, options: { expiresIn?: number } = {}): Promise<Schemas["UserToken"]> {
    const body: Schemas["UserTokenRequest"] = { agent, expires_in: options.expiresIn };
    return this.#session.json({ method: "POST", path: `${userPath(user)}/tokens`, body });
  }

  /** Erases what the platform holds about one of the application's own users. */
  async eraseUser(user: string): Promise<Schemas["Erasure"]> {
    return this.#session.json({ method: "DELETE", path: userPath(user) });
  }
}

function heldFor(wait?: number | null): number {
  return Math.min(wait ?? DEFAULT_WAIT, MAX_WAIT);
}

function userPath(user: string): string {
  userHeader(user); // The same ids are valid here.
  return `/users${pathWithSlashes(user, "tokens")}`;
}
