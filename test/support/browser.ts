import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium, type Page } from "playwright-core";

const BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];
const VIEWPORTS = { desktop: { width: 1200, height: 760 }, phone: { width: 390, height: 760 } };
const TALLEST = 4000;

export interface Viewpoint {
  /** Default: U0ADMIN. */
  as?: string;
  /** A channel's id, `dm` or `home`. Default: C0GENERAL. */
  show?: string;
  thread?: { ts: string };
  width?: keyof typeof VIEWPORTS;
  /** Shows the App Home as last published, instead of telling the app that it was opened. */
  still?: boolean;
}

export interface OpenPage {
  page: Page;
  /** Uncaught errors in the page. */
  errors: Error[];
  close: () => Promise<void>;
}

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = BROWSER_NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(
    existsSync,
  );
  const path = process.env.CHROMIUM_PATH ?? onPath;
  if (!path) throw new Error("Browser tests need Chromium: put it on PATH, or set CHROMIUM_PATH.");
  return path;
}

export async function openPage(slack: { url: string }, viewpoint: Viewpoint = {}): Promise<OpenPage> {
  const { as = "U0ADMIN", show = "C0GENERAL", thread, width = "desktop", still } = viewpoint;
  const browser = await chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
  try {
    const page = await browser.newPage({ viewport: VIEWPORTS[width], locale: "en-GB", timezoneId: "UTC" });
    const errors: Error[] = [];
    page.on("pageerror", (error) => errors.push(error));
    const place = new URLSearchParams({ as, show, ...(thread && { thread: thread.ts }) });
    await page.goto(`${slack.url}/${still ? "?still" : ""}#${place}`);
    await page.waitForSelector("body[data-revision]").catch((error) => Promise.reject(errors[0] ?? error));
    return { page, errors, close: () => browser.close() };
  } catch (error) {
    await browser.close();
    throw error;
  }
}

/**
 * Saves what a person sees, with their open modal on top, in a window tall enough to hold it.
 * @public For looking at a surface while working on it, so no test has to call it.
 */
export async function screenshot(
  slack: { url: string },
  path: string,
  viewpoint: Viewpoint = {},
): Promise<void> {
  const { page, close } = await openPage(slack, { still: true, ...viewpoint });
  try {
    await page.waitForFunction(() =>
      [...(globalThis as any).document.images].every((image) => image.complete),
    );
    const modal = page.locator("#modal .scroller");
    const scrollers = (await modal.count()) > 0 ? modal : page.locator(".scroller");
    const hidden = await scrollers.evaluateAll((all) =>
      all.map((each) => each.scrollHeight - each.clientHeight),
    );
    const { width, height } = page.viewportSize()!;
    await page.setViewportSize({ width, height: Math.min(TALLEST, height + Math.max(...hidden)) });
    await page.screenshot({ path });
  } finally {
    await close();
  }
}
