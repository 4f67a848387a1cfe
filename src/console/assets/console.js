// Conveniences only: in a current browser every page and form works without this file.

/** @param {HTMLTimeElement} time */
function showInLocalZone(time) {
  const options = /** @type {const} */ ({ dateStyle: "medium", timeStyle: "medium" });
  time.title = time.textContent ?? "";
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, options);
}

/** The page has it in UTC, and gets it back with an offset. A date alone is a whole local day. @param {Element} field */
function editInLocalZone(field) {
  const [date, clock] = field.querySelectorAll("input");
  const isEnd = field.matches(".end");
  if (date.defaultValue) {
    const time = new Date(`${date.defaultValue}T${clock.defaultValue}Z`);
    const local = time.getTime() - time.getTimezoneOffset() * 60_000;
    const isMidnight = local % 86_400_000 === 0;
    const shown = new Date(isMidnight && isEnd ? local - 1 : local).toISOString();
    date.value = shown.slice(0, 10);
    clock.value = isMidnight ? "" : shown.slice(11, 19);
  }
  field.querySelector(".zone")?.remove();
  date.form?.addEventListener("formdata", ({ formData }) => {
    if (!date.value) return;
    formData.set(date.name, new Date(`${date.value}T${clock.value || (isEnd ? "24:00" : "00:00")}`).toISOString());
    formData.delete(clock.name);
  });
}

/** @param {HTMLButtonElement} button */
function enableCopying(button) {
  const source = document.getElementById(button.dataset.copy ?? "");
  const label = button.textContent;
  if (!source) return;
  button.hidden = false;
  button.addEventListener("click", async () => {
    // Where the browser withholds the clipboard, the selection is left ready for Ctrl+C.
    getSelection()?.selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent ?? "");
    button.textContent = button.dataset.copied ?? label;
    setTimeout(() => (button.textContent = label), 2000);
  });
}

/** @param {HTMLFormElement} form */
function watchPosting(form) {
  form.addEventListener("input", () => form.toggleAttribute("data-unsaved", form.matches(".fields")));
  form.addEventListener("submit", (event) => {
    // A double click must not add a destination twice.
    if (form.ariaBusy) return event.preventDefault();
    form.ariaBusy = "true";
    const cards = [...document.querySelectorAll(".card:has([data-unsaved])")].filter((card) => !card.contains(form));
    if (cards.length === 0 || !form.closest("main")) return;
    event.preventDefault();
    postKeeping(cards, form, event.submitter).finally(() => (form.ariaBusy = null));
  });
  addEventListener("pageshow", () => (form.ariaBusy = null));
}

/**
 * Shows the page that the form leads to, with these cards as they are now. What was typed there is neither lost nor stored.
 * @param {Element[]} cards @param {HTMLFormElement} form @param {HTMLElement | null} button
 */
async function postKeeping(cards, form, button) {
  const url = new URL(button?.getAttribute("formaction") ?? form.action, location.href);
  // A browser posts each line break as two characters, and a frame with no cookie needs its secret after the redirect too.
  const typed = [...new FormData(form, button)].map(([name, value]) => [name, `${value}`.replace(/\r?\n/g, "\r\n")]);
  const body = new URLSearchParams(typed);
  const reply = await fetch(url, { method: "POST", body, headers: { "outhook-frame": body.get("frame_secret") ?? "" } });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.redirected) history.replaceState(null, "", reply.url);
  document.title = page.title;
  document.body = page.body;
  scrollTo(0, 0);
  enhance();
  const focused = document.activeElement;
  for (const card of cards) document.getElementById(card.id)?.replaceWith(card);
  (focused === document.body ? document.getElementById(url.hash.slice(1)) : focused)?.scrollIntoView();
}

/** @param {HTMLDetailsElement} menu */
function closeWhenLeft(menu) {
  addEventListener("click", (event) => (menu.open &&= event.composedPath().includes(menu)));
  addEventListener("keydown", (event) => (menu.open &&= event.key !== "Escape"));
}

/** For browsers that do not know `commandfor` yet. @param {Element} button */
function commandDialog(button) {
  const dialog = document.getElementById(button.getAttribute("commandfor") ?? "");
  if (!(dialog instanceof HTMLDialogElement) || "command" in button) return;
  button.addEventListener("click", () => (dialog.open ? dialog.close() : dialog.showModal()));
}

function enhance() {
  document.querySelectorAll("[commandfor]").forEach(commandDialog);
  document.querySelectorAll("time").forEach(showInLocalZone);
  document.querySelectorAll(".moment").forEach(editInLocalZone);
  document.querySelectorAll("button").forEach(enableCopying);
  [...document.forms].filter((form) => form.method === "post").forEach(watchPosting);
  [...document.querySelectorAll("details")].filter((it) => it.matches(".menu")).forEach(closeWhenLeft);
  // A count is of the fields as they were.
  document.getElementById("selection")?.addEventListener("input", () => {
    document.getElementById("question")?.classList.add("changed");
  });

  // On a phone the tabs scroll sideways, and the current one may lie out of sight.
  const tab = document.querySelector("nav [aria-current]");
  tab?.parentElement?.scrollBy(tab.getBoundingClientRect().left - innerWidth / 3, 0);

  // A frame of another site ignores `autofocus`, which is what brings a refusal into view.
  /** @type {HTMLElement | null} */ (document.querySelector("[autofocus]:not(dialog *)"))?.focus();
}

enhance();

// Browsers keep even a no-store page for the Back button.
addEventListener("pagehide", () => document.getElementById("secret")?.closest(".notice")?.remove());
