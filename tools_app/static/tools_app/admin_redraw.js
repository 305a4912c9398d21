// Makes a part of the page what the server would send now. Only what differs is touched, so that the focus, the
// scrolling and what is unfolded stay.

export async function redraw(part) {
  const reply = await fetch(location.href, { redirect: "error" });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(part.id);
  if (!(reply.ok && fresh)) throw new Error(`The server answered ${reply.status}.`);

  const before = part.querySelector("[name=reason]");
  const [typed, hadFocus] = [before?.value, before === document.activeElement];
  patch(part, fresh);
  const after = part.querySelector("[name=reason]");
  if (!(before && after) || after === before) return;
  after.value = typed;
  if (hadFocus) after.focus();
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element) || shown.nodeName !== fresh.nodeName) return shown.replaceWith(fresh);
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);

  const [old, wanted] = [[...shown.childNodes], [...fresh.childNodes]];
  for (const extra of old.slice(wanted.length)) extra.remove();
  wanted.forEach((node, place) => (old[place] ? patch(old[place], node) : shown.append(node)));
}
