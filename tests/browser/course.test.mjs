import assert from "node:assert/strict";
import { test } from "node:test";

import { fitsItsWidth, LAPTOP, PHONE, shows, tiles } from "./browser.mjs";
import { opened, prints, type, write } from "./site.mjs";

const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

for (const [name, device] of Object.entries({ laptop: LAPTOP, phone: PHONE })) {
  for (const colorScheme of ["light", "dark"]) {
    test(`a student finishes the first lesson from its hints: ${name}, ${colorScheme}`, () =>
      opened(
        "",
        async (page) => {
          await page.locator("#tree .tile").first().waitFor();
          assert.ok(await page.isHidden("#tree .sums"), "the sums would give the answer away");
          await fitsItsWidth(page);
          await press(page, "At most 7 pods, and at least 5 available");
          await shows(page, ".result", /Not quite.*At most 8 pods, and at least 5/);
          await page.selectOption("#speed", "20");
          await press(page, "Watch it happen");
          await shows(page, "#play", "Replay");
          assert.equal(await page.locator("#tree .available.version-1").count(), 6);
          await fitsItsWidth(page);

          await page.getByRole("link", { name: "Go to the task" }).click();
          await press(page, "Check");
          await shows(page, ".result", "Not yet");
          await press(page, "Hint");
          await press(page, "Hint");
          await page.getByRole("tab", { name: "Settings" }).click();
          for (const [limit, pods] of [
            ["maxSurge", "1"],
            ["maxUnavailable", "0"],
          ]) {
            await page.selectOption(`[aria-label="The unit of ${limit}"]`, "pods");
            await page.fill(`#${limit}`, pods);
          }
          await shows(page, ".settings .sums", /6 \+ 1 = 7 pods.*6 − 0 = 6 available/);
          await fitsItsWidth(page);
          await press(page, "Apply to the cluster");
          await prints(page, "patched");
          await page.locator(".hint .command", { hasText: "set image" }).click();
          await press(page, "Run");
          await shows(page, "#tree", "revision 2");
          await press(page, "Check");
          await shows(page, ".result", "Passed");
          await fitsItsWidth(page);
          await page.getByRole("link", { name: "Next lesson" }).click();
          await shows(page, ".chooser summary", "Lesson 2");
        },
        { ...device, colorScheme },
      ));
  }
}

test("a student finishes the first lesson by keyboard alone", () =>
  opened("", async (page) => {
    const { keyboard } = page;
    async function tabTo(selector, text) {
      const target = page.locator(selector, { hasText: text }).first();
      await target.waitFor();
      for (let presses = 0; !(await target.evaluate((it) => it === document.activeElement)); presses++) {
        assert.ok(presses < 50, `the Tab key never reaches ${selector}`);
        await keyboard.press("Tab");
      }
    }
    async function activate(selector, text) {
      await tabTo(selector, text);
      await keyboard.press("Enter");
    }
    await activate(".choice", "At most 8 pods, and at least 5");
    await shows(page, ".result", "Right");
    await activate("a", "Go to the task");
    await activate("button", "Answer");
    await activate(".command", "kubectl patch");
    await keyboard.press("Enter");
    await prints(page, "patched");
    await keyboard.type("kubectl set image deployment/w");
    await keyboard.press("Tab");
    await page.waitForFunction(() => document.getElementById("line").value.endsWith("/web "));
    await keyboard.type("web=web:2\n");
    await shows(page, "#tree", "revision 2");
    await activate("button", "Check");
    await activate("a", "Next lesson");
    await shows(page, ".chooser summary", "Lesson 2");
  }));

test("a wrong attempt is told what was seen, and `kubectl edit` opens an editor that survives a refusal", () =>
  opened("#course/1/task", async (page) => {
    await type(page, "kubectl set image deployment/web web=web:2", "waiting for the clock");
    await press(page, "Check");
    await shows(page, ".goals .missed", "available was 5");
    await press(page, "Start again");
    await page.locator("#tree .version-1").first().waitFor({ state: "detached" });
    await page.fill("#line", "kubectl edit deployment/web");
    await page.press("#line", "Enter");
    const dialog = page.locator("dialog");
    const manifest = (replicas) => `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec: {replicas: ${replicas}, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:1"}]}}}`;
    await write(dialog, manifest(-1));
    await press(page, "Save");
    await shows(page, "dialog .problem", "spec.replicas");
    await write(dialog, manifest(2));
    await press(page, "Save");
    await dialog.waitFor({ state: "detached" });
    assert.deepEqual(await tiles(page), [0, 0, 2, 4]);
  }));

test("the page's button runs the answer of every task, which then passes", () =>
  opened("", async (page) => {
    await page.locator(".chooser").waitFor();
    const lessons = await page.locator(".chooser a").count();
    assert.ok(lessons >= 12);
    for (let number = 1; number <= lessons; number++) {
      await page.evaluate((route) => location.assign(route), `#course/${number}/task`);
      await shows(page, ".chooser summary", `Lesson ${number} of`);
      await press(page, "Answer");
      await press(page, "Start again and run it");
      await shows(page, ".result", "Passed");
    }
  }));
