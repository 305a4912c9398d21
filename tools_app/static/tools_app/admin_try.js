// The page that tries a tool. All that a tool says is put on it as text.
import { LoggedOut, csrfToken, onPress, sendOnEnter, showError } from "./admin_session.js";
import { showFiles, upload } from "./files.js";
import { decide, follow, howToConnect, isFinal, label, whatItNeeds } from "./follow_call.js";
import { keepDigits } from "./long_numbers.js";

const SHOWN_EVENTS = 100;
const EVENT_CHARS = 1000;
const SHOWN_CHARS = 20000;
const RETRY_MS = 2000;

const form = document.getElementById("exulu-try");
const panel = document.getElementById("exulu-call");
const part = (name) => panel.querySelector(`[data-part="${name}"]`);
const cut = (text, chars) => (text.length > chars ? `${text.slice(0, chars)}…` : text);

function say(name, text, holder = name) {
  part(name).textContent = cut(text ?? "", SHOWN_CHARS);
  part(holder).hidden = text == null;
}

function hint({ status, action, job }) {
  if (status === "queued" && job) return "It waits for a worker.";
  if (action?.call) return "It waits for a call that it made.";
  return action && whatItNeeds(action);
}

function showStatus(call) {
  showError(part("trouble"), null);
  say("status", label(call.status));
  part("status").className = `exulu-badge exulu-${call.status}`;
  say("hint", hint(call) ?? call.decision?.reason);
  say("error", call.error && `${call.error.message} (${call.error.code})`);
  say("result", call.result, "outcome");
  say("items", call.items && JSON.stringify(call.items, null, 2), "records");
  showFiles(part("files"), call.files);
  part("approve").hidden = part("deny").hidden = !call.action?.can_decide;
  const isElsewhere = call.action?.call || call.action?.type === "authorization";
  say("elsewhere", isElsewhere ? (call.action.type === "approval" ? "Open that call" : howToConnect(call.action)) : null);
  if (isElsewhere) part("elsewhere").href = call.action.url;
  part("cancel").hidden = isFinal(call);
}

function showProgress(event, number) {
  const list = part("progress");
  if (number <= list.lastElementChild?.value) return; // A new stream starts from the first event.
  const textContent = cut(event.result ?? JSON.stringify(event), EVENT_CHARS);
  list.append(Object.assign(document.createElement("li"), { value: number, textContent }));
  if (list.children.length > SHOWN_EVENTS) list.firstElementChild.remove();
  list.hidden = false;
  list.scrollTop = list.scrollHeight;
}

const complain = (error) => showError(part("trouble"), error);
const followCall = () => follow(panel.dataset.url, { onStatus: showStatus, onProgress: showProgress, onLost });

async function onLost() {
  say("status", "Connection lost");
  part("status").className = "exulu-badge";
  const lost = new Error("The connection is lost, so the call may be further on than it looks here. This page keeps trying.");
  complain(await csrfToken().then(() => lost, (error) => (error instanceof LoggedOut ? error : lost)));
  setTimeout(followCall, RETRY_MS);
}

if (panel) {
  followCall();
  for (const decision of ["approve", "deny", "cancel"]) {
    onPress(part(decision), () => {
      panel.querySelector("h2").focus();
      csrfToken().then((token) => decide(panel.dataset.url, decision, token)).catch(complain);
    });
  }
  form.addEventListener("input", () => (part("edited").hidden = false));
  panel.scrollIntoView({ block: "nearest" });
}

// A chosen file is uploaded at once, and its id goes into the field. The form waits until that is done.
// If the upload fails, as it does after the login has lapsed, the file stays chosen and Run uploads it again.
const failed = new Set();
let uploads = 0;
let heldButton;

// Sets one field in the text of a JSON object. Numbers are kept as they were typed, since a long id would be rounded.
function withMember(text, name, value) {
  const asTyped = (key, each, context) =>
    typeof each === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : keepDigits(key, each, context);
  try {
    const object = JSON.parse(text.trim() || "{}", asTyped);
    if (Object.getPrototypeOf(object) === Object.prototype) return JSON.stringify({ ...object, [name]: value }, null, 2);
  } catch {} // The error below says what to do.
  throw new Error("The text above isn't a JSON object, so the file's id can't be put into it. Correct it, and run.");
}

async function uploadChosen(picker) {
  const [field, status, chosen] = [document.getElementById(picker.dataset.for), picker.nextElementSibling, [...picker.files]];
  failed.delete(picker);
  if (!chosen.length) return;
  const { member } = picker.dataset;
  if (!member) field.value = "";
  [status.textContent, status.className, picker.disabled] = ["Uploading…", "exulu-quiet", true];
  uploads += 1;
  try {
    const ids = [];
    for (const file of chosen) ids.push((await upload(picker.dataset.url, file, await csrfToken())).id);
    if (member) field.value = withMember(field.value, member, picker.multiple ? ids : ids[0]);
    else field.value = picker.multiple ? JSON.stringify(ids) : ids[0];
    status.textContent = member ? "Uploaded. Its id is in the JSON above." : "Uploaded:";
  } catch (error) {
    failed.add(picker);
    [status.className, heldButton] = ["errornote", undefined];
    showError(status, error);
  }
  [uploads, picker.disabled] = [uploads - 1, false];
  if (uploads || heldButton === undefined) return;
  form.requestSubmit(heldButton);
  heldButton = undefined;
}

for (const picker of form.querySelectorAll("input[type=file]")) {
  picker.onchange = () => uploadChosen(picker);
  document.getElementById(picker.dataset.for).addEventListener("input", () => {
    if (!picker.dataset.member && failed.delete(picker)) picker.value = ""; // What is typed takes the file's place.
  });
}
addEventListener("submit", (event) => {
  if (event.target !== form) return;
  [...failed].forEach(uploadChosen);
  if (!uploads) return;
  heldButton = event.submitter;
  event.preventDefault();
  event.stopPropagation();
}, true);

form.querySelectorAll("textarea").forEach(sendOnEnter);
form.querySelector('[aria-invalid="true"]')?.focus();
