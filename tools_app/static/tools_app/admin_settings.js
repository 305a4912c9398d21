// Keeps a setting's control and its "Use the default" box in step.
"use strict";

document.addEventListener("input", ({ target }) => {
  const setting = target.closest("[data-setting]");
  const box = setting?.querySelector(".exulu-default input");
  if (!box) return;
  if (target !== box) {
    box.checked = false;
  } else if (box.checked) {
    const control = setting.querySelector("input, select, textarea");
    if (control.type === "checkbox") control.checked = setting.dataset.default === "on";
    else control.value = setting.dataset.default;
  }
});

// A variable that was made in another tab joins the pickers on coming back.
async function refreshVariables() {
  const pickers = [...document.querySelectorAll("[data-variables-url] select:enabled")];
  if (!pickers.length) return;
  const url = pickers[0].closest("[data-variables-url]").dataset.variablesUrl;
  const reply = await fetch(url, { redirect: "manual" }).catch(() => null);
  if (!reply?.ok) return;
  const { variables } = await reply.json();
  for (const picker of pickers) {
    const known = new Set([...picker.options].map((option) => option.value));
    for (const [key, label] of variables) if (!known.has(String(key))) picker.add(new Option(label, key));
  }
}

window.addEventListener("focus", refreshVariables);
document.addEventListener("focusin", ({ target }) => target.matches("[data-variables-url] select") && refreshVariables());

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[data-preview-url]")) (await import(target.dataset.script)).show(target);
});

// A link may lead to one control, which may be folded away.
window.addEventListener("load", () => {
  const control = document.querySelector(".exulu-settings :target");
  control?.closest("details")?.setAttribute("open", "");
  control?.scrollIntoView({ block: "center" });
  control?.focus();
});
