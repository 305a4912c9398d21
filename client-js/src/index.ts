export { type ExecuteOptions, Exulu } from "./client.js";
export type { Conversations, SayOptions } from "./conversations.js";
export { ExuluError, Refused, UnexpectedReply, Unreachable } from "./errors.js";
export { newId } from "./ids.js";
export type { components, operations, paths } from "./openapi.js";
export type { Options, Sending } from "./session.js";
export type { ClientCredentials, TokenSource } from "./tokens.js";
export type * from "./types.js";
