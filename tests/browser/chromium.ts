import { execFileSync } from "node:child_process";
import { type Browser, type Page, chromium } from "playwright-core";

/** Starts the Chromium on the PATH, with a fake microphone. It can reach nothing but loopback. */
export function launch(): Promise<Browser> {
  return chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      "--use-fake-device-for-media-stream",
      "--use-fake-ui-for-media-stream",
    ],
  });
}

export async function newPage(browser: Browser): Promise<Page> {
  const page = await browser.newPage({ viewport: { width: 800, height: 560 } });
  page.setDefaultTimeout(120_000);
  return page;
}

/** Leaves a picture of the page, if the tray's tests are asked for theirs. */
export async function picture(page: Page, name: string): Promise<void> {
  const folder = process.env["HERMES_RELAY_TRAY_PICTURES"];
  if (folder) await page.screenshot({ path: `${folder}/${name}.png` });
}
