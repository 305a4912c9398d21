/**
 * Keeps a page's copy of a conversation true.
 *
 * The stored messages are the truth, and are read again after each stream, on focus, and on a timer. The AI SDK's chat
 * holds only the reply that is streaming, which is shown in place of its stored copy.
 */
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import type { Conversations } from "../conversations.js";
import { isRefusal } from "../errors.js";
import type { Conversation } from "../types.js";
import { type ChatMessage, isBeingWritten, isOpen } from "./messages.js";

const BUSY_POLL_MS = 2000;
const IDLE_POLL_MS = 10_000;
const SPARE_MESSAGES = 6; // A poll reads this many more than can have changed, to find where its page joins ours.

export interface Stored {
  messages: ChatMessage[];
  status: Conversation["status"] | "loading";
  title: string;
  updatedAt?: string;
  /** Why the last reading failed. The next one is tried by itself. */
  error?: Error;
}

export class Watcher {
  stored: Stored = { messages: [], status: "loading", title: "" };
  readonly chat: Chat<ChatMessage>;
  readonly #conversations: Conversations;
  readonly #id: string;
  readonly #onChange: () => void;
  #isWatching = false;
  #timer?: ReturnType<typeof setTimeout>;
  #reading?: AbortController;
  #isStreaming = false;
  #posted?: Response;

  constructor(conversations: Conversations, id: string, onChange: () => void) {
    this.#conversations = conversations;
    this.#id = id;
    this.#onChange = onChange;
    const fetch = async (_: unknown, init?: RequestInit) => this.#openStream(init?.signal ?? undefined);
    this.chat = new Chat({ transport: new DefaultChatTransport({ fetch }) });
  }

  /** Watches until the function that it gives is called. */
  watch(): () => void {
    const listening = new AbortController();
    const { signal } = listening;
    const wake = () => document.hidden || this.read();
    addEventListener("focus", wake, { signal });
    addEventListener("online", wake, { signal });
    document.addEventListener("visibilitychange", wake, { signal });
    this.#isWatching = true;
    this.read();
    return () => {
      this.#isWatching = false;
      listening.abort();
      this.#cancelReading();
      this.chat.stop();
    };
  }

  /** Reads the stored conversation, and follows a reply that is being written, unless that is `justFollowed`. */
  async read(justFollowed?: string): Promise<void> {
    if (!this.#isWatching) return;
    this.#cancelReading();
    this.#reading = new AbortController();
    const { signal } = this.#reading;
    const wasStreaming = this.#isStreaming;
    const stored = await this.#fetch(signal).catch((error: Error) => ({ ...this.stored, error }));
    if (signal.aborted) return;
    this.#show(stored);
    this.#readLater();
    if (stored.error) return;

    const writing = stored.messages.filter(isBeingWritten).map((message) => message.id);
    const streamed = this.chat.lastMessage?.id;
    if (this.#isStreaming) {
      // A stream can hang on a dead connection after its reply has ended.
      if (wasStreaming && streamed && !writing.includes(streamed)) this.chat.stop();
      return;
    }
    this.chat.messages = [];
    if (writing.length && writing.at(-1) !== justFollowed) this.#follow();
  }

  /** Shows a change that the platform has accepted, and the reply that `posted` streams. */
  async accept(change: (messages: ChatMessage[]) => ChatMessage[], posted: Response): Promise<void> {
    const canStream = this.#isWatching && !this.#isStreaming && this.stored.status !== "loading";
    this.#cancelReading(); // It began before the change, and would undo it.
    const messages = withStreamed(this.stored.messages, this.chat.lastMessage);
    this.#show({ ...this.stored, messages: change(messages), status: "running", error: undefined });
    if (canStream) {
      this.#posted = posted;
      this.#follow();
      this.#readLater();
    } else {
      discard(posted);
      await this.read();
    }
  }

  async #follow(): Promise<void> {
    this.#isStreaming = true;
    this.chat.messages = [];
    await this.chat.resumeStream(); // It doesn't throw. The stored reply says what has gone wrong, if anything has.
    this.#isStreaming = false;
    // If its stream has broken, the reply is followed again at the next poll, and not in a tight loop.
    await this.read((this.chat.lastMessage ?? this.stored.messages.at(-1))?.id);
  }

  async #openStream(signal?: AbortSignal): Promise<Response> {
    const posted = this.#posted;
    this.#posted = undefined;
    if (!posted) return this.#conversations.resume(this.#id, { signal, retries: 0 });
    return new Response(posted.body?.pipeThrough(new TransformStream(), { signal }));
  }

  async #fetch(signal: AbortSignal): Promise<Stored> {
    const known = this.stored.messages;
    const firstOpen = known.findIndex(isOpen);
    const settled = firstOpen < 0 ? known.length : firstOpen;
    try {
      if (settled > SPARE_MESSAGES) {
        const end = await this.#get(signal, known.length - settled + SPARE_MESSAGES);
        // An edit removes all later messages, so those before one that we know are as they were.
        const joint = known.findIndex((message) => message.id === end.messages[0]?.id);
        if (joint >= 0 && joint <= settled) return { ...end, messages: [...known.slice(0, joint), ...end.messages] };
      }
      return await this.#get(signal);
    } catch (error) {
      if (isRefusal(error, "not_found")) return { messages: [], status: "idle", title: "" };
      throw error;
    }
  }

  async #get(signal: AbortSignal, last?: number): Promise<Stored> {
    const { messages, status, title, updated_at } = await this.#conversations.get(this.#id, {
      last,
      signal,
      retries: 0,
    });
    return { messages: messages as ChatMessage[], status, title, updatedAt: updated_at };
  }

  /** A hidden page reads when it is shown again, and one with no conversation yet when it gets the focus. */
  #readLater(): void {
    const { messages, status, error } = this.stored;
    if (!messages.length && !error) return;
    const isBusy = error || status !== "idle" || messages.some(isOpen);
    const read = () => (document.hidden && status !== "running") || this.read();
    this.#timer = setTimeout(read, isBusy ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  #cancelReading(): void {
    clearTimeout(this.#timer);
    this.#reading?.abort();
  }

  #show(stored: Stored): void {
    this.stored = stored;
    this.#onChange();
  }
}

/** The stored messages, with the reply that is streaming in its place. */
export function withStreamed(stored: ChatMessage[], streamed?: ChatMessage): ChatMessage[] {
  if (!streamed?.parts.length) return stored; // A replay begins empty, and what is on the page must not blink.
  const metadata = streamed.metadata ?? { createdAt: new Date().toISOString(), status: "running" };
  const place = stored.findIndex((message) => message.id === streamed.id);
  if (place < 0) return [...stored, { ...streamed, metadata }];
  return stored.with(place, { ...streamed, metadata });
}

/** Closes a reply's stream. Its turn goes on. */
export function discard(posted: Response): void {
  posted.body?.cancel().catch(() => {});
}
