"use client";

export { type ConversationOptions, useConversation, useConversations } from "./hooks.js";
export { type Card, type CardState, type ChatMessage, cardOf, fileOf, textOf } from "./messages.js";
export type { Unsent } from "./outbox.js";
