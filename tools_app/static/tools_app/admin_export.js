// An export is of what the search form holds, whether or not Search was pressed.
const search = document.querySelector(".exulu-log-search");
const form = document.querySelector("form[data-download]");

form?.addEventListener("submit", (event) => {
  if (!search.reportValidity()) return event.preventDefault(); // A date that is half typed would count as none.
  const address = new URL(form.action);
  address.search = new URLSearchParams(new FormData(search));
  form.action = address;
});
