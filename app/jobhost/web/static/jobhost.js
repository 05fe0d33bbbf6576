// Behaviour that pages ask for through data attributes; the content security policy allows no inline script.

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  const source = document.querySelector(button.dataset.copy);
  getSelection().selectAllChildren(source);
  await navigator.clipboard?.writeText(source.textContent); // Absent over plain HTTP, where the selection must do.
});

// A live part does not refresh in a hidden tab, or under a reader who is using it.
document.addEventListener("htmx:beforeRequest", (event) => {
  const part = event.target;
  if (!("live" in part.dataset)) return;
  const selection = getSelection();
  const inUse =
    (!selection.isCollapsed && part.contains(selection.anchorNode)) ||
    part.querySelector("details[open], :focus-visible");
  if (document.hidden || inUse) event.preventDefault();
});
