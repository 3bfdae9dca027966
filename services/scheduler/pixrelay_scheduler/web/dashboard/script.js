// Every link and button works without this. It keeps a page current, and stops a double click.
const content = (page) => page.querySelector("main");
const progress = (page) => page.getElementById("progress");
let shown = content(document).innerHTML;

const isInUse = () => document.querySelector(":popover-open, textarea:focus") || String(getSelection());

function replaceWith(page) {
  const next = content(page), html = next.innerHTML;
  document.querySelector("footer").replaceWith(page.querySelector("footer"));
  document.title = page.title;
  content(document).dataset.refresh = next.dataset.refresh;
  if (progress(document) && progress(page)) return progress(document).replaceWith(progress(page)); // spares the form
  if (html === shown) return;
  // What the reader has unfolded, unblurred or focused stays so.
  for (const { id } of content(document).querySelectorAll("details[open]")) page.getElementById(id)?.setAttribute("open", "");
  for (const { id } of content(document).querySelectorAll(":checked[id]")) page.getElementById(id)?.setAttribute("checked", "");
  const focused = content(document).querySelector(":focus")?.outerHTML;
  content(document).replaceWith(next);
  if (focused) [...next.querySelectorAll("a, button, summary")].find((each) => each.outerHTML === focused)?.focus({ preventScroll: true });
  shown = html;
}

async function refresh() {
  let problem = "The scheduler does not answer";
  try {
    // A relative address would inherit a password that was typed into the address bar.
    const answer = await fetch(location.origin + location.pathname + location.search, {
      headers: { "X-Pixrelay-Refresh": "1" },
      signal: AbortSignal.timeout(30_000),
    });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const isAnswered = answer.ok || progress(document); // long work may end in an error
    if (isAnswered && !isInUse()) replaceWith(page);
    if (answer.status === 401) content(document).dataset.refresh = 0; // or it would ask for ever
    problem = isAnswered ? "" : content(page).querySelector("h1").textContent;
  } catch {
    // There was no answer, or a proxy's.
  }
  const stale = document.getElementById("stale");
  stale.hidden = !problem || problem === document.querySelector("h1").textContent;
  stale.querySelector("b").textContent = `${problem}.`;
}

(async () => {
  for (let seconds; (seconds = Number(content(document).dataset.refresh)); ) {
    await new Promise((wake) => setTimeout(wake, seconds * 1000));
    if (!document.hidden && !isInUse()) await refresh();
  }
})();

addEventListener("submit", ({ target, submitter }) => {
  if (target.method === "post") submitter.disabled = true;
});
addEventListener("pageshow", () => {
  for (const button of document.querySelectorAll("form :disabled")) button.disabled = false;
});
