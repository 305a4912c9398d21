/** What a user does to a conversation. Each thing is sent in its turn, and shown once the platform has accepted it. */
import type { Exulu } from "../client.js";
import { type Conversations, filePart } from "../conversations.js";
import { newId } from "../ids.js";
import type { Schemas } from "../types.js";
import { type Card, type ChatMessage, textOf } from "./messages.js";
import { Outbox, type Storage, type Unsent } from "./outbox.js";
import { discard, type Stored, Watcher, withStreamed } from "./watcher.js";

export type Context = Pick<Schemas["Chat"], "project" | "items">;

interface Snapshot {
  stored: Stored;
  unsent: Unsent[];
  error?: Error;
}

export class Writer {
  readonly watcher: Watcher;
  context: Context = {};
  readonly #exulu: Exulu;
  readonly #conversations: Conversations;
  readonly #id: string;
  readonly #outbox: Outbox;
  readonly #listeners = new Set<() => void>();
  #snapshot: Snapshot;
  #error?: Error;
  #queue = Promise.resolve();

  constructor(exulu: Exulu, agent: string, id: string, storage?: Storage | null) {
    this.#exulu = exulu;
    this.#conversations = exulu.conversations(agent);
    this.#id = id;
    this.#outbox = new Outbox(`exulu-unsent ${JSON.stringify([exulu.url, exulu.user, agent, id])}`, storage);
    this.watcher = new Watcher(this.#conversations, id, () => this.#publish());
    this.#snapshot = { stored: this.watcher.stored, unsent: [] };
  }

  readonly snapshot = (): Snapshot => this.#snapshot;

  readonly subscribe = (listener: () => void) => {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  };

  open(): () => void {
    this.#outbox.restore();
    this.#publish();
    return this.watcher.watch();
  }

  /** None of these throws. A message that fails stays in `unsent`, and any other failure is in `error`. */
  readonly actions = {
    /** It may be used while the model is writing. The message is then answered next. */
    send: async (text: string, files: Iterable<File> = []): Promise<void> => {
      const toUpload = [...files];
      if (!text.trim() && !toUpload.length) return;
      await this.#deliver({ id: newId(), text, isEdit: false, uploaded: [], toUpload });
    },

    /** Replaces the text of one of the user's messages, and removes all that came after it. */
    edit: (message: ChatMessage, text: string): Promise<void> => {
      const uploaded = message.parts.filter((part) => part.type === "file");
      return this.#deliver({ id: message.id, text, isEdit: true, uploaded, toUpload: [] });
    },

    /** Sends a message of `unsent` again. If it did arrive the first time, it still makes one turn. */
    resend: (message: Unsent): Promise<void> => this.#deliver(message),

    /** Drops a message of `unsent` that has failed. */
    discard: (message: Unsent): void => {
      this.#outbox.remove(message.id);
      this.#publish();
    },

    /** Has a reply written anew, and removes all that came after it. The default is the last reply. */
    regenerate: (reply?: ChatMessage): Promise<void> => {
      const shown = this.#shown();
      const place = shown.findLastIndex((each) => each.role === "assistant" && (!reply || each.id === reply.id));
      const before = shown[place - 1];
      return this.#act(async () => {
        if (!before) throw new Error("There is no such reply.");
        const cut = { messageId: shown[place]?.id, last_seen: shown.at(-1)?.id };
        if (!this.#shown().some((each) => each.id === cut.messageId)) return; // An earlier click has replaced it.
        const posted = await this.#post({ trigger: "regenerate-message", messages: [{ ...before }], ...cut });
        await this.#replaceFrom(before, posted);
      });
    },

    /** Has the last reply go on from where it failed or was stopped. */
    retry: (): Promise<void> => {
      const last = this.#shown().at(-1);
      return this.#act(async () => {
        if (last?.role === "assistant") await this.#goOn(last.id, []);
      });
    },

    /** Approves or denies the call as the card shows it. Denying also ends a call that waits for somebody else. */
    answer: (card: Card, approved: boolean, reason?: string): Promise<void> => {
      const { tool, toolCallId, input } = card;
      const approval = { id: card.approvalId, approved, reason };
      const part = { type: `tool-${tool}`, toolCallId, input, state: "approval-responded", approval };
      return this.#act(() => this.#goOn(card.messageId, [part]));
    },

    /** Stops the model, and keeps what it has said. Calls that have begun go on. */
    stop: (): Promise<void> =>
      this.#act(async () => {
        await this.#conversations.stop(this.#id);
        await this.watcher.chat.stop();
        await this.watcher.read();
      }),
  };

  #deliver(unsent: Unsent): Promise<void> {
    const lastSeen = this.#shown().at(-1)?.id;
    this.#keep({ ...unsent, error: undefined });
    return this.#act(async () => {
      try {
        for (const file of unsent.toUpload) {
          const uploaded = [...unsent.uploaded, filePart(await this.#exulu.upload(file))];
          unsent = { ...unsent, uploaded, toUpload: unsent.toUpload.slice(1), error: undefined };
          this.#keep(unsent);
        }
        await this.#postMessage(unsent, lastSeen);
      } catch (error) {
        this.#keep({ ...unsent, error: (error as Error).message });
        await this.watcher.read();
      }
    });
  }

  async #postMessage({ id, text, uploaded, isEdit }: Unsent, lastSeen?: string): Promise<void> {
    const message: ChatMessage = { id, role: "user", parts: [...uploaded, { type: "text", text }] };
    const cut = isEdit ? { messageId: id, last_seen: lastSeen } : {};
    const posted = await this.#post({ trigger: "submit-message", messages: [{ ...message }], ...cut });
    this.#outbox.remove(id);
    if (isEdit) return this.#replaceFrom(message, posted);
    await this.watcher.accept((shown) => (shown.some((each) => each.id === id) ? shown : [...shown, message]), posted);
  }

  /** Makes `message` the last one, as the platform has done. */
  async #replaceFrom(message: ChatMessage, posted: Response): Promise<void> {
    await this.watcher.chat.stop();
    this.watcher.chat.messages = [];
    await this.watcher.accept((shown) => {
      const place = shown.findIndex((each) => each.id === message.id);
      return [...(place < 0 ? shown : shown.slice(0, place)), message];
    }, posted);
  }

  /** The stream of such a request holds only the rest of the reply, so the whole reply is followed instead. */
  async #goOn(messageId: string, parts: object[]): Promise<void> {
    const messages = [{ id: messageId, role: "assistant", parts }];
    discard(await this.#post({ trigger: "submit-message", messages, messageId }));
    await this.watcher.read();
  }

  #post(body: Omit<Schemas["Chat"], "id">): Promise<Response> {
    return this.#conversations.post({ id: this.#id, ...this.context, ...body });
  }

  #act(work: () => Promise<void>): Promise<void> {
    this.#error = undefined;
    this.#publish();
    this.#queue = this.#queue.then(work).catch(async (error: Error) => {
      this.#error = error;
      this.#publish();
      await this.watcher.read();
    });
    return this.#queue;
  }

  #shown(): ChatMessage[] {
    return withStreamed(this.watcher.stored.messages, this.watcher.chat.lastMessage);
  }

  #keep(unsent: Unsent): void {
    this.#outbox.put(unsent);
    this.#publish();
  }

  #publish(): void {
    const { stored } = this.watcher;
    for (const unsent of this.#outbox.messages) {
      const twin = stored.messages.find((message) => message.id === unsent.id);
      // It has arrived, though the reply that said so may have been lost.
      if (twin && (!unsent.isEdit || textOf(twin) === unsent.text)) this.#outbox.remove(unsent.id);
    }
    this.#snapshot = { stored, unsent: this.#outbox.messages, error: this.#error };
    for (const listener of this.#listeners) listener();
  }
}
