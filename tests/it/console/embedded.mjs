// Uses the console inside the platform's page, and prints what the frame showed.
import { mkdirSync, writeFileSync } from "node:fs";
import puppeteer from "puppeteer-core";

const [name, executablePath, listed, unlisted, membersLink, receiver] = process.argv.slice(2);
const chrome = {
  browser: "chrome",
  args: [
    "--disable-background-networking",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
    "--test-third-party-cookie-phaseout",
    ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
  ],
  pipe: true,
};
const options = {
  chrome: () => chrome,
  "chrome-without-storage": () => {
    const userDataDir = `${process.env.HOME}/profile`;
    const preferences = { profile: { default_content_setting_values: { cookies: 2 } } };
    mkdirSync(`${userDataDir}/Default`, { recursive: true });
    writeFileSync(`${userDataDir}/Default/Preferences`, JSON.stringify(preferences));
    // Partitioned storage would be allowed even so.
    return { ...chrome, userDataDir, args: [...chrome.args, "--disable-features=ThirdPartyStoragePartitioning"] };
  },
  firefox: () => ({
    browser: "firefox",
    extraPrefsFirefox: {
      "network.cookie.cookieBehavior": 1,
      "network.cookie.CHIPS.enabled": false,
      "network.dns.disabled": true,
    },
  }),
};
const browser = await puppeteer.launch({ executablePath, acceptInsecureCerts: true, ...options[name]() });

/** A frame that changes its site may be replaced, so each look finds it anew. */
async function frameShowing(page, words) {
  const look = "document.readyState === 'complete' && !window.isOld && document.body.innerText";
  let text;
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await new Promise(setImmediate)) {
    const frame = page.mainFrame().childFrames()[0];
    text = await frame?.evaluate(look).catch(() => "");
    if (text && text.includes(words)) return frame;
  }
  throw new Error(`the frame never showed ${words}, but ${text}`);
}

/** Runs a script that leaves the frame's page, and waits for the next to show `words`. */
async function leave(page, frame, script, words) {
  await frame.evaluate(`window.isOld = true; onpageshow = ({ persisted }) => (window.isOld &&= !persisted);
    void setTimeout(() => { ${script} })`);
  return frameShowing(page, words);
}

try {
  const page = await browser.newPage();
  const show = (url) => page.evaluate(`document.querySelector("iframe").src = ${JSON.stringify(url)}`);
  await page.goto(listed, { waitUntil: "domcontentloaded" });
  await frameShowing(page, "No destinations yet");
  await show(membersLink);
  const membersAddress = await (await frameShowing(page, "Only an owner")).evaluate("location.href");

  await page.goto(listed, { waitUntil: "domcontentloaded" });
  let frame = await frameShowing(page, "No destinations yet");
  const ownersLink = await page.evaluate(`document.querySelector("iframe").src`);
  const keepsCookies = await frame.evaluate("(document.cookie = 'a=1; SameSite=None; Secure', document.cookie !== '')");
  const carrier = await frame.evaluate(
    "document.querySelector('[name=frame_secret]') ? (window.name ? 'name' : 'storage') : 'cookie'",
  );
  await frame.type("#name", "Orders");
  await frame.type("#url", "ftp://127.0.0.1/");
  frame = await leave(page, frame, "document.querySelector('#url').form.requestSubmit()", "No destinations yet");
  await frame.evaluate("document.querySelector('#url').value = ''");
  await frame.type("#url", `${receiver}\n`);
  frame = await frameShowing(page, "Copy the signing secret");
  await frame.waitForSelector("button[data-copy]:not([hidden])");
  const shown = await frame.evaluate("document.body.innerText");

  frame = await leave(page, frame, "document.querySelector('nav a[href$=deliveries]').click()", "No deliveries yet");
  frame = await leave(page, frame, "location.reload()", "No deliveries yet");
  frame = await leave(page, frame, "history.back()", "Orders");
  const afterBack = await frame.evaluate("document.body.innerText");

  const tab = await browser.newPage();
  await tab.goto(await frame.evaluate("document.querySelector('nav a[href$=deliveries]').href"));
  await tab.waitForSelector("[data-frame]:not(.automatic)");
  const inTab = await tab.evaluate("document.body.innerText");
  await tab.close();

  frame = await leave(page, frame, "document.querySelector('td a').click()", "Save changes");
  await frame.waitForFunction("document.querySelector('time').title", { polling: 20 });
  await frame.type("#name", "Half typed");
  await frame.evaluate("document.querySelector('#filter').form.requestSubmit()");
  frame = await frameShowing(page, "The destination has no filter");
  const unsaved = await frame.evaluate("document.querySelector('#name').value.replace('Orders', '')");

  await show(membersAddress);
  await frameShowing(page, "This session has ended");
  await show(ownersLink);
  await frameShowing(page, "Orders");

  await page.goto(unlisted);
  const frames = page.mainFrame().childFrames();
  const refused = await Promise.all(frames.map((frame) => frame.evaluate("document.title").catch(() => "")));

  // A browser may bring back the frame's last address in place of the page's new link. A frame's name is gone by then.
  await page.evaluate("void setTimeout(() => history.back())");
  await frameShowing(page, carrier === "name" ? "Reload the page" : "Orders");
  await page.reload({ waitUntil: "domcontentloaded" });
  await frameShowing(page, "Orders");
  console.log(JSON.stringify({ keepsCookies, carrier, shown, afterBack, inTab, unsaved, refused }));
} finally {
  await browser.close();
}
