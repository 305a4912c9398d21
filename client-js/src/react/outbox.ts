/** What the user has written and the platform hasn't yet stored. It outlives a reload of the tab. */
import type { FileUIPart } from "ai";

export interface Unsent {
  id: string;
  text: string;
  /** Whether it replaces the stored message with this id. */
  isEdit: boolean;
  uploaded: FileUIPart[];
  toUpload: File[];
  /** Why it wasn't sent. It is undefined while the message is on its way. */
  error?: string;
}

export type Storage = Pick<globalThis.Storage, "getItem" | "setItem" | "removeItem">;

export class Outbox {
  messages: Unsent[] = [];
  readonly #key: string;
  readonly #storage?: Storage | null;
  #isRestored = false;

  constructor(key: string, storage?: Storage | null) {
    this.#key = key;
    this.#storage = storage;
  }

  /** What an earlier page left is sent only when the user asks, since they may no longer want it. */
  restore(): void {
    if (this.#isRestored) return;
    this.#isRestored = true;
    this.#withStorage((storage) => {
      const saved: (Unsent & { lost: string[] })[] = JSON.parse(storage.getItem(this.#key) ?? "[]");
      this.messages = saved.map(({ lost, ...message }) => {
        let error = message.error ?? "This was not sent.";
        if (lost.length) error = `This was not sent. Attach ${lost.join(", ")} again.`;
        return { ...message, toUpload: [], error };
      });
    });
  }

  put(message: Unsent): void {
    this.restore();
    const place = this.messages.findIndex((each) => each.id === message.id);
    this.#save(place < 0 ? [...this.messages, message] : this.messages.with(place, message));
  }

  remove(id: string): void {
    this.#save(this.messages.filter((each) => each.id !== id));
  }

  #save(messages: Unsent[]): void {
    this.messages = messages;
    const saved = messages.map(({ toUpload, ...message }) => ({ ...message, lost: toUpload.map((file) => file.name) }));
    this.#withStorage((storage) => {
      if (saved.length) storage.setItem(this.#key, JSON.stringify(saved));
      else storage.removeItem(this.#key);
    });
  }

  #withStorage(use: (storage: Storage) => void): void {
    try {
      if (this.#storage !== null) use(this.#storage ?? sessionStorage);
    } catch {
      // Storage can be full or forbidden. The messages then last as long as the page.
    }
  }
}
