// Shows a recent result before and after the settings on a tool's form, and writes the expression for ticked fields.
const TYPING_MS = 300;
const previews = new WeakMap();

export function show(button) {
  if (!previews.has(button)) previews.set(button, start(button));
  previews.get(button)();
}

function start(button) {
  const section = button.closest(".exulu-result");
  const part = (name) => section.querySelector(`[data-part="${name}"]`);
  const select = section.querySelector("[name$=result_select]");
  let call = "";
  let loading;
  let typing;

  function query(byTicks) {
    const asked = new URLSearchParams({ call });
    for (const control of section.querySelectorAll("[name]")) {
      if (control.type !== "checkbox" || control.checked) asked.append(control.name.split("-").pop(), control.value);
    }
    if (byTicks) {
      asked.delete("result_select");
      asked.set("ticked", [...part("fields").querySelectorAll(":checked")].map((box) => box.dataset.number).join(" "));
    }
    return asked;
  }

  function showFields(fields) {
    const labels = fields.map(({ name, is_kept }, number) => {
      const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: is_kept, disabled: select.disabled });
      box.dataset.number = number;
      const label = document.createElement("label");
      label.append(box, ` ${name}`);
      return label;
    });
    part("fields").replaceChildren(...labels);
  }

  async function load(byTicks) {
    clearTimeout(typing);
    loading?.abort();
    const { signal } = (loading = new AbortController());
    let preview;
    try {
      const reply = await fetch(`${button.dataset.previewUrl}&${query(byTicks)}`, { redirect: "error", signal });
      preview = await reply.json();
    } catch {
      if (signal.aborted) return;
      preview = { problem: "The result didn't load. If you were logged out, log in in another tab. Then try again." };
    }
    part("said").textContent = preview.problem || preview.about;
    part("said").className = preview.problem ? "exulu-note" : "exulu-quiet";
    part("preview").hidden = !preview.call;
    call = preview.call ?? "";
    if (!call) return;
    if (byTicks) select.value = preview.select;
    else showFields(preview.fields);
    for (const side of ["before", "after"]) {
      part(side).textContent = preview[side].text;
      part(`${side}-size`).textContent = preview[side].size;
    }
  }

  section.addEventListener("input", ({ target }) => {
    if (target.dataset.number) return load(true);
    clearTimeout(typing);
    if (target === select) loading?.abort(); // An answer to earlier ticks would overwrite what is typed.
    typing = setTimeout(load, TYPING_MS);
  });

  return () => {
    call = "";
    load(false);
  };
}
