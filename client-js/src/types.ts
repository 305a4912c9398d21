/** Short names for the shapes in `openapi.ts`, which is generated from the platform's OpenAPI document. */
import type { components, operations } from "./openapi.js";

export type Schemas = components["schemas"];
export type Query<Operation extends keyof operations> = Omit<
  NonNullable<operations[Operation]["parameters"]["query"]>,
  "cursor"
>;

export type Action = Schemas["Action"];
export type Agent = Schemas["Agent"];
export type Call = Schemas["Call"];
export type Connection = Schemas["Connection"];
export type Conversation = Schemas["Conversation"];
export type ConversationSummary = Schemas["ConversationSummary"];
export type StoredFile = Schemas["File"];
export type Tool = Schemas["Tool"];
