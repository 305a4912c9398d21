// A rule's form. Conditions are picked here, and the server writes their CEL, the sentence and the trial.
"use strict";

{
  const { previewUrl, stored } = document.currentScript.dataset;
  const form = document.getElementById("rule_form");
  const field = (name) => form.elements[name];
  const preview = document.getElementById("exulu-preview");
  let offered = { inputs: [], comparisons: [], groups: [] };
  let rows = []; // It is null while the expression is an expert's own.

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function select(label, options, value, onChange) {
    const made = element("select", { ariaLabel: label }, ...options.map(([key, words]) => new Option(words, key)));
    made.value = value;
    made.addEventListener("change", () => onChange(made.value));
    return made;
  }

  const button = (words, onclick) => element("button", { type: "button", onclick }, words);
  const keyOf = (path) => JSON.stringify(path);
  const inputOf = (row) => offered.inputs.find((input) => keyOf(input.path) === keyOf(row.path));
  const kindOf = (row) => (row.path.length ? inputOf(row)?.kind : "user");
  const comparisonsFor = (row) => offered.comparisons.filter(({ kinds }) => kinds.includes(kindOf(row)));

  // The picked conditions

  const list = element("div", { className: "exulu-when" });
  const expression = element("details", {}, element("summary", {}, "The condition as an expression"));

  function rowFor(path) {
    const row = { path, value: "", every: false, if_missing: "applies" };
    const names = comparisonsFor(row).map(({ name }) => name);
    row.comparison = kindOf(row) === "text" ? "one_of" : names[0];
    if (!path.length) row.value = offered.groups[0] ?? "";
    return row;
  }

  function picked({ redraw = true } = {}) {
    field("picks").value = JSON.stringify(rows);
    if (redraw) drawRows();
    refreshSoon();
  }

  function valueControl(row) {
    const change = (value) => ((row.value = value), picked({ redraw: false }));
    if (!row.path.length) {
      const names = [...new Set([...offered.groups, row.value])];
      return select("Group", names.map((name) => [name, name]), row.value, change);
    }
    const several = ["one_of", "none_of"].includes(row.comparison);
    const placeholder = inputOf(row)?.choices.join(", ") || (several ? "Values, with commas" : "");
    return element("input", { type: "text", ariaLabel: "Value", value: row.value, placeholder, oninput: (event) => change(event.target.value) });
  }

  function drawRow(row, index) {
    const input = inputOf(row);
    const set = (name, read = (value) => value) => (value) => ((row[name] = read(value)), picked());
    const subjects = [...offered.inputs.map(({ path, label }) => [keyOf(path), label]), ["[]", "The user"]];
    if (row.path.length && !input) subjects.unshift([keyOf(row.path), row.path.join(".")]);
    const comparisons = comparisonsFor(row);
    const controls = [
      index ? "and" : "",
      input?.in_list ? select("Which items", [["", "any item of"], ["every", "every item of"]], row.every ? "every" : "", set("every", Boolean)) : "",
      select("Input", subjects, keyOf(row.path), (key) => ((rows[index] = rowFor(JSON.parse(key))), picked())),
      select("Comparison", comparisons.map(({ name, words }) => [name, words]), row.comparison, set("comparison")),
    ];
    if (comparisons.find(({ name }) => name === row.comparison)?.has_value) controls.push(valueControl(row));
    if (input?.is_optional && (input.in_list || !["missing", "given"].includes(row.comparison))) {
      controls.push(select("If it is missing", [["applies", "or is missing"], ["skips", "and is not missing"]], row.if_missing, set("if_missing")));
    }
    controls.push(button("Remove", () => (rows.splice(index, 1), picked())));
    return element("div", { className: "exulu-pick", role: "group", ariaLabel: `Condition ${index + 1}` }, ...controls);
  }

  function drawRows() {
    const controls = () => [...list.querySelectorAll(".exulu-pick :is(select, input, button), .exulu-when > button")];
    const focused = controls().indexOf(document.activeElement);
    for (const child of [...list.children]) if (child !== expression) child.remove();
    if (rows) {
      const add = () => (rows.push(rowFor(offered.inputs.find(({ kind }) => kind !== "other")?.path ?? [])), picked());
      expression.before(...rows.map(drawRow), button("Add a condition", add));
    } else {
      expression.open = true;
    }
    controls()[focused]?.focus();
  }

  // A total's amount and its owner are picked too, or typed as an expression.

  const OWN = "own expression";
  const choosers = new Map();

  function drawChooser(name, options) {
    const input = field(name);
    const isOwn = !options.some(([key]) => key === input.value) || choosers.get(name)?.value === OWN;
    const chooser = select(`${input.labels[0].textContent.replace(":", "")}, from a list`, [...options, [OWN, "An expression"]], isOwn ? OWN : input.value, (value) => {
      input.hidden = value !== OWN;
      if (value !== OWN) input.value = value;
      refreshSoon();
    });
    input.hidden = !isOwn;
    if (choosers.has(name)) choosers.get(name).replaceWith(chooser);
    else input.before(element("div", { className: "exulu-choice" }, chooser));
    chooser.after(input);
    choosers.set(name, chooser);
  }

  function drawChoosers() {
    const inputs = (...kinds) => offered.inputs.filter((input) => kinds.includes(input.kind) && !input.in_list);
    drawChooser("total_of", [["", "The number of calls"], ...inputs("number").map(({ cel, label }) => [cel, label])]);
    const owners = [["", "Everybody together"], ["user.username", "Each user"], ["agent", "Each agent"], ["tool.id", "Each tool"]];
    drawChooser("total_by", [...owners, ...inputs("text", "number").map(({ cel, label }) => [cel, `Each ${label}`])]);
  }

  function drawSuggestions(name, tools) {
    const input = field(name);
    const take = (id) => {
      input.value = [...input.value.split(",").slice(0, -1).map((each) => each.trim()), id].join(", ");
      input.focus();
      refreshSoon();
    };
    input.closest(".form-row").querySelector(".exulu-suggestions").replaceChildren(...tools.map(([id, title]) => button(`${title} (${id})`, () => take(id))));
  }

  function hideWhatMeansNothing() {
    const hide = (names, hidden) => names.forEach((name) => (field(name).closest(".form-row").hidden = hidden));
    hide(["reviewer_group", "approvals"], field("then").value !== "review");
    hide(["total_over", "total_of", "total_by"], !field("total_per").value);
  }

  // The server's answer

  let timer;
  let request;

  async function ask(signal, more = {}) {
    const body = new FormData(form);
    for (const [name, value] of Object.entries({ stored, ...more })) body.set(name, value);
    const reply = await fetch(previewUrl, { method: "POST", body, signal, redirect: "error" });
    if (!reply.ok) throw new Error(reply.statusText);
    return reply.json();
  }

  function show(answer) {
    const before = JSON.stringify([offered.inputs, rows]);
    const isFirst = !offered.comparisons.length;
    offered = answer;
    if (field("picks").value) field("when").value = answer.when;
    else rows = answer.rows;
    if (isFirst || JSON.stringify([offered.inputs, rows]) !== before) {
      drawRows();
      drawChoosers();
    }
    for (const [name, tools] of Object.entries(answer.suggestions)) drawSuggestions(name, tools);
    preview.innerHTML = answer.html;
  }

  async function refresh() {
    const { signal } = (request = new AbortController());
    try {
      const answer = await ask(signal);
      show(answer);
      if (answer.can_be_tried) preview.innerHTML = (await ask(signal, { trial: "on" })).html;
    } catch {
      if (signal.aborted) return;
      preview.textContent = "The server didn't answer, or you are logged out, so the rule can't be shown.";
    }
    preview.ariaBusy = false;
  }

  function refreshSoon() {
    request?.abort();
    clearTimeout(timer);
    preview.ariaBusy = true;
    timer = setTimeout(refresh, 400);
  }

  function start(when) {
    when.replaceWith(list);
    list.append(expression);
    expression.append(when, document.getElementById("id_when_helptext").firstElementChild);
    expression.open = Boolean(form.querySelector(".field-when .errorlist"));
    for (const name of ["tools", "after"]) field(name).closest(".form-row").append(element("div", { className: "exulu-suggestions" }));

    when.addEventListener("input", () => (field("picks").value = ""));
    form.addEventListener("change", hideWhatMeansNothing);
    form.addEventListener("input", (event) => event.target.name && event.target.name !== "id" && refreshSoon());
    hideWhatMeansNothing();
    // After Back, the browser puts what was typed into the controls only once this script has run.
    window.addEventListener("pageshow", () => {
      if (field("picks").value) rows = JSON.parse(field("picks").value);
      hideWhatMeansNothing();
      refresh();
    });
  }

  if (field("when")) start(field("when")); // Somebody who may only view the rule has no controls.
}
