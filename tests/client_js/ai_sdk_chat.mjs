// A chat product's backend on exulu-client/ai. Each line that it reads is a command; each that it prints, an event.
import { createInterface } from "node:readline";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { stepCountIs, streamText } from "ai";
import { Exulu } from "exulu-client";
import { agentTools } from "exulu-client/ai";

const [options, baseURL] = process.argv.slice(2);
const { url, token, user, agent, conversation } = JSON.parse(options);
const exulu = new Exulu({ url, token }).forUser(user);
const model = createOpenAICompatible({ name: "scripted", baseURL })("scripted");
const say = (event) => console.log(JSON.stringify(event));

const commands = {
  async chat(prompt) {
    const tools = await agentTools(exulu, { agent, conversation });
    const turn = streamText({ model, prompt, tools, stopWhen: stepCountIs(10) });
    for await (const part of turn.fullStream) {
      if (part.type === "tool-result" && part.preliminary) say(part.output);
    }
    say({ text: await turn.text });
  },
  async recover() {
    for await (const each of exulu.calls({ conversation })) {
      if (!each.finished_at) for await (const call of exulu.follow(each)) say(call);
    }
  },
  decide: (id, decision, reason) => exulu[decision](id, { reason, wait: 0 }),
  confirm: (code) => exulu.confirmConnection(code),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...rest] = JSON.parse(line);
  commands[name](...rest); // Not awaited: a turn goes on while the user answers. A failure ends the process.
}
