// Conveniences only: every page works without them.
"use strict";

const refreshEvery = 5000;

// A part is left alone while somebody works in it.
function busy(part) {
  const selection = getSelection();
  return part.contains(document.activeElement) || part.querySelector("input:checked, details[open]") ||
    (!selection.isCollapsed && part.contains(selection.anchorNode));
}

function replace(part, fresh) {
  const offsets = [...part.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  part.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((box, i) => { box.scrollLeft = offsets[i] ?? 0; });
}

async function refresh() {
  if (!document.hidden) {
    const answer = await fetch(location.href, { headers: { "Dxp-Refresh": "1" } }).catch(() => null);
    if (answer?.redirected) return location.reload(); // the session has ended
    const text = answer?.ok && await answer.text().catch(() => null);
    document.getElementById("stale").hidden = Boolean(text);
    const page = new DOMParser().parseFromString(text || "", "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh && !busy(part) && !fresh.isEqualNode(part)) replace(part, fresh);
    }
  }
  setTimeout(refresh, refreshEvery);
}

if (document.querySelector("[data-live]")) setTimeout(refresh, refreshEvery);

document.addEventListener("change", ({ target }) => {
  if ("submit" in target.dataset) target.form.requestSubmit();
  if ("all" in target.dataset) {
    for (const box of target.form.elements) if (box.name === target.dataset.all) box.checked = target.checked;
  }
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source); // all that a page without TLS can do
  await navigator.clipboard?.writeText(source.textContent);
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.closest("input, textarea, select")) return;
  event.preventDefault();
  document.querySelector("[role=search] input")?.focus();
});

// The newest slots matter most.
for (const board of document.querySelectorAll(".board")) board.parentElement.scrollLeft = board.scrollWidth;

// On a phone the navigation is a strip, which may hide the current page.
const current = document.querySelector(".side [aria-current]");
if (current) current.closest("nav").scrollLeft = current.offsetLeft - 48;
