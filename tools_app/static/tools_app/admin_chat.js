// The page that chats with an agent. All that a model or a tool says is put on it as text.
import { csrfToken, onPress, sendOnEnter, showError } from "./admin_session.js";
import { Chat, keyOf, newId, request } from "./chat_client.js";
import { showFiles, upload } from "./files.js";
import { howToConnect, label, whatItNeeds } from "./follow_call.js";

const CATCH_UP_MS = 1500;

const panel = document.getElementById("exulu-chat");
const find = (name, within = panel) => within.querySelector(`[data-part="${name}"]`);
const copyOf = (name) => document.getElementById(`exulu-chat-${name}`).content.firstElementChild.cloneNode(true);
const addressOf = (id) => `?${new URLSearchParams({ conversation: id })}`;
const [log, box, picker] = [find("log"), find("message"), find("attach")];
const chat = new Chat(panel.dataset.url, new URLSearchParams(location.search).get("conversation"), show);

let nodes = new Map(); // What the log shows, by key.
let draft = null; // The form's message, from the first try to send it until the server has it or it is changed.
let listedAs; // How the conversation stood when the list was read.

function say(node, text) {
  if (node.textContent !== (text ?? "")) node.textContent = text ?? ""; // Or a selection would be lost.
  node.hidden = !text?.trim();
}

function press(button, act) {
  onPress(button, () => {
    act();
    box.focus();
  });
}

// The badge shows the stored call's status. A part has no call if it was refused, or until it has been submitted.
function showCall(node, part, message) {
  const data = (type) => message.parts.find((each) => each.type === type && each.id === part.toolCallId)?.data;
  const [call, action, tool] = [data("data-call"), data("data-action"), part.type.slice("tool-".length)];
  const status = call?.status ?? (part.state === "output-error" ? "refused" : part.output?.status || "starting");
  const asks = part.state === "approval-requested" && Boolean(action);
  node.ariaLabel = `Call of ${tool}`;
  say(find("tool", node), tool);
  say(find("inputs", node), JSON.stringify(part.input, null, 2));
  say(find("state", node), label(status));
  find("state", node).className = `exulu-badge exulu-${status}`;
  say(find("output", node), part.errorText ?? part.output?.text ?? part.approval?.reason);
  showFiles(find("files", node), call?.files);
  say(find("hint", node), asks ? `${whatItNeeds(action)}${action.approver === "reviewer" ? "" : " A new message denies it."}` : null);
  Object.assign(find("answers", node), { hidden: !asks, disabled: chat.isBusy });
  if (asks) {
    find("approve", node).hidden = !action.can_decide;
    Object.assign(find("connect", node), { hidden: action.type !== "authorization", href: action.url, textContent: howToConnect(action) });
    press(find("approve", node), () => chat.answer(message, part, true, find("reason", node).value));
    press(find("deny", node), () => chat.answer(message, part, false, find("reason", node).value));
  }
  const record = find("record", node);
  if (call) Object.assign(record, { hidden: false, href: record.dataset.calls ? `${record.dataset.calls}${call.call_id}/change/` : call.url });
}

function showAttached(node, { url, filename, mediaType }) {
  if (url.startsWith("data:")) say(node, filename || "A file"); // Another client has sent it, and it couldn't be stored.
  else showFiles(node, [{ id: url.split("/").at(-1), name: filename, media_type: mediaType, url }]);
}

function showMessages() {
  const shown = new Map();
  for (const message of chat.messages) {
    const place = (name, template) => {
      const key = `${message.id} ${name}`;
      return shown.set(key, nodes.get(key) ?? copyOf(template)).get(key);
    };
    for (const [number, part] of message.parts.entries()) {
      if (part.toolCallId) showCall(place(keyOf(part), "call"), part, message);
      else if (part.type === "file") showAttached(place(number, "attached"), part);
      else if (part.type === "text") say(place(part.id ?? number, message.role), part.text.trim());
    }
    const { notices = [], usage, error, status } = message.metadata ?? {};
    const ending = status === "stopped" ? "Stopped. Calls that had begun go on." : error?.message;
    for (const notice of notices) say(place(notice, "notice"), notice);
    if (ending) say(place("ending", "ending"), ending);
    if (usage?.totalTokens) say(place("usage", "usage"), `Tokens: ${usage.inputTokens.toLocaleString("en")} in, ${usage.outputTokens.toLocaleString("en")} out`);
  }
  for (const [key, node] of nodes) if (!shown.has(key)) node.remove();
  let next = log.firstElementChild;
  for (const node of shown.values()) {
    if (node === next) next = next.nextElementSibling; // Moving it would take the focus from it.
    else sizes.observe(log.insertBefore(node, next));
  }
  nodes = shown;
}

// The log stays at its end until the reader scrolls up. A picture that loads late makes it grow by itself.
let [staysAtEnd, lastTop] = [true, 0];
const keepAtEnd = () => staysAtEnd && (log.scrollTop = log.scrollHeight);
const sizes = new ResizeObserver(keepAtEnd);
sizes.observe(log);
log.addEventListener("scroll", () => {
  staysAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40 || (staysAtEnd && log.scrollTop >= lastTop);
  lastTop = log.scrollTop;
});

// Without a `query` it starts the list afresh.
async function showList(query = "") {
  const { results, next } = await (await request("GET", `${chat.url}${query}`)).json();
  const items = results.map(({ id, title, status, updated_at: time }) => {
    const item = copyOf("listed");
    Object.assign(find("title", item), { href: addressOf(id), textContent: title || "No title", ariaCurrent: id === chat.id ? "page" : null });
    const when = new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
    say(find("facts", item), status === "idle" ? when : `${when}, ${status}`);
    return item;
  });
  find("list")[query ? "append" : "replaceChildren"](...items);
  find("older").hidden = !next;
  onPress(find("older"), () => showList(new URL(next, location).search).catch(console.warn));
}

function statusInWords() {
  if (chat.isBusy) return "The agent is working…";
  if (chat.messages.some(({ parts }) => parts.some((part) => part.state === "approval-requested"))) return "A call waits for an answer.";
  return chat.status === "waiting" ? "The agent goes on when its calls have ended." : "";
}

function show() {
  if (chat.messages.some(({ id }) => id === draft?.id)) {
    box.value = "";
    detach();
  }
  showMessages();
  log.ariaBusy = find("send").disabled = chat.isBusy;
  box.readOnly = chat.isBusy && Boolean(draft);
  find("stop").hidden = chat.status !== "running";
  find("retry").hidden = chat.isBusy || !["failed", "stopped"].includes(chat.messages.at(-1)?.metadata?.status);
  find("delete").hidden = !chat.isStored;
  showError(find("error"), chat.error);
  find("status").textContent = statusInWords();

  const standing = `${chat.id} ${chat.isStored} ${chat.status}`;
  if (standing === listedAs) return;
  listedAs = standing;
  history.replaceState(null, "", chat.isStored ? addressOf(chat.id) : location.pathname);
  showList().catch(console.warn);
}

async function compose() {
  const [text, parts] = [box.value.trim(), []];
  for (const file of picker.files) {
    picker.disabled = find("detach").disabled = box.readOnly = true;
    find("status").textContent = `Uploading ${file.name}…`;
    const stored = await upload(panel.dataset.filesUrl, file, await csrfToken());
    parts.push({ type: "file", url: stored.url, mediaType: stored.media_type, filename: stored.name });
  }
  if (text) parts.push({ type: "text", text });
  return { id: newId(), role: "user", parts };
}

// The message and its files stay in the form until the server has them.
box.form.onsubmit = async (event) => {
  event.preventDefault();
  if (!(box.value.trim() || picker.files.length) || chat.isBusy || picker.disabled) return;
  try {
    draft ??= await compose();
  } catch (error) {
    return showError(find("unsent"), error);
  } finally {
    picker.disabled = find("detach").disabled = box.readOnly = false;
    find("status").textContent = "";
  }
  showError(find("unsent"), null);
  staysAtEnd = true;
  chat.say(draft);
};

function detach() {
  draft = null;
  picker.value = "";
  find("detach").hidden = true;
  showError(find("unsent"), null);
}

box.oninput = picker.oninput = () => (draft = null);
picker.onchange = () => (find("detach").hidden = !picker.files.length);
sendOnEnter(box);
press(find("detach"), detach);
press(find("retry"), () => chat.retry());
press(find("stop"), () => chat.stop());
press(find("delete"), async () => {
  if (confirm("Delete this conversation? Its calls go on, and stay on record.") && (await chat.delete())) location.replace(location.pathname);
});

// It polls while it waits, because a browser allows a site only six connections, and a few tabs would use them up.
addEventListener("focus", () => chat.catchUp());
show();
await chat.catchUp();
for (;;) {
  await new Promise((wake) => setTimeout(wake, CATCH_UP_MS));
  if (!document.hidden && chat.isMoving) await chat.catchUp();
}
