/**
 * An agent's tools as Vercel AI SDK tools. It runs on your server, since its token can act for all of your users.
 *
 *   npm install ai@6.0.347 zod eventsource-parser
 *
 *   const exulu = new Exulu({ url, token, agent: "support", user: session.userId, conversation: chatId });
 *   streamText({ model, messages, tools: await exulu.tools(), stopWhen: stepCountIs(10) });
 *
 * Each state of a call reaches your page as a preliminary tool output. Show its `progress`. For an `action`, show the
 * `inputs` with buttons that lead to `decide`, or link to `action.url`. The model is told only `model_output`.
 */
import { dynamicTool, jsonSchema, type JSONSchema7, type ModelMessage, type ToolSet } from "ai";
import { EventSourceParserStream } from "eventsource-parser/stream";

export interface Call {
  id: string;
  tool: string;
  status: string;
  inputs: Record<string, unknown>;
  progress: { result: string | null } | null;
  action: { type: "approval" | "authorization"; url: string | null; approver?: "user" | "reviewer" } | null;
  model_output: string;
  finished_at: string | null;
}

export interface Options {
  url: string;
  token: string;
  agent: string;
  /** Your own id for the signed-in user. Leave it out if the token is a person's. */
  user?: string;
  conversation: string;
}

/** The platform said no. The message is written for a model, and the AI SDK hands it on. */
export class Refusal extends Error {
  constructor(readonly status: number, message: string) {
    super(message);
  }
}

/** JavaScript rounds integers beyond 2^53 as it parses them, and ids are often that long. */
const mayBeRounded = (value: unknown) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;

const holdsRounded = (value: unknown): boolean =>
  typeof value === "object" && value !== null ? Object.values(value).some(holdsRounded) : mayBeRounded(value);

/** Such a number becomes a string of its digits. Before Node 21, the string can only say that it was rounded. */
function parseExactly(text: string) {
  return JSON.parse(text, (_, value, context?: { source: string }) =>
    mayBeRounded(value) ? (context?.source ?? `about ${value}`) : value,
  );
}

/** Some models name a tool call `call_0` in every reply, so an id that already has a result gets a number. */
function uniqueId(toolCallId: string, messages: ModelMessage[]): string {
  const parts = messages.flatMap((message) => (message.role === "tool" ? message.content : []));
  const earlier = parts.filter((part) => part.type === "tool-result" && part.toolCallId === toolCallId).length;
  return earlier ? `${toolCallId} ${earlier}` : toolCallId;
}

export class Exulu {
  constructor(private readonly options: Options) {}

  async tools(): Promise<ToolSet> {
    type Listed = { id: string; description: string; input_schema: JSONSchema7 };
    const { results } = await this.json<{ results: Listed[] }>(`/agents/${this.options.agent}/tools`);
    const toTool = ({ id, description, input_schema }: Listed) =>
      dynamicTool({
        description,
        inputSchema: jsonSchema(input_schema),
        execute: (inputs, { toolCallId, messages, abortSignal }) =>
          this.run(id, inputs, uniqueId(toolCallId, messages), abortSignal),
        toModelOutput: ({ output }) => ({ type: "text", value: (output as Call).model_output }),
      });
    return Object.fromEntries(results.map((tool) => [tool.id, toTool(tool)]));
  }

  /** For your Approve and Deny buttons. Never offer this to a model. */
  decide(id: string, decision: "approve" | "deny", reason?: string): Promise<Call> {
    return this.json(`/calls/${encodeURIComponent(id)}/${decision}`, { reason, wait: 0 });
  }

  /** For your consent return URL, as the user who is signed in to that browser. */
  confirm(code: string): Promise<{ calls: string[] }> {
    return this.json("/connections/confirm", { code });
  }

  /** After a reload: the conversation's latest calls, which went on meanwhile. `follow` those not finished. */
  async calls(): Promise<Call[]> {
    const query = new URLSearchParams({ conversation: this.options.conversation });
    return (await this.json<{ results: Call[] }>(`/calls?${query}`)).results;
  }

  /** The call at each change, until it ends. A dropped stream is resumed where it stopped. */
  async *follow(call: Call, signal?: AbortSignal): AsyncGenerator<Call> {
    for (let last = "0", failures = 0; ; await new Promise((wake) => setTimeout(wake, 500 * failures))) {
      try {
        const reply = await this.send(`/calls/${call.id}/events`, undefined, { "Last-Event-ID": last }, signal);
        const events = reply.body!.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
        for await (const { event, id, data } of events) {
          if (event === "status") call = parseExactly(data);
          else if (event === "progress") call = { ...call, action: null, progress: parseExactly(data) };
          [last, failures] = [id ?? last, 0];
          yield call;
          if (event === "status" && call.finished_at) return;
        }
        throw new Error("The stream closed before the call ended.");
      } catch (error) {
        if (signal?.aborted || (error instanceof Refusal && error.status < 500) || ++failures > 20) throw error;
      }
    }
  }

  private async *run(tool: string, inputs: unknown, toolCallId: string, signal?: AbortSignal): AsyncGenerator<Call> {
    if (holdsRounded(inputs)) throw new Error("Nothing was run. Send a number with over 15 digits as a string.");
    const { agent, conversation } = this.options;
    // With this key, a step that is replayed finds its call and runs nothing twice.
    const key = { "Idempotency-Key": encodeURIComponent(`${conversation} ${toolCallId}`) };
    const body = { inputs, conversation, wait: 0 };
    const started = await this.json<Call>(`/agents/${agent}/tools/${tool}/execute`, body, key);
    for await (const call of this.follow(started, signal)) {
      yield call;
      if (call.action?.approver === "reviewer") return; // That may take days. The call goes on by itself.
    }
  }

  private async json<T>(path: string, body?: object, headers = {}): Promise<T> {
    return parseExactly(await (await this.send(path, body, headers)).text());
  }

  private async send(path: string, body?: object, headers = {}, signal?: AbortSignal): Promise<Response> {
    const { url, token, user } = this.options;
    const delegation = user !== undefined && { "Exulu-User": Buffer.from(user).toString("latin1") }; // as UTF-8
    const reply = await fetch(`${url}/api/v1${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...delegation, ...headers },
      body: JSON.stringify(body),
      signal,
    });
    if (reply.ok) return reply;
    const problem = (await reply.json().catch(() => ({}))) as { model_output?: string };
    throw new Refusal(reply.status, problem.model_output ?? `The platform answered ${reply.status}.`);
  }
}
