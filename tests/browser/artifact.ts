// Usage: node artifact.ts URL absent|loaded. Opens the tray tests' HTML artifact, and follows its link.
import assert from "node:assert/strict";
import { launch, newPage, picture } from "./chromium.ts";

const [url = "", library = ""] = process.argv.slice(2);
await using browser = await launch();
const page = await newPage(browser);
// The request never leaves the browser, and one that the policy stops does not get this far.
await page.route("https://unpkg.com/**", (route) =>
  route.fulfill({ contentType: "text/javascript", body: 'window.library = "loaded"' }),
);
await page.goto(url);

const artifact = page.frameLocator("iframe");
assert.equal(await artifact.getByText("worked").textContent(), `library ${library}; worked: []`);
assert.equal(await page.title(), '<b>"Demo"</b>');
assert.match(await page.locator("header").innerText(), /Written by the agent/);
await picture(page, "overlay-browser");

await Promise.all([
  page.waitForEvent("console", (message) => message.text().includes("frame-src")),
  artifact.getByText("Leave").click(),
]);
