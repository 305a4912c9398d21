// A schedule's form. The server puts the expression into words while it is typed.
"use strict";

{
  const { timesUrl } = document.currentScript.dataset;
  const form = document.getElementById("schedule_form");
  const { cron, time_zone: zone } = form.elements;
  const plan = document.getElementById("exulu-plan");
  let timer;
  let request;

  async function refresh() {
    const { signal } = (request = new AbortController());
    const query = new URLSearchParams({ cron: cron.value, time_zone: zone.value });
    try {
      const reply = await fetch(`${timesUrl}?${query}`, { signal, redirect: "error" });
      if (!reply.ok) throw new Error(reply.statusText);
      plan.innerHTML = await reply.text();
    } catch {
      if (!signal.aborted) plan.textContent = "The server didn't answer, or you are logged out, so the times can't be shown.";
    }
  }

  function refreshSoon() {
    request?.abort();
    clearTimeout(timer);
    timer = setTimeout(refresh, 300);
  }

  for (const control of [cron, zone]) control?.addEventListener("input", refreshSoon);

  // These buttons act on what is stored, and would leave the page without its edits.
  function requireSaving() {
    for (const button of document.querySelectorAll("[form=exulu-act]")) Object.assign(button, { disabled: true, title: "Save your edits first." });
  }

  form.addEventListener("input", requireSaving);
  if (form.querySelector(".errornote")) requireSaving();
}
