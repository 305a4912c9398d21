// A source's page: it is loaded again when a sync has ended, unless something is ticked or typed on it.
const EVERY_MS = 700;
const note = document.getElementById("exulu-syncing");

// Enter on a checkbox would press the form's first button.
document.getElementById("exulu-proposals")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
});

// "All" must not mean more than the filters show. If they have been changed, the list that they choose is shown first.
const filters = document.querySelector(".exulu-filters");
const chosen = () => String(new URLSearchParams(new FormData(filters)));
const listed = filters && chosen();
document.getElementById("exulu-proposals")?.addEventListener("submit", (event) => {
  if (!event.submitter.value.endsWith("-all") || chosen() === listed) return;
  event.preventDefault();
  filters.requestSubmit();
});

async function isSyncing() {
  const reply = await fetch(`${location.pathname}?is_syncing`, { redirect: "error" });
  return reply.status !== 404 && (await reply.json()).is_syncing;
}

if (note) {
  let isTouched = false;
  document.getElementById("content").addEventListener("input", () => (isTouched = true));
  do await new Promise((wake) => setTimeout(wake, EVERY_MS));
  while (document.hidden || (await isSyncing().catch(() => true))); // The network or the login may come back.
  if (isTouched) note.textContent = "The sync has ended. Load the page again to see what it found.";
  else location.reload();
}
