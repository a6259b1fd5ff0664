// The native program, and a folder for what it writes.

import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const folder = mkdtempSync(join(tmpdir(), "rollsim-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

const OPTIONS = { encoding: "utf8", maxBuffer: 1 << 28, env: {} };

export const rollsim = (args, options = {}) => spawnSync(process.env.ROLLSIM, args, { ...OPTIONS, ...options });

/** What `rollsim shell` prints for some lines, with both of its streams in their order. */
export const shell = (scenario, lines) =>
  spawnSync("/bin/sh", ["-c", '"$0" shell "$1" 2>&1', process.env.ROLLSIM, scenario], {
    ...OPTIONS,
    input: lines.join("\n"),
  }).stdout;
