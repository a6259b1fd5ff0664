import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";

import { fitsItsWidth, PHONE, shows, tiles } from "./browser.mjs";
import { folder, rollsim } from "./rollsim.mjs";
import { opened, prints, sharedLink, type, write } from "./site.mjs";

const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();
const tab = (page, name) => page.getByRole("tab", { name }).click();
const ROLL = "kubectl set image deployment/web web=web:2";

/** All that the view says of the cluster. */
const picture = (page) =>
  page.evaluate(() => ({
    clock: document.getElementById("clock").textContent,
    pods: [...document.querySelectorAll("#tree .tile")].map((it) => it.title),
    decisions: document.querySelectorAll("#log li").length,
  }));

test("a command changes the views, the clock moves both ways, and a pod says why", () =>
  opened("#playground", async (page) => {
    await type(page, ROLL, "waiting for the clock");
    assert.deepEqual(await tiles(page), [3, 0, 5, 1]);
    await shows(page, "#position", "more to come");
    await page.fill("#scrub", "4");
    await shows(page, ".tally", /[1-9]\d* succeeded/);
    await page.locator("#nodes .running").first().click();
    await shows(page, "#causes", /kubectl set image.*still here/);
    await type(page, "kubectl get pods", "4s> kubectl get pods");
    await type(page, "wait 60s", "gone");
    await shows(page, "#clock", "64s");
    await page.fill("#scrub", "2");
    await type(page, "kubectl rollout undo deployment/web", "waiting for the clock");
    await shows(page, "#tree", "revision 3");
    await shows(page, "#clock", /^2s/);
    await page.press("#line", "ArrowUp");
    await page.press("#line", "ArrowUp");
    assert.equal(await page.inputValue("#line"), "wait 60s");
  }));

test("requests fail while no pod is ready", () =>
  opened("#playground", async (page) => {
    await type(page, "kubectl delete pods --all --wait=false", "waiting for the clock");
    await page.fill("#scrub", "3");
    await shows(page, ".tally", "100% fail now");
    await type(page, "run", "nothing more happens");
    const failed = /(\d+) failed/.exec(await page.innerText(".tally"))[1];
    await tab(page, "Findings");
    await shows(page, '[data-name="failed requests"]', new RegExp(`^${failed}$`));
  }));

test("the settings show their sums at once, and refuse what the API server does", () =>
  opened("#playground", async (page) => {
    await page.locator("#tree .tile").first().waitFor();
    await tab(page, "Settings");
    await page.fill("#replicas", "10");
    await shows(page, ".settings", /25% of 10 is 2.5, which rounds up to 3.*2 waves/);
    await page.fill("#maxSurge", "0");
    await page.fill("#maxUnavailable", "0");
    await shows(page, ".settings .problem", "may not be 0 when `maxSurge` is 0");
  }));

test("a link and a reload restore a session, and the link holds no value of a Secret", () =>
  opened("#playground", async (page) => {
    await type(page, "kubectl create secret generic a --from-literal=key=hunter2", "created");
    await tab(page, "Manifests");
    const manifests = `${readFileSync("../../web/src/example.yaml")}---\n{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {key: hunter2}}`;
    await write(page.getByRole("tabpanel"), manifests);
    await press(page, "Apply");
    await shows(page, "#tree", "deployment/shop");
    await page.fill("#scrub", "1.5");
    await type(page, ROLL, "image updated");
    await page.click("#back");
    await page.click("#back");
    await page.fill("#line", "half a li");
    const [before, link] = [await picture(page), await sharedLink(page)];
    const held = String(gunzipSync(Buffer.from(link.split("?")[1], "base64url")));
    assert.ok(held.includes("hidden-1") && !held.includes("hunter2"));
    await opened(link, async (other) => {
      await prints(other, "image updated");
      assert.deepEqual(await picture(other), before);
    });
    await page.reload();
    await prints(page, "image updated");
    assert.deepEqual(await picture(page), before);
    assert.equal(await page.inputValue("#line"), "half a li");
    await tab(page, "Manifests");
    await shows(page, ".cm-content", "name: shop");
    await opened(link.slice(0, -40), (other) => shows(other, "dialog", "cut short"));
  }));

test("pasted manifests get a plan, and one click replays a fix", () =>
  opened(
    "#own",
    async (page) => {
      await write(page.locator(".own"), readFileSync("../../web/src/example.yaml", "utf8"));
      await press(page, "Plan the rollout");
      await shows(page, ".summary > .finding.error:first-child", /pasted\.yaml:\d+/);
      await fitsItsWidth(page);
      await opened(await sharedLink(page), (other) => shows(other, ".finding.error", "deployment/shop"));
      await page.reload();
      await page
        .locator(".tried li", { hasText: /works.*maxUnavailable: 0/ })
        .getByText("Replay")
        .first()
        .click();
      await shows(page, "#play", "Pause");
      await shows(page, "#tree .sums", "1 − 0 = 1 available");
    },
    PHONE,
  ));

test("a dropped dump gets a diagnosis, and one click replays a fix", () =>
  opened("#playground", async (page) => {
    const dump = readFileSync("../answers/dumps/quota.yaml", "utf8");
    await page.locator("#tree .tile").first().waitFor();
    const dataTransfer = await page.evaluateHandle((text) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([text], "dump.yaml"));
      return transfer;
    }, dump);
    await page.dispatchEvent("body", "drop", { dataTransfer });
    await shows(page, ".own select", "dump.yaml");
    await press(page, "Diagnose the dump");
    await shows(page, ".finding.error", "stuck: quota");
    await page.locator(".tried li", { hasText: "✓ works" }).getByText("Replay").first().click();
    await shows(page, "#play", "Pause");
    await page.keyboard.press("End");
    await tab(page, "Findings");
    await shows(page, '.figures [data-name="outcome"]', "complete");
  }));

test("bad input gets the command line's error", () =>
  opened("#own", async (page) => {
    const inputs = [
      "apiVersion: v1\nkind: Service\nmetadata:\n  name: [a\n",
      "just words\n",
      "apiVersion: v1\nkind: \xff\n",
    ];
    for (const [at, text] of inputs.entries()) {
      writeFileSync(join(folder, "bad.yaml"), text, "latin1");
      await page.locator(".own input[type=file]").first().setInputFiles(join(folder, "bad.yaml"));
      if (at < 2) await press(page, "Plan the rollout");
      await shows(page, ".problem", rollsim(["plan", "bad.yaml"], { cwd: folder }).stderr.trim());
    }
  }));

test("hostile names stay text", () =>
  opened("#own", async (page) => {
    await page.locator(".own input[type=file]").first().setInputFiles("hostile.toml");
    await press(page, "Open the scenario");
    await shows(page, "#play", "Pause");
    await type(page, "wait 30s", "8s");
    await type(page, "kubectl set image deployment/web 'web=<b>\x1b[2J:missing'", "\\u001b[2J");
    await shows(page, ".chart .legend", "<img src=x onerror=alert(1)>&amp;");
    await shows(page, "#log", "team=</script><b>&");
    await page.locator("#tree .tile").last().click();
    await shows(page, "#causes", "<b>");
    await page.getByRole("link", { name: "Bring your own" }).click();
    await press(page, "Remove");
    await write(
      page.locator(".own"),
      readFileSync("../../web/src/example.yaml", "utf8").replace("name: shop", 'name: "<img src=x>"'),
    );
    await press(page, "Plan the rollout");
    await shows(page, ".answer", "<img src=x>");
    assert.equal(
      await page.evaluate(() => window.escaped ?? document.querySelector("img:not(.cm-widgetBuffer)")),
      null,
    );
  }));

test("a long run leaves the page alive, and can be stopped with nothing lost", () =>
  opened("#playground", async (page) => {
    await type(page, ROLL, "waiting for the clock");
    const before = await picture(page);
    await page.fill("#line", "kubectl scale deployment/web --replicas=90000");
    await page.press("#line", "Enter");
    await press(page, "Stop");
    await prints(page, "stopped");
    assert.deepEqual(await picture(page), before);
    await type(page, "kubectl get deployment", "5/6");
  }));

test("a thousand replicas roll out and play", (t) =>
  opened("#playground", async (page) => {
    await type(page, "kubectl scale deployment/web --replicas=1000", "waiting for the clock");
    await type(page, "run", "nothing more happens");
    await type(page, ROLL, "image updated");
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
    const frames = await page.evaluate(async () => {
      const play = document.getElementById("play");
      let drawn = 0;
      for (play.click(); play.textContent === "Pause"; drawn++) await new Promise(requestAnimationFrame);
      return drawn;
    });
    const { metrics } = await devtools.send("Performance.getMetrics");
    const millis = (1000 * metrics.find((it) => it.name === "TaskDuration").value) / frames;
    t.diagnostic(`${frames} frames took ${millis.toFixed(1)} ms each of the page's CPU time`);
    assert.equal(await page.locator("#tree .available.version-1").count(), 1000);
  }));
