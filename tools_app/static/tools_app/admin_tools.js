// The tools on an agent's or a toolset's page: filters, switches, settings fetched when opened, and packing what was touched.
// A long list is searched and paged on the server. Lines that were touched stay in the page, whichever part it shows.
"use strict";

document.addEventListener("DOMContentLoaded", () => {
  const section = document.getElementById("exulu-tools");
  const packed = section?.querySelector("[name=tool_edits]");
  if (!packed) return;

  const all = (selector, within = section) => [...within.querySelectorAll(selector)];
  const [list, elsewhere, said] = ["list", "elsewhere", "said"].map((name) => section.querySelector(`[data-${name}]`));
  const { listUrl } = section.dataset;
  const facts = () => list.querySelector("[data-facts]");
  let tools = all(".exulu-tool");
  const switchOf = (tool) => tool.querySelector(".exulu-switch");
  const isOn = (tool) => switchOf(tool).checked;
  const filterValue = (name) => section.querySelector(`[data-filter=${name}]`).value;
  const touch = (tool) => tool.toggleAttribute("data-touched", true);
  let saving = false;
  let switching = false;
  let loading;
  let typing;
  let shownFor = new URLSearchParams(); // The filters of the list that is shown.

  function count() {
    for (const category of all(".exulu-category")) {
      const own = all(".exulu-tool", category);
      const counter = category.querySelector("[data-count]");
      if (counter) counter.textContent = `${own.filter(isOn).length} of ${own.length} on`;
    }
    const touched = all("[data-touched]").length;
    const notHere = listUrl ? facts().dataset.on - all("[data-was-on]").length : 0;
    section.querySelector("[data-summary]").textContent =
      `${tools.filter(isOn).length + notHere} of ${facts()?.dataset.total ?? tools.length} switched on` + (touched ? `, ${touched} not saved yet` : "");
  }

  function filters() {
    const names = all(".exulu-filters :is(input, select)").map((it) => [it.dataset.filter ?? it.name, it.value]);
    return new URLSearchParams(names.map(([name, value]) => [name === "text" ? "q" : name, value]));
  }

  // While another list is on its way, the buttons that switch the whole of this one would switch the wrong tools.
  function setBusy(busy) {
    list.ariaBusy = busy ? "true" : null;
    for (const button of all("[data-switch-now]")) button.disabled = busy;
  }

  // Shows a page of the list. With `way`, the server first switches the whole list on or off.
  async function load(query, page, way) {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    setBusy(true);
    try {
      let sending = {};
      if (way) {
        const { tokenUrl } = document.querySelector("[data-token-url]").dataset;
        const { token } = await (await fetch(tokenUrl, { redirect: "error" })).json();
        const body = new URLSearchParams({ switch: way, seen: facts().dataset.seen });
        sending = { method: "POST", body, headers: { "X-CSRFToken": token } };
      }
      const reply = await fetch(`${listUrl}&${query}&p=${page}`, { ...sending, redirect: "error", signal });
      if (!reply.ok) throw new Error(reply.statusText);
      const text = await reply.text();
      shownFor = query;
      replaceList(text);
    } catch {
      if (signal.aborted) return;
      const what = way ? "No answer came, so the tools may not have been switched." : "The list didn't load.";
      said.textContent = `${what} Your edits are still here. If you were logged out, log in in another tab. Then try again.`;
    }
    setBusy(false);
  }

  function replaceList(text) {
    const touched = new Map(all("[data-touched]").map((tool) => [tool.dataset.tool, tool]));
    const panels = new Map(all(".exulu-panel:not([hidden])", list).map((it) => [it.parentElement.dataset.tool, it]));
    const focused = document.activeElement;
    elsewhere.append(...touched.values());
    list.innerHTML = text;
    for (const fresh of all(".exulu-tool", list)) {
      const kept = touched.get(fresh.dataset.tool);
      if (!kept) {
        const panel = panels.get(fresh.dataset.tool);
        if (panel) fresh.querySelector(".exulu-panel").replaceWith(panel);
        fresh.querySelector("[data-open]").ariaExpanded = Boolean(panel);
        continue;
      }
      if (isOn(kept) === kept.hasAttribute("data-was-on")) { // Only its settings were edited.
        switchOf(kept).checked = isOn(fresh);
        kept.dataset.version = fresh.dataset.version;
      }
      kept.toggleAttribute("data-was-on", isOn(fresh));
      fresh.replaceWith(kept);
    }
    focused.focus({ preventScroll: true }); // Moving a control takes the focus from it.
    said.textContent = facts().dataset.words;
    prepare();
  }

  function prepare() {
    tools = all(".exulu-tool");
    const narrowing = section.querySelector("[data-narrowing]");
    if (narrowing && !narrowing.contains(document.activeElement)) narrowing.replaceChildren(facts().content);
    for (const control of all("[data-may-change]")) control.disabled = false;
    detach(section);
    count();
  }

  async function switchNow({ dataset: { switchNow: way, size } }) {
    if (!confirm(`Switch ${size} tools ${way} for this ${section.dataset.owner} now?`)) return;
    const asked = String(filters());
    switching = list.inert = true;
    await load(shownFor, facts().dataset.page, way);
    switching = list.inert = false;
    if (document.activeElement === document.body) list.querySelector(`[data-switch-now=${way}]`)?.focus();
    if (String(filters()) === asked) return;
    const outcome = said.textContent;
    await load(filters(), 1);
    said.textContent ||= outcome;
  }

  async function turn(by) {
    await load(shownFor, Number(facts().dataset.page) + Number(by));
    section.scrollIntoView();
    list.querySelector(".exulu-switch:enabled, [data-open]")?.focus({ preventScroll: true });
  }

  function filter() {
    if (switching) return; // A search would cut the request short, so `switchNow` makes it afterwards.
    if (listUrl) {
      setBusy(true);
      loading?.abort();
      clearTimeout(typing);
      typing = setTimeout(() => load(filters(), 1), 200);
      return;
    }
    const words = filterValue("text").toLowerCase().split(/\s+/);
    const [show, type] = [filterValue("show"), filterValue("type")];
    for (const category of all(".exulu-category")) {
      const own = all(".exulu-tool", category);
      const heading = category.querySelector("h3").textContent;
      for (const tool of own) {
        const text = `${heading} ${tool.dataset.alias} ${tool.querySelector(".exulu-about").textContent}`.toLowerCase();
        tool.hidden = !(
          words.every((word) => text.includes(word)) &&
          ["", isOn(tool) ? "on" : "off", tool.dataset.state].includes(show) &&
          ["", tool.dataset.type].includes(type)
        );
      }
      category.hidden = own.every((tool) => tool.hidden);
    }
    section.querySelector("[data-no-match]").hidden = tools.some((tool) => !tool.hidden);
  }

  // A control that names no existing form is not sent as a field of its own, so Django's cap is never reached.
  function detach(within) {
    for (const control of all(".exulu-settings [name], .exulu-filters :is(input, select)", within)) control.setAttribute("form", "none");
  }

  async function setOpen(tool, open) {
    const panel = tool.querySelector(".exulu-panel");
    tool.querySelector("[data-open]").setAttribute("aria-expanded", open);
    panel.hidden = !open;
    if (!open || panel.querySelector(".exulu-settings") || panel.ariaBusy) return;
    panel.ariaBusy = "true";
    panel.textContent = "Loading…";
    try {
      const url = `${section.dataset.settingsUrl}&tool=${encodeURIComponent(tool.dataset.tool)}`;
      const reply = await fetch(url, { redirect: "error" }); // A redirect leads to the login page.
      if (!reply.ok) throw new Error(reply.statusText);
      panel.innerHTML = await reply.text();
      detach(panel);
    } catch {
      panel.textContent = "The settings didn't load. If you were logged out, log in in another tab. Then open them again.";
    }
    panel.ariaBusy = null;
  }

  // What the browser would send for the tool's settings. They join a form of their own for a moment, so that it can say.
  function entriesOf(tool) {
    const form = document.createElement("form");
    form.id = "exulu-one-tool";
    document.body.append(form);
    for (const control of all(".exulu-settings [name]", tool)) control.setAttribute("form", form.id);
    const entries = new FormData(form);
    detach(tool);
    form.remove();
    return entries;
  }

  function encode(tool) {
    const prefix = `tool-${tool.dataset.tool}`;
    const data = new URLSearchParams(entriesOf(tool));
    if (isOn(tool)) data.set(`${prefix}-enabled`, "on");
    data.append(`${prefix}-version`, tool.dataset.version); // Last, since the switch was shown before the settings.
    return data.toString();
  }

  section.addEventListener("input", ({ target }) => {
    const tool = target.closest(".exulu-tool");
    if (target.dataset.filter === "category") for (const it of all("[data-narrowing] select")) it.value = "";
    if (!tool) return filter();
    touch(tool);
    if (target.name === `tool-${tool.dataset.tool}-approval`) {
      tool.querySelector(".exulu-policy").textContent = target.selectedOptions[0].text;
    }
    if (target === switchOf(tool) && target.checked && tool.dataset.state === "needs-settings") setOpen(tool, true);
    count();
  });

  section.addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button?.matches("[data-open]")) {
      setOpen(button.closest(".exulu-tool"), button.getAttribute("aria-expanded") !== "true");
    } else if (button?.matches("[data-switch-now]")) {
      switchNow(button);
    } else if (button?.matches("[data-turn]")) {
      turn(button.dataset.turn);
    } else if (button?.matches("[data-switch-all]")) {
      const on = button.dataset.switchAll === "on";
      for (const tool of all(".exulu-tool:not([hidden])", button.closest(".exulu-category"))) {
        if (switchOf(tool).disabled || isOn(tool) === on) continue;
        switchOf(tool).checked = on;
        touch(tool);
      }
      count();
    }
  });

  packed.form.addEventListener("submit", () => {
    const edits = all("[data-touched]").map((tool) => [tool.dataset.tool, encode(tool)]);
    packed.value = JSON.stringify(Object.fromEntries(edits));
    saving = true;
  });

  window.addEventListener("beforeunload", (event) => {
    if (!saving && section.querySelector("[data-touched]")) event.preventDefault();
  });

  prepare();
  // A source's page links to its tools in this way. The address stays after a save, whose outcome must stay in view.
  if (location.hash.startsWith("#tools=") && !document.querySelector(".errornote")) {
    section.querySelector(`[data-filter=${listUrl ? "category" : "text"}]`).value = location.hash.slice("#tools=".length);
    filter();
    if (!document.querySelector(".messagelist")) section.scrollIntoView();
  }
  // After Django's own script, which runs whenever it arrives and focuses an add page's first field.
  window.addEventListener("load", () => section.querySelector("[aria-invalid=true]")?.focus());
});
