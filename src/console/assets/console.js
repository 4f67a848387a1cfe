// Conveniences only: in a current browser every page and form works without this file.

/** @param {HTMLTimeElement} time */
function showInLocalZone(time) {
  const options = /** @type {const} */ ({ dateStyle: "medium", timeStyle: "medium" });
  time.title = time.textContent ?? "";
  time.textContent = new Date(time.dateTime).toLocaleString(document.documentElement.lang, options);
}

/** The page has it in UTC, and gets it back with an offset. @param {HTMLInputElement} input */
function editInLocalZone(input) {
  if (input.type !== "datetime-local") return;
  if (input.defaultValue) {
    const time = new Date(`${input.defaultValue}Z`);
    input.value = new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  }
  input.labels?.[0]?.querySelector(".zone")?.remove();
  input.form?.addEventListener("formdata", ({ formData }) => {
    if (input.value) formData.set(input.name, new Date(input.value).toISOString());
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

/** A double click must not add a destination twice. @param {HTMLFormElement} form */
function submitOnce(form) {
  form.addEventListener("submit", (event) => {
    if (form.ariaBusy) event.preventDefault();
    form.ariaBusy = "true";
  });
  addEventListener("pageshow", () => (form.ariaBusy = null));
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

document.querySelectorAll("[commandfor]").forEach(commandDialog);
document.querySelectorAll("time").forEach(showInLocalZone);
document.querySelectorAll("input").forEach(editInLocalZone);
document.querySelectorAll("button").forEach(enableCopying);
[...document.forms].filter((form) => form.method === "post").forEach(submitOnce);
[...document.querySelectorAll("details")].filter((it) => it.matches(".menu")).forEach(closeWhenLeft);

// On a phone the tabs scroll sideways, and the current one may lie out of sight.
const tab = document.querySelector("nav [aria-current]");
tab?.parentElement?.scrollBy(tab.getBoundingClientRect().left - innerWidth / 3, 0);

// A frame of another site ignores `autofocus`, which is what brings a refusal into view.
/** @type {HTMLElement | null} */ (document.querySelector("[autofocus]:not(dialog *)"))?.focus();

// Browsers keep even a no-store page for the Back button.
addEventListener("pagehide", () => document.getElementById("secret")?.closest(".notice")?.remove());
