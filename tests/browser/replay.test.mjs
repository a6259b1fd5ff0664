import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { fitsItsWidth, isUncovered, LAPTOP, PHONE, shows, tiles, visit } from "./browser.mjs";
import { folder, rollsim } from "./rollsim.mjs";

const THOUSAND = ["rolling-update", "--set", "replicas=1000"];

/** Opens what `simulate` writes, which must load nothing else. */
function opened(scenario, use, { name = "page.html", ...options } = {}) {
  const file = join(folder, name);
  const run = rollsim(["simulate", ...scenario, name.endsWith("html") ? "--html" : "--plot", file]);
  assert.equal(run.status, 0, run.stderr);
  return visit(pathToFileURL(file).href, pathToFileURL(file).href, use, options);
}

test("it steps forward and back one decision at a time, by mouse and by keyboard", () =>
  opened(["rolling-update"], async (page) => {
    assert.deepEqual(await tiles(page), [0, 0, 10, 0]);
    await shows(page, ".sums", "25% of 10 is 2.5, which rounds up to 3");
    await page.click("#next");
    await shows(page, "#decision", "kubectl set image");
    await page.click("#next");
    await shows(page, "#decision", /rs\/web-\w+, replicas 3.*surge/);
    for (let step = 0; step < 3; step++) await page.keyboard.press("ArrowRight");
    assert.deepEqual(await tiles(page), [3, 0, 8, 2]);
    await shows(page, ".sums", /11 ≤ 13, and 2 terminating\s*available now\s*8 ≥ 8/);
    await page.keyboard.press("ArrowLeft");
    assert.deepEqual(await tiles(page), [3, 0, 10, 0]);
    await page.click("#back");
    assert.deepEqual(await tiles(page), [0, 0, 10, 0]);
    await page.keyboard.press("End");
    assert.equal(await page.locator("#tree .available.version-1").count(), 10);
    assert.equal(await page.locator("#nodes .tile").count(), 10);
    await page.keyboard.press("Home");
    assert.equal(await page.locator("#tree .version-1").count(), 0);
  }));

test("it scrubs, with the slider and on the chart", () =>
  opened(["rolling-update"], async (page) => {
    await page.fill("#scrub", "8");
    assert.deepEqual(await tiles(page), [0, 5, 8, 0]);
    await shows(page, "#clock", /^8s$/);
    const tick = await page.locator("svg text", { hasText: /^1[56]s$/ }).boundingBox();
    await page.mouse.click(tick.x + tick.width / 2 + 4, tick.y - 40);
    assert.deepEqual((await tiles(page)).slice(0, 3), [0, 0, 10]);
  }));

test("the slider's far left is the start, even if a command runs at 0s", () =>
  opened(["rolling-update", "--set", "step.1.at=0s"], async (page) => {
    await page.fill("#scrub", "0.5");
    assert.deepEqual(await tiles(page), [5, 0, 8, 2]);
    await page.fill("#scrub", "0");
    assert.deepEqual(await tiles(page), [0, 0, 10, 0]);
  }));

test("it plays to the end, and the space bar plays and pauses after any click", () =>
  opened(["rolling-update"], async (page) => {
    await page.selectOption("#speed", "20");
    await page.click("#play");
    await page.locator('#next[aria-disabled="true"]').waitFor();
    await page.selectOption("#speed", "1");
    for (const clicked of ["#back", "#tree .tile", "#theme"]) {
      await page.fill("#scrub", "6");
      await page.locator(clicked).first().click();
      await page.keyboard.press("Space");
      await shows(page, "#play", "Pause");
      await page.keyboard.press("Space");
      await shows(page, "#play", "Play");
    }
  }));

test("a pod's causes open beside it, and tell later steps of the same instant from earlier ones", async () => {
  for (const device of [LAPTOP, PHONE]) {
    await opened(
      ["rolling-update"],
      async (page) => {
        await page.fill("#scrub", "6");
        const pod = page.locator(`#tree [data-index="${await page.getAttribute("#tree .terminating", "data-index")}"]`);
        await pod.click();
        await shows(
          page,
          "#causes",
          /pod\/web-.*deleted.*kubectl set image.*deployment-controller.*replicaset-controller/,
        );
        assert.ok(await isUncovered(pod));
        assert.ok(await isUncovered(page.locator("#causes h3")));
        await page.keyboard.press("Home");
        for (let step = 0; step < 3; step++) await page.keyboard.press("ArrowRight");
        await shows(page, "#causes li:not(.later)", "deployment-controller scaled");
        await shows(page, "#causes li.later", "replicaset-controller deleted");
        await page.keyboard.press("Escape");
        assert.ok(await page.isHidden("#causes"));
      },
      device,
    );
  }
});

test("the worst finding comes first, as a list, with the outage's length on the chart", () =>
  opened(
    ["single-replica"],
    async (page) => {
      assert.ok(await isUncovered(page.locator(".verdict .badge")));
      await shows(page, ".verdict", "had no ready pod for 14s");
      await shows(page, ".summary > .finding.error:first-child .tried li", "✓ works");
      await shows(page, "table.figures td", "14s");
      await shows(page, "svg text", "down 14s");
      await fitsItsWidth(page);
    },
    PHONE,
  ));

test("of eight workloads, the one with downtime is drawn first and marked in the tree, and the log loses nothing", () =>
  opened(["eight.toml"], async (page) => {
    assert.match(await page.innerText(".chart h2"), /deployment\/h/);
    await page.fill("#scrub", "3");
    assert.deepEqual(await page.locator(".node.down > .head .name").allInnerTexts(), ["deployment/h"]);
    await page.click("text=Draw 4 more workloads");
    assert.equal(await page.locator(".chart").count(), 8);
    await page.keyboard.press("End");
    const decisions = await page.evaluate(() => JSON.parse(document.getElementById("data").text).run.decisions.length);
    assert.ok(decisions > 30);
    assert.equal(await page.locator("#log li").count(), decisions);
  }));

test("a stuck pod does not look like one that starts", async () => {
  for (const [scenario, isStuck] of [
    ["bad-image", true],
    ["blocked-by-anti-affinity", true],
    ["rolling-update", false],
  ]) {
    await opened([scenario], async (page) => {
      await page.fill("#scrub", "9");
      assert.ok(await page.locator("#tree .tile:is(.pending, .running)").count());
      assert.equal((await page.locator("#tree .tile.stuck").count()) > 0, isStuck, scenario);
    });
  }
});

test("each of twelve revisions has a colour of its own", () =>
  opened(["revisions.toml"], async (page) => {
    const colours = await page.$$eval(".chart .legend i", (all) =>
      all.map((it) => getComputedStyle(it).backgroundColor),
    );
    assert.equal(new Set(colours).size, 12);
  }));

test("a thousand pods are one stop for the Tab key, and the arrows reach them", () =>
  opened(THOUSAND, async (page) => {
    await page.keyboard.press("End");
    assert.ok((await page.$$eval("*", (all) => all.filter((it) => it.tabIndex >= 0).length)) < 15);
    await page.focus("#tree");
    for (const key of ["ArrowDown", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await shows(page, "#causes h3", "pod/web-");
  }));

test("it follows the system's theme, and has a switch", () =>
  opened(
    ["rolling-update"],
    async (page) => {
      const paper = () => page.$eval(".panel", (it) => getComputedStyle(it).backgroundColor);
      assert.notEqual(await paper(), "rgb(255, 255, 255)");
      await page.click("#theme");
      assert.equal(await paper(), "rgb(255, 255, 255)");
    },
    { colorScheme: "dark" },
  ));

test("markup in a name, an image or a label stays text", async () => {
  const texts = [
    "</script><script>window.escaped = true</script> <!-- R&D &amp; /* data */",
    "<img src=x onerror=alert(1)>&amp;",
    "team=</script><b>&",
  ];
  for (const name of ["page.html", "plot.svg"]) {
    await opened(
      ["hostile.toml"],
      async (page) => {
        await page.keyboard.press("End");
        const shown = await (name === "plot.svg" ? page.textContent(":root") : page.innerText("body"));
        for (const text of texts) assert.ok(shown.replace(/\s+/g, " ").includes(text), `${name} lacks ${text}`);
        assert.equal(
          await page.evaluate(() => window.escaped ?? document.querySelector("img, parsererror, svg script")),
          null,
        );
      },
      { name },
    );
  }
});

/** The texts of each SVG that overlap another or leave the picture. */
function collisions() {
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return [...document.querySelectorAll("svg")].flatMap((svg) => {
    const [frame, texts] = [svg.getBoundingClientRect(), [...svg.querySelectorAll("text")]];
    const boxes = texts.map((text) => text.getBoundingClientRect());
    const isOut = (it) =>
      it.left < frame.left || it.right > frame.right || it.top < frame.top - 1 || it.bottom > frame.bottom;
    const collides = (box) => isOut(box) || boxes.some((other) => other !== box && meet(box, other));
    return texts.filter((_, index) => collides(boxes[index])).map((text) => text.textContent);
  });
}

for (const scenario of [["single-replica"], ["manual-rc-scale"], ["rolling-update"], THOUSAND]) {
  test(`nothing overlaps or is cut off: ${scenario.slice(0, 3).join(" ")}`, async () => {
    for (const device of [LAPTOP, PHONE]) {
      await opened(
        scenario,
        async (page) => {
          await page.keyboard.press("End");
          await page.locator("#tree .tile").last().click();
          assert.ok(await page.locator("svg text").count());
          assert.deepEqual(await page.evaluate(collisions), []);
          await fitsItsWidth(page);
        },
        device,
      );
    }
    await opened(scenario, async (page) => assert.deepEqual(await page.evaluate(collisions), []), { name: "plot.svg" });
  });
}
