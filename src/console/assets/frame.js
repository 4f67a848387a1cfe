// A frame's way in, and its session where it can keep no cookie. frame.rs has the server's side.

/**
 * Gives undefined where the browser refuses a frame this storage.
 * @param {"localStorage" | "sessionStorage"} kind @param {string} key @param {string} [value] kept if there is none yet
 */
function stored(kind, key, value) {
  try {
    if (value && !window[kind].getItem(key)) window[kind].setItem(key, value);
    return window[kind].getItem(key) ?? undefined;
  } catch {
    return undefined;
  }
}

/** By the mark the server ends what another person left open in this browser. @param {HTMLFormElement} form */
function begin(form) {
  const mark = /** @type {HTMLInputElement} */ (form.elements.namedItem("mark"));
  const key = "outhook_browser";
  mark.value = stored("localStorage", key, mark.value) ?? stored("sessionStorage", key, mark.value) ?? mark.value;
  form.submit();
}

/** @param {string} frame @param {string} secret @param {string} landing */
function keep(frame, secret, landing) {
  if (stored("sessionStorage", frame, secret) !== secret) {
    // A frame's name outlasts its pages and needs no permission. A tab's would go along to other sites.
    if (self === top) return reveal();
    window.name = secret;
  }
  location.replace(landing);
}

/** Shows the page that this address gives with the secret. @param {string} frame */
async function load(frame) {
  const secret = stored("sessionStorage", frame) ?? window.name;
  if (!secret.startsWith("ohk_")) return reveal();
  const reply = await fetch(location.href, { headers: { "outhook-frame": secret } });
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.redirected) history.replaceState(null, "", reply.url);
  for (const { name, value } of [...page.documentElement.attributes]) document.documentElement.setAttribute(name, value);
  document.title = page.title;
  document.body = page.body;
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  const script = page.head.querySelector("script")?.src;
  if (script) await import(script);
}

/** What the page says for the case that it cannot go on by itself. */
function reveal() {
  step.classList.remove("automatic");
}

const step = /** @type {HTMLElement} */ (document.querySelector(".automatic"));
const { frame = "", secret, landing } = step.dataset;
if (step instanceof HTMLFormElement) begin(step);
else if (secret && landing) keep(frame, secret, landing);
else load(frame).catch(reveal);

export {};
