/** An agent's tools as Vercel AI SDK tools, for a model loop of your own. */
import { dynamicTool, type JSONSchema7, jsonSchema, type ModelMessage, type ToolSet } from "ai";
import type { ExecuteOptions, Exulu } from "./client.js";
import { ExuluError, Refused } from "./errors.js";
import type { Call, Tool } from "./types.js";

export interface AgentToolsOptions extends Pick<ExecuteOptions, "project" | "items"> {
  agent: string;
  /** Your id for the chat. A step that is replayed in the same conversation finds its call, and runs nothing twice. */
  conversation: string;
  /** Such as the result of `exulu.search`. The default is all of the agent's tools. */
  tools?: Tool[];
}

/**
 * Each state of a call reaches your page as a preliminary tool output, which is a `Call`. Show its `progress`, and for
 * an `action` its `inputs` with buttons that lead to `approve` and `deny`. The model is told only `model_output`.
 */
export async function agentTools(exulu: Exulu, options: AgentToolsOptions): Promise<ToolSet> {
  const { agent, conversation, project, items } = options;
  if (!conversation) throw new TypeError("Pass the id of the conversation, which keeps its calls apart from others.");

  async function* run(tool: string, inputs: unknown, toolCallId: string, signal?: AbortSignal): AsyncGenerator<Call> {
    const idempotencyKey = encodeURIComponent(`${conversation} ${toolCallId}`);
    let call: Call | undefined;
    try {
      const how = { conversation, project, items, idempotencyKey, signal, wait: 0 };
      call = await exulu.execute(agent, tool, inputs, how);
      for await (const now of exulu.follow(call, { signal })) {
        yield now;
        if (now.action?.approver === "reviewer") return; // That may take days. The call goes on by itself.
      }
    } catch (error) {
      throw forTheModel(error, call);
    }
  }

  const entries = (options.tools ?? (await exulu.tools(agent))).map(({ id, description, input_schema }) => [
    id,
    dynamicTool({
      description,
      inputSchema: jsonSchema(input_schema as JSONSchema7),
      execute: (inputs, { toolCallId, messages, abortSignal }) =>
        run(id, inputs, uniqueId(toolCallId, messages), abortSignal),
      toModelOutput: ({ output }) => ({ type: "text", value: (output as Call).model_output }),
    }),
  ]);
  return Object.fromEntries(entries);
}

/** The SDK gives the model an error's message. A model that takes a lost reply for a failure would call again. */
function forTheModel(error: unknown, call?: Call): unknown {
  if (!(error instanceof ExuluError)) return error;
  if (call || error.mayHaveHappened) {
    const message = "The outcome of this call is unknown, and it may have run. Don't repeat it. Tell the user so.";
    return new Error(message, { cause: error });
  }
  if (error instanceof Refused) return new Error(error.modelOutput, { cause: error });
  return new Error("The tool can't be reached, and nothing was run.", { cause: error });
}

/** Some models name a tool call `call_0` in every reply, so an id that already has a result gets a number. */
function uniqueId(toolCallId: string, messages: ModelMessage[]): string {
  const parts = messages.flatMap((message) => (message.role === "tool" ? message.content : []));
  const earlier = parts.filter((part) => part.type === "tool-result" && part.toolCallId === toolCallId).length;
  return earlier ? `${toolCallId} ${earlier}` : toolCallId;
}
