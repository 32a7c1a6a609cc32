// The page reads well without this. It unfolds what a link leads to, which not every browser does.
"use strict";

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  for (let each = target; each; each = each.parentElement) {
    if (each.tagName === "DETAILS") each.open = true;
  }
  target.scrollIntoView();
}

addEventListener("hashchange", () => reveal(location.hash));

// A link to the address that is already shown changes no hash, though its fold may be shut again.
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (link && link.hash === location.hash) reveal(link.hash);
});

for (const button of document.querySelectorAll("button[data-folds]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const opens = button.dataset.folds === "open";
    for (const fold of document.querySelectorAll(opens ? ".episodes details" : ".episode")) {
      fold.open = opens;
    }
  });
}

reveal(location.hash);
