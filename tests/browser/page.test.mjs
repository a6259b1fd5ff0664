import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const folder = mkdtempSync(join(tmpdir(), "rollsim-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
const DESKTOP = { viewport: { width: 1280, height: 800 } };
const THOUSAND = ["rolling-update", "--set", "replicas=1000"];

/** Opens what `simulate` writes. Whatever `use` does, the file must log no error and load nothing. */
async function opened(scenario, use, { name = "page.html", ...options } = {}) {
  const file = join(folder, name);
  const run = spawnSync(process.env.ROLLSIM, ["simulate", ...scenario, name.endsWith("html") ? "--html" : "--plot", file]);
  assert.equal(run.status, 0, String(run.stderr));
  const [page, troubles, address] = [await browser.newPage({ ...DESKTOP, ...options }), [], pathToFileURL(file).href];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && troubles.push(message.text()));
  page.on("pageerror", (error) => troubles.push(String(error)));
  page.on("request", (request) => request.url() !== address && troubles.push(`it asked for ${request.url()}`));
  await page.goto(address);
  await use(page);
  await page.close();
  assert.deepEqual(troubles, []);
}

/** How many tiles are pending, running, available and terminating. */
const tiles = (page) =>
  Promise.all(["pending", "running", "available", "terminating"].map((it) => page.locator(`#tree .tile.${it}`).count()));

async function shows(page, selector, pattern) {
  assert.match(await page.innerText(selector), pattern);
}

test("it steps forward and back one decision at a time, by mouse and by keyboard", () =>
  opened(["rolling-update"], async (page) => {
    assert.deepEqual(await tiles(page), [0, 0, 10, 0]);
    await shows(page, ".sums", /25% of 10 is 2\.5, which rounds up to 3/);
    await page.click("#next");
    await shows(page, "#decision", /kubectl set image/);
    await page.click("#next");
    await shows(page, "#decision", /rs\/web-\w+ at 3\n.*surge/);
    for (let step = 0; step < 3; step++) await page.keyboard.press("ArrowRight");
    assert.deepEqual(await tiles(page), [3, 0, 8, 2]);
    await shows(page, ".sums", /11 ≤ 13, and 2 terminating\s+available now\s+8 ≥ 8/);
    await page.keyboard.press("ArrowLeft");
    assert.deepEqual(await tiles(page), [3, 0, 10, 0]);
    await page.click("#back");
    assert.deepEqual(await tiles(page), [0, 0, 10, 0]);
    await page.keyboard.press("End");
    assert.equal(await page.locator("#tree .available.version-1").count(), 10);
    await page.keyboard.press("Home");
    assert.equal(await page.locator("#tree .version-1").count(), 0);
  }));

test("it scrubs, with the slider and on the chart", () =>
  opened(["rolling-update"], async (page) => {
    await page.fill("#scrub", "8");
    assert.deepEqual(await tiles(page), [0, 5, 8, 0]);
    await shows(page, "#clock", /^8s$/);
    const tick = await page.locator("svg text", { hasText: /^15s$/ }).boundingBox();
    await page.mouse.click(tick.x + tick.width, tick.y - 40);
    assert.deepEqual(await tiles(page), [0, 0, 10, 3]);
  }));

test("it plays to the end, and pauses", () =>
  opened(["rolling-update"], async (page) => {
    await page.fill("#scrub", "16.9");
    await page.click("#play");
    await shows(page, "#play", /Pause/);
    await page.locator('#next[aria-disabled="true"]').waitFor();
    await shows(page, "#play", /Play/);
    await page.click("#title");
    await page.keyboard.press("Space");
    await page.locator("#decision", { hasText: "kubectl" }).waitFor();
    await page.keyboard.press("Space");
    const paused = await page.innerText("#position");
    await page.waitForTimeout(1500);
    assert.equal(await page.innerText("#position"), paused);
  }));

test("a click on a pod shows its chain of causes", () =>
  opened(["rolling-update"], async (page) => {
    await page.fill("#scrub", "6");
    await page.locator("#tree .terminating").first().click();
    await shows(page, "#causes", /pod\/web-[^]*deleted[^]*kubectl set image[^]*deployment-controller[^]*replicaset-controller/);
    await page.keyboard.press("Escape");
    assert.ok(await page.isHidden("#causes"));
  }));

test("it follows the system's theme, and has a switch", () =>
  opened(["rolling-update"], async (page) => {
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    assert.notEqual(await paper(), "rgb(255, 255, 255)");
    await page.click("#theme");
    assert.equal(await paper(), "rgb(255, 255, 255)");
  }, { colorScheme: "dark" }));

test("markup in a name, an image or a label stays text", async () => {
  const texts = ["</script><script>window.escaped = true</script> <!-- R&D &amp; /* data */", "<img src=x onerror=alert(1)>&amp;", "team=</script><b>&"];
  for (const name of ["page.html", "plot.svg"]) {
    await opened(["hostile.toml"], async (page) => {
      await page.keyboard.press("End");
      const shown = await page.evaluate(() => document.body?.innerText ?? document.documentElement.textContent);
      texts.forEach((text) => assert.ok(shown.replace(/\s+/g, " ").includes(text), `${name} lacks ${text}`));
      assert.equal(await page.evaluate(() => window.escaped ?? document.querySelector("img, parsererror, svg script")), null);
    }, { name });
  }
});

/** The texts of each SVG that overlap another or leave the picture. */
function collisions() {
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return [...document.querySelectorAll("svg")].flatMap((svg) => {
    const [frame, texts] = [svg.getBoundingClientRect(), [...svg.querySelectorAll("text")]];
    const boxes = texts.map((text) => text.getBoundingClientRect());
    const isOut = (it) => it.left < frame.left || it.right > frame.right || it.top < frame.top - 1 || it.bottom > frame.bottom;
    const collides = (box) => isOut(box) || boxes.some((other) => other !== box && meet(box, other));
    return texts.filter((_, index) => collides(boxes[index])).map((text) => text.textContent);
  });
}

for (const scenario of [["single-replica"], ["manual-rc-scale"], ["rolling-update"], THOUSAND]) {
  test(`nothing overlaps or is cut off: ${scenario.slice(0, 3).join(" ")}`, async () => {
    for (const device of [DESKTOP, PHONE]) {
      await opened(scenario, async (page) => {
        await page.keyboard.press("End");
        await page.locator("#tree .tile").last().click();
        assert.ok(await page.locator("svg text").count());
        assert.deepEqual(await page.evaluate(collisions), []);
        assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), device.viewport.width);
      }, device);
    }
    await opened(scenario, async (page) => assert.deepEqual(await page.evaluate(collisions), []), { name: "plot.svg" });
  });
}
