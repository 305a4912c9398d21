/** The platform's messages in the AI SDK's form, and what a page needs to know of their parts. */
import { type FileUIPart, getToolName, isToolUIPart, type UIMessage } from "ai";
import type { Action, Schemas, StoredFile } from "../types.js";

type Data = {
  call: { call_id: string; status: string; url: string | null; files?: StoredFile[] };
  action: Action & { call_id: string; tool_call_id: string };
};
type Output = { call_id: string | null; status: string; text: string; items?: Record<string, unknown>[] };

export type ChatMessage = UIMessage<
  Schemas["MessageMetadata"],
  Data,
  Record<string, { input: unknown; output: Output }>
>;
export type Part = ChatMessage["parts"][number];

const ENDINGS = ["succeeded", "failed", "denied", "cancelled", "expired"] as const;

/**
 * - `approval`: this user can approve or deny the call.
 * - `consent`: the user must connect an account, at `actionUrl`.
 * - `waiting`: it waits for somebody else, such as a reviewer.
 * - `unknown`: no call on record stands behind it, as when a reply was stopped before its call was made.
 */
export type CardState = "running" | "approval" | "consent" | "waiting" | "unknown" | (typeof ENDINGS)[number];

/** One tool call, as it now stands. */
export interface Card {
  messageId: string;
  toolCallId: string;
  callId?: string;
  tool: string;
  input: unknown;
  state: CardState;
  /** The latest progress, the result, the error, or the reason for a denial. */
  text: string;
  items: Record<string, unknown>[];
  files: StoredFile[];
  /** These two are set while the call waits for a person, and `answer` can then be used. */
  action?: Action;
  approvalId?: string;
  /** Where the person can act, and the call's own page. Both are http or https addresses. */
  actionUrl?: string;
  url?: string;
}

/** Joins a tool part with its `data-call` and `data-action`. Any other part gives undefined. */
export function cardOf(message: ChatMessage, part: Part): Card | undefined {
  if (!isToolUIPart(part)) return undefined;
  let call: Data["call"] | undefined;
  let action: Action | undefined;
  for (const each of message.parts) {
    if (each.type === "data-call" && each.id === part.toolCallId) call = each.data;
    // A stream can't take a part back, so an action counts only while its tool part asks.
    if (each.type === "data-action" && each.id === part.toolCallId && part.state === "approval-requested") {
      action = each.data;
    }
  }
  const output = part.output as Output | undefined;
  let status = call?.status ?? output?.status;
  if (!status && part.state === "input-available") status = "running";
  if (!status && part.state === "output-error") status = "failed";
  if (!status && part.state === "output-denied") status = "denied";
  return {
    messageId: message.id,
    toolCallId: part.toolCallId,
    callId: call?.call_id,
    tool: getToolName(part),
    input: part.input,
    state: stateOf(status, action),
    text: output?.text ?? part.errorText ?? part.approval?.reason ?? "",
    items: output?.items ?? [],
    files: call?.files ?? [],
    action,
    approvalId: action && part.approval?.id,
    actionUrl: webAddress(action?.url),
    url: webAddress(call?.url),
  };
}

/** An attachment, with the `id` for `download`. One that the platform doesn't hold as a file has none. */
export function fileOf(part: FileUIPart): { id?: string; name: string; media_type: string } {
  const id = /^https?:.*\/files\/([0-9a-f-]{36})$/.exec(part.url)?.[1];
  return { id, name: part.filename || "file", media_type: part.mediaType };
}

export function textOf(message: ChatMessage): string {
  return message.parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
}

export function isBeingWritten(message: ChatMessage): boolean {
  return message.metadata?.status === "queued" || message.metadata?.status === "running";
}

/** Whether it can change with nobody writing to the conversation. */
export function isOpen(message: ChatMessage): boolean {
  if (isBeingWritten(message) || message.metadata?.status === "waiting") return true;
  return message.parts.some((part) => part.type === "data-call" && !ending(part.data.status));
}

function ending(status?: string): CardState | undefined {
  return ENDINGS.find((each) => each === status);
}

function stateOf(status?: string, action?: Action): CardState {
  if (action?.type === "authorization") return "consent";
  if (action?.can_decide) return "approval";
  if (action || status?.startsWith("awaiting_")) return "waiting";
  if (!status || status === "unknown") return "unknown";
  return ending(status) ?? "running";
}

function webAddress(url?: string | null): string | undefined {
  return url && /^https?:\/\//i.test(url) ? url : undefined;
}
