// The page's side of the worker, and the bar that lets a user stop it.

import { button, element } from "../../src/report/page/dom.js";
import type { Questions } from "./protocol.ts";

/** A shorter wait is over before anyone could want to stop it. */
const PATIENCE_MS = 400;

const waiting: { resolve: (reply: string) => void; reject: (error: Error) => void }[] = [];
let worker: Worker | undefined;
let timer = 0;

export const busyBar = element("div", { id: "busy", role: "status", hidden: "" }, "Working… ", button("Stop", stop));

function showWhetherBusy(): void {
  clearTimeout(timer);
  if (waiting.length === 0) busyBar.hidden = true;
  else timer = setTimeout(() => busyBar.removeAttribute("hidden"), PATIENCE_MS);
}

function start(): Worker {
  const started = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  started.addEventListener("message", ({ data }: MessageEvent<string>) => {
    waiting.shift()?.resolve(data);
    showWhetherBusy();
  });
  started.addEventListener("error", (event) => {
    end(`the simulator could not go on (${event.message ?? "it did not load"}). Your session is as it was`);
  });
  return started;
}

/** The worker holds nothing that the page does not, so the next request simply starts another. */
function end(reason: string): void {
  worker?.terminate();
  worker = undefined;
  for (const { reject } of waiting.splice(0)) reject(new Error(reason));
  showWhetherBusy();
}

export function stop(): void {
  if (waiting.length > 0) end("stopped: everything is as it was before");
}

/** Fails with the error that the command line would print. */
export async function ask<Name extends keyof Questions>(
  name: Name,
  fields: Questions[Name][0],
): Promise<Questions[Name][1]> {
  worker ??= start();
  worker.postMessage(JSON.stringify({ ask: name, ...fields }));
  const answer = new Promise<string>((resolve, reject) => waiting.push({ resolve, reject }));
  if (waiting.length === 1) showWhetherBusy();
  const reply = JSON.parse(await answer);
  if ("error" in reply) throw new Error(reply.error);
  return reply.ok;
}
