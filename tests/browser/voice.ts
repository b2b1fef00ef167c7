// Usage: node voice.ts URL TRANSCRIPT. Talks twice on the voice page, and discards one recording.
import assert from "node:assert/strict";
import { launch, newPage, picture } from "./chromium.ts";

const [url = "", said = ""] = process.argv.slice(2);
await using browser = await launch();
const page = await newPage(browser);
const complaints: string[] = [];
page.on("pageerror", (error) => complaints.push(error.message));
page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
await page.addInitScript(() => {
  const play = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "play")?.value;
  HTMLMediaElement.prototype.play = function (): Promise<void> {
    this.addEventListener("ended", () => (document.title = "played"));
    return play.call(this);
  };
});
await page.goto(url);

async function reaches(state: string): Promise<void> {
  await page.locator(`[data-state=${state}]`).waitFor();
}

/** Starts a recording, and lets it run for a second. */
async function speak(press: () => Promise<void>): Promise<void> {
  await reaches("idle");
  await Promise.all([page.waitForResponse(`${url}listen`), press()]);
  await page.waitForTimeout(1000);
}

await speak(() => page.keyboard.down("Space"));
await page.keyboard.up("Space");
await page.locator(".agent").waitFor();
await reaches("idle");
assert.equal(await page.title(), "played");

await speak(() => page.getByRole("button", { name: "Talk" }).press("Enter"));
await page.keyboard.press("Escape");

await page.getByLabel("Read replies aloud").uncheck();
await page.getByRole("button", { name: "Talk" }).hover();
await speak(() => page.mouse.down());
await picture(page, "voice");
await page.mouse.up();
await page.locator(".agent").nth(1).waitFor();
await reaches("idle");

const turn = [said, `You said: ${said}`];
assert.deepEqual(await page.locator("#log p").allTextContents(), [...turn, ...turn]);
assert.equal(await page.locator("#log p *").count(), 0);
assert.deepEqual(complaints, []);
