// One conversation on the chat routes. The server has the truth, and this holds a copy of it. It draws nothing.
import { LoggedOut, csrfToken } from "./admin_session.js";
import { isFinal } from "./follow_call.js";

export const newId = () => crypto.getRandomValues(new BigUint64Array(2)).reduce((id, each) => id + each.toString(36), "");
export const keyOf = (part) => (part.toolCallId ? `tool ${part.toolCallId}` : `${part.type} ${part.id}`);

// Gives the response, or throws an Error that a person can read.
export async function request(method, url, body) {
  const headers = method === "GET" ? {} : { "Content-Type": "application/json", "X-CSRFToken": await csrfToken() };
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body) }).catch(() => null);
  if (!reply) throw new Error("The connection was lost. What had begun goes on.");
  if (reply.ok) return reply;
  if ([401, 403].includes(reply.status)) await csrfToken(); // It throws if the login has lapsed.
  const problem = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `The server answered ${reply.status}.`), { code: problem.code });
}

export class Chat {
  status = "idle";
  messages = [];
  isBusy = false; // A request that brings a reply is open.
  #readError = null;
  #writeError = null;
  #turn = 0; // It rises with each read and each stream, so that a slow read can't undo a later one.

  // Without an `id` it is a new conversation, which is stored with its first message.
  constructor(url, id, onChange) {
    Object.assign(this, { url, onChange, id: id || newId(), isStored: Boolean(id) });
  }

  get error() {
    return this.#writeError ?? this.#readError;
  }

  // Whether it may change without anybody writing.
  get isMoving() {
    const isUnfinished = (part) => part.type === "data-call" && !isFinal(part.data) && part.data.status !== "unknown";
    return this.status !== "idle" || Boolean(this.#readError) || this.messages.some(({ parts }) => parts.some(isUnfinished));
  }

  get #address() {
    return `${this.url}/${encodeURIComponent(this.id)}`;
  }

  // Sending the same message again makes no second turn.
  say(message) {
    return this.#post(message);
  }

  // Only this request carries the answer. If it is lost, no later request decides in the person's place.
  answer(reply, part, approved, reason) {
    const answered = { ...part, state: "approval-responded", approval: { ...part.approval, approved, reason } };
    return this.#post({ id: reply.id, role: reply.role, parts: [answered] });
  }

  retry() {
    return this.#post({ ...this.messages.at(-1), parts: [] });
  }

  stop() {
    return this.#write("POST", `${this.#address}/stop`);
  }

  delete() {
    return this.#write("DELETE", this.#address);
  }

  // Reads the conversation, and follows the reply that is being written, if there is one.
  async catchUp() {
    if (this.isBusy) return;
    await this.#load();
    if (this.isBusy || this.status !== "running" || this.#readError) return;
    await this.#follow(() => request("GET", `${this.#address}/stream`));
  }

  async #load() {
    if (!this.isStored) return;
    const turn = ++this.#turn;
    const found = await request("GET", this.#address).then((reply) => reply.json()).catch((error) => error);
    if (turn !== this.#turn) return;
    this.#readError = null;
    if (found.code === "not_found") {
      Object.assign(this, { id: newId(), isStored: false, status: "idle", messages: [] });
      this.#writeError = found;
    } else if (found instanceof Error) {
      this.#readError = found;
    } else {
      Object.assign(this, { status: found.status, messages: found.messages });
      if (this.#writeError instanceof LoggedOut) this.#writeError = null;
    }
    this.onChange();
  }

  // Gives the response, or nothing if the request has failed.
  async #write(method, url, body) {
    this.#writeError = null;
    try {
      return await request(method, url, body);
    } catch (error) {
      this.#writeError = error;
      this.onChange();
    }
  }

  #post(message) {
    return this.#follow(async () => {
      const reply = await this.#write("POST", this.url, { id: this.id, messages: [message] });
      if (!reply) return null;
      Object.assign(this, { isStored: true, status: "running" });
      if (!this.messages.some(({ id }) => id === message.id)) this.messages.push(message);
      return reply;
    });
  }

  // However the stream ends, the stored conversation says what has become of the reply.
  async #follow(open) {
    this.#turn++;
    Object.assign(this, { isBusy: true }).onChange();
    try {
      const reply = await open();
      if (reply?.status === 200) await this.#read(reply.body);
    } catch (error) {
      console.warn(error);
    }
    await this.#load();
    Object.assign(this, { isBusy: false }).onChange();
  }

  async #read(body) {
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    let [rest, reply] = ["", null];
    for (let piece; !(piece = await reader.read()).done; ) {
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop();
      for (const line of lines.filter((each) => each.startsWith("data: {"))) {
        const chunk = JSON.parse(line.slice("data: ".length));
        if (chunk.type === "start") reply = this.#begin(chunk.messageId);
        else take(reply.parts, chunk);
      }
      this.onChange();
    }
  }

  #begin(id) {
    if (!this.messages.some((each) => each.id === id)) this.messages.push({ id, role: "assistant", parts: [] });
    return Object.assign(this.messages.find((each) => each.id === id), { metadata: { status: "running" } });
  }
}

// Parts have the same ids in the stream as in the stored reply, so a replay only writes over what we have.
function take(parts, { type, id, toolCallId, ...chunk }) {
  const put = (part) => Object.assign(parts.find((each) => keyOf(each) === keyOf(part)) ?? parts[parts.push({}) - 1], part);
  const { output, errorText } = chunk;
  if (type === "text-start") put({ type: "text", id, text: "" });
  else if (type === "text-delta") put({ type: "text", id }).text += chunk.delta;
  else if (type === "tool-input-available") put({ type: `tool-${chunk.toolName}`, toolCallId, state: "input-available", input: chunk.input });
  else if (type === "tool-approval-request") put({ toolCallId, state: "approval-requested", approval: { id: chunk.approvalId }, output });
  else if (type.startsWith("tool-output-")) put({ toolCallId, state: type.slice("tool-".length), output, errorText });
  else if (type.startsWith("data-")) put({ type, id, data: chunk.data });
}
