// The WebAssembly module beside the native program.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";
import { gzipSync } from "node:zlib";

import { initSync, Playground } from "../../web/pkg/rollsim.js";
import { folder, rollsim, shell } from "./rollsim.mjs";

const module = readFileSync("../../web/dist/rollsim_bg.wasm");
initSync({ module });
const playground = new Playground();

function ask(name, fields) {
  const { ok, error } = JSON.parse(playground.answer(JSON.stringify({ ask: name, ...fields })));
  assert.equal(error, undefined);
  return ok;
}

/** Lines that are typed one after the other. */
const logOf = (origin, lines) => ({ origin, entries: lines.map((line) => ({ line })) });
const { scenarios, lessons } = ask("catalog");

test("the module is at most 3 MiB gzipped", () => assert.ok(gzipSync(module).length <= 3 * 2 ** 20));

test("it has every built-in scenario", () => {
  const listed = rollsim(["scenarios"]).stdout.match(/^\S+/gm);
  assert.deepEqual(
    scenarios.map((it) => it.name),
    listed,
  );
});

for (const { name } of scenarios) {
  test(`${name} gives the same bytes as natively`, () => {
    const [origin, file] = [{ kind: "builtIn", name }, join(folder, "page.html")];
    rollsim(["simulate", name, "--html", file]);
    assert.ok(ask("replayFile", { log: { origin } }) === readFileSync(file, "utf8"), "the replay files differ");

    const lines = ["run", "summary", "kubectl get all -o yaml", "kubectl get events"];
    const { output } = ask("open", { log: logOf(origin, lines), columns: 100_000 });
    assert.equal(stripVTControlCharacters(output), shell(name, lines));
  });
}

for (const { name, task } of lessons) {
  test(`the task of ${name} passes with its answer, and fails with nothing done`, () => {
    const passes = (lines) => {
      const log = logOf({ kind: "task", name }, lines);
      return ask("check", { log, at: ask("open", { log, columns: 80 }).now }).passed;
    };
    assert.deepEqual([passes(task.answer), passes([])], [true, false]);
  });
}

test("plan and diagnose give what the command line does", () => {
  const inputs = [
    ["plan", "plan", "../../web/src/example.yaml"],
    ["dump", "diagnose", "../answers/dumps/quota.yaml"],
  ];
  for (const [kind, command, path] of inputs) {
    const { summary } = ask("analyse", { origin: { kind, files: { [path]: readFileSync(path, "utf8") }, from: {} } });
    assert.deepEqual(summary, JSON.parse(rollsim([command, path, "--output", "json"]).stdout));
  }
});
