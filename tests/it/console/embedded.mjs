// Adds a destination inside the platform's page, and prints what each page's frame showed.
import puppeteer from "puppeteer-core";

const [name, executablePath, listed, unlisted, receiver] = process.argv.slice(2);
const options = {
  chrome: {
    args: [
      "--disable-background-networking",
      "--disable-gpu",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
      "--test-third-party-cookie-phaseout",
      ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
    ],
    pipe: true,
  },
  firefox: { extraPrefsFirefox: { "network.cookie.cookieBehavior": 1, "network.dns.disabled": true } },
};
const browser = await puppeteer.launch({ browser: name, executablePath, acceptInsecureCerts: true, ...options[name] });

/** A frame that changes its site may be replaced, so each look finds it anew. */
async function frameShowing(page, words) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await new Promise(setImmediate)) {
    const frame = page.mainFrame().childFrames()[0];
    const text = await frame?.evaluate("document.readyState === 'complete' && document.body.innerText").catch(() => "");
    if (text && text.includes(words)) return frame;
  }
  throw new Error(`the frame never showed ${words}`);
}

try {
  const page = await browser.newPage();
  await page.goto(listed, { waitUntil: "domcontentloaded" });
  const form = await frameShowing(page, "No destinations yet");
  const keepsCookies = await form.evaluate("(document.cookie = 'a=1; SameSite=None; Secure', document.cookie !== '')");
  await form.type("#name", "Orders");
  await form.type("#url", `${receiver}\n`);
  const added = await frameShowing(page, "Copy the signing secret");
  const shown = await added.evaluate("document.body.innerText");

  await page.goto(unlisted);
  const frames = page.mainFrame().childFrames();
  const refused = await Promise.all(frames.map((frame) => frame.evaluate("document.title").catch(() => "")));
  console.log(JSON.stringify({ keepsCookies, shown, refused }));
} finally {
  await browser.close();
}
