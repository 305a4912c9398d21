/** A user's stored conversations with one agent. */
import { ExuluError, Unreachable } from "./errors.js";
import { eventsOf } from "./events.js";
import { newId, path, pathWithSlashes } from "./ids.js";
import type { Sending, Session } from "./session.js";
import type { Conversation, ConversationSummary, Query, Schemas, StoredFile } from "./types.js";
import { requireStream } from "./wire.js";

export interface SayOptions extends Sending, Pick<Schemas["Chat"], "project" | "items"> {
  files?: StoredFile[];
  /** Give an id of your own if your program may repeat this after a restart. The same id makes one turn. */
  messageId?: string;
  /** It is told the reply's text so far, whenever that changes. */
  onText?: (text: string) => void;
}

export class Conversations {
  readonly #session: Session;
  readonly #path: string;

  constructor(session: Session, agent: string) {
    this.#session = session;
    this.#path = path("agents", agent, "chat");
  }

  /** The one that has changed last comes first. */
  list(query: Query<"list_conversations"> = {}, sending: Sending = {}): AsyncGenerator<ConversationSummary> {
    return this.#session.pages({ path: this.#path, query, ...sending });
  }

  /** The conversation with its messages, or its `last` few, and with every call as it now stands. */
  async get(id: string, { last, ...sending }: Query<"get_conversation"> & Sending = {}): Promise<Conversation> {
    return this.#session.json({ path: this.#pathOf(id), query: { last }, ...sending });
  }

  /** Sends a message, and gives the reply once it has ended or needs a person. An unknown id begins a conversation. */
  async say(id: string, text: string, options: SayOptions = {}): Promise<Schemas["Message"]> {
    const { files = [], messageId = newId(), onText, project, items, ...sending } = options;
    const message = { id: messageId, role: "user", parts: [...files.map(filePart), { type: "text", text }] };
    const body = { id, messages: [message], project, items };
    let stream = await this.post(body, sending);
    for (let failures = 0; ; failures++) {
      try {
        if (failures) stream = await this.#postAgain(body, messageId, { ...sending, retries: 0 });
        const replyId = await readReply(stream, onText);
        const reply = await this.#find(id, replyId, sending);
        if (!reply) throw new Error("The reply has been removed from the conversation.");
        if (reply.metadata.status !== "queued" && reply.metadata.status !== "running") return reply;
        throw new Unreachable("The platform closed the stream before the reply had ended.");
      } catch (error) {
        if (error instanceof ExuluError) error.mayHaveHappened = true; // The message is stored by now.
        await this.#session.pauseOrThrow(error, failures, sending);
      }
    }
  }

  /** Posts to the chat route. The response is the AI SDK's UI message stream, and the turn goes on without it. */
  async post(body: Schemas["Chat"], sending: Sending = {}): Promise<Response> {
    this.#pathOf(body.id); // Nothing is stored under an id that couldn't be read again.
    const isRepeatable = body.trigger !== "regenerate-message" && Boolean(body.messages.at(-1)?.id);
    return this.#session.send({ method: "POST", path: this.#path, body, isRepeatable, ...sending }, requireStream);
  }

  /** The stream of the reply that is being written, from its start. Its status is 204 if there is none. */
  async resume(id: string, sending: Sending = {}): Promise<Response> {
    return this.#session.send({ path: `${this.#pathOf(id)}/stream`, ...sending }, requireStream);
  }

  /** Stops the model, and keeps what it has said. Calls that have begun go on. */
  async stop(id: string): Promise<ConversationSummary> {
    return this.#session.json({ method: "POST", path: `${this.#pathOf(id)}/stop` });
  }

  /** Its calls go on, and stay on record. */
  async delete(id: string): Promise<void> {
    return this.#session.delete(this.#pathOf(id));
  }

  /** If the message has been deleted meanwhile, posting it would bring it back and begin another turn. */
  async #postAgain(body: Schemas["Chat"], messageId: string, sending: Sending): Promise<Response> {
    const stored = await this.#find(body.id, messageId, sending);
    if (!stored) throw new Error("The message has been removed from the conversation.");
    return this.post(body, sending);
  }

  /** A reply is nearly always among the last messages, and a whole conversation can be megabytes. */
  async #find(id: string, messageId: string, sending: Sending): Promise<Schemas["Message"] | undefined> {
    const among = async (last?: number) => {
      const { messages } = await this.get(id, { last, ...sending });
      return messages.find((message) => message.id === messageId);
    };
    return (await among(4)) ?? among();
  }

  #pathOf(id: string): string {
    return this.#path + pathWithSlashes(id, "stream", "stop");
  }
}

export function filePart(file: StoredFile) {
  return { type: "file" as const, url: file.url, mediaType: file.media_type, filename: file.name };
}

/** Reads a reply's stream to its end, and gives the reply's id. */
async function readReply(stream: Response, onText?: (text: string) => void): Promise<string> {
  let replyId = "";
  let text = "";
  for await (const { data } of eventsOf(stream)) {
    if (data === "[DONE]") return replyId;
    const chunk = JSON.parse(data);
    if (chunk.type === "start") replyId = chunk.messageId;
    if (chunk.type === "text-start" && text) text += "\n\n";
    if (chunk.type === "text-delta") {
      text += chunk.delta;
      onText?.(text);
    }
  }
  throw new Unreachable("The platform closed the stream before the reply had ended.");
}
