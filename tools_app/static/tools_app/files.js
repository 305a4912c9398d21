// Uploads files, and shows them as templates/tools_app/files.html does. A name is only ever put on the page as text.
const PICTURES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PREVIEW_BYTES = 10 * 2 ** 20;

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

// Gives the stored file, or throws an Error that a person can read.
export async function upload(url, file, csrfToken) {
  const body = new FormData();
  body.append("file", file);
  const reply = await fetch(url, { method: "POST", headers: { "X-CSRFToken": csrfToken }, body }).catch(() => null);
  const answer = await reply?.json().catch(() => null);
  if (reply?.ok && answer) return answer;
  throw new Error(`${file.name} was not uploaded. ${answer?.detail ?? "The server didn't take it."}`);
}

export function showFiles(list, files = []) {
  const ids = files.map((file) => file.id).join();
  list.hidden = !files.length;
  if (list.dataset.ids === ids) return; // Or each picture would be loaded again.
  list.dataset.ids = ids;
  list.replaceChildren(...files.map(item));
}

// The `size` of a message's attachment isn't known.
function item({ id, name, media_type: type, size, url }) {
  const path = new URL(url, location).pathname; // The cookie goes only to the address at which this page was opened.
  const node = element("li");
  const bytes = size === undefined ? "" : `${size.toLocaleString("en")} bytes, `;
  const facts = `${type}, ${bytes}id ${id}`; // A call's inputs name a file only by its id.
  node.append(element("a", { href: path, textContent: name }), " ", element("small", { textContent: facts }));
  if (PICTURES.includes(type) && (size ?? 0) <= PREVIEW_BYTES) node.append(element("img", { src: path, alt: name }));
  return node;
}
