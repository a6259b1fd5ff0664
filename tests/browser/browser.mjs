// Chromium, and what the tests of both pages look for in it.

import assert from "node:assert/strict";
import { after } from "node:test";

import { chromium } from "playwright-core";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
after(() => browser.close());

export const PHONE = { viewport: { width: 390, height: 780 }, hasTouch: true, isMobile: true };
export const LAPTOP = { viewport: { width: 1280, height: 800 } };

/** Whatever `use` does, the page must log no error, and load nothing from outside `home`. */
export async function visit(address, home, use, options = {}) {
  const [page, troubles] = [await browser.newPage({ ...LAPTOP, ...options }), []];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && troubles.push(message.text()));
  page.on("pageerror", (error) => troubles.push(String(error)));
  page.on("request", (it) => it.url().startsWith(home) || troubles.push(`it asked for ${it.url()}`));
  try {
    await page.goto(address);
    await use(page);
  } finally {
    await page.close();
    assert.deepEqual(troubles, []);
  }
}

/** How many tiles are pending, running, available and terminating. */
export const tiles = (page) =>
  Promise.all(
    ["pending", "running", "available", "terminating"].map((it) => page.locator(`#tree .tile.${it}`).count()),
  );

/** Waits until the text is there. */
export const shows = (page, selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();

export async function fitsItsWidth(page) {
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), page.viewportSize().width);
}

/** Whether the middle of an element is on the screen, with nothing over it. */
export const isUncovered = (locator) =>
  locator.evaluate((it) => {
    const { x, y, width, height } = it.getBoundingClientRect();
    return it.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
