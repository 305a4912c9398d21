import { useChat } from "@ai-sdk/react";
import { useCallback, useEffect, useMemo, useState, useSyncExternalStore } from "react";
import type { Exulu } from "../client.js";
import type { ConversationSummary } from "../types.js";
import type { Storage } from "./outbox.js";
import { withStreamed } from "./watcher.js";
import { type Context, Writer } from "./writer.js";

const LIST_POLL_MS = 10_000;

export interface ConversationOptions extends Context {
  agent: string;
  /** An id that the platform doesn't know begins a conversation. `newId` makes one. */
  id: string;
  /** Where unsent messages are kept through a reload. The default is `sessionStorage`, and null is nowhere. */
  storage?: Storage | null;
}

/** One stored conversation, kept up to date. `exulu` must be the same object from one render to the next. */
export function useConversation(exulu: Exulu, { agent, id, storage, project, items }: ConversationOptions) {
  const writer = useMemo(() => new Writer(exulu, agent, id, storage), [exulu, agent, id, storage]);
  useEffect(() => writer.open(), [writer]);
  useEffect(() => {
    writer.context = { project, items };
  }, [writer, project, items]);

  const { stored, unsent, error } = useSyncExternalStore(writer.subscribe, writer.snapshot, writer.snapshot);
  const streamed = useChat({ chat: writer.watcher.chat }).messages.at(-1);
  const messages = useMemo(() => withStreamed(stored.messages, streamed), [stored.messages, streamed]);
  return { ...stored, id, messages, unsent, error: error ?? stored.error, ...writer.actions };
}

/** The user's latest conversations with an agent. They are read again on a timer, on focus, and when `key` changes. */
export function useConversations(exulu: Exulu, options: { agent: string; limit?: number; key?: unknown }) {
  const { agent, limit = 50, key } = options;
  const routes = useMemo(() => exulu.conversations(agent), [exulu, agent]);
  const [state, setState] = useState({ routes, conversations: [] as ConversationSummary[] });
  const [error, setError] = useState<Error>();
  const [deletions, setDeletions] = useState(0);

  // biome-ignore lint/correctness/useExhaustiveDependencies: `key` and `deletions` are there to start a new reading.
  useEffect(() => {
    const reading = new AbortController();
    const { signal } = reading;
    async function read() {
      try {
        const conversations = [];
        for await (const each of routes.list({ limit: Math.min(limit, 100) }, { signal, retries: 0 })) {
          if (conversations.push(each) >= limit) break;
        }
        setState({ routes, conversations });
        setError(undefined);
      } catch (error) {
        if (!signal.aborted) setError(error as Error);
      }
    }
    read();
    addEventListener("focus", read, { signal });
    const timer = setInterval(() => document.hidden || read(), LIST_POLL_MS);
    return () => {
      reading.abort();
      clearInterval(timer);
    };
  }, [routes, limit, key, deletions]);

  /** Deletes a conversation, and tells whether that worked. */
  const remove = useCallback(
    async (id: string): Promise<boolean> => {
      try {
        await routes.delete(id);
        setDeletions((count) => count + 1);
        return true;
      } catch (error) {
        setError(error as Error);
        return false;
      }
    },
    [routes],
  );

  // The list of another user or agent must not show while the new one loads.
  return { conversations: state.routes === routes ? state.conversations : [], error, remove };
}
