// The playground, served from a folder of a static host.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname } from "node:path";
import { after } from "node:test";

import { shows, visit } from "./browser.mjs";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".wasm": "application/wasm" };
const FOLDER = "/some/folder/";

const server = createServer(async ({ url }, response) => {
  const name = url === FOLDER ? "index.html" : basename(url);
  const body = url.startsWith(FOLDER) && (await readFile(`../../web/dist/${name}`).catch(() => false));
  response.writeHead(body ? 200 : 404, { "content-type": TYPES[extname(name)] ?? "text/plain" }).end(body || "");
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
after(() => server.close());

export const HOME = `http://127.0.0.1:${server.address().port}${FOLDER}`;

/** `route` may also be a whole link. */
export const opened = (route, use, options) => visit(new URL(route, HOME).href, HOME, use, options);

/** Waits until the terminal has printed this. */
export const prints = (page, text) => shows(page, ".xterm-rows", text);

export async function type(page, line, answer) {
  await page.fill("#line", line);
  await page.press("#line", "Enter");
  await prints(page, answer);
}

export async function write(editor, text) {
  await editor.locator(".cm-content").first().click();
  await editor.page().keyboard.press("ControlOrMeta+a");
  await editor.page().keyboard.insertText(text);
}

export async function sharedLink(page) {
  await page.click("text=Share");
  const link = await page.inputValue("dialog input");
  await page.keyboard.press("Escape");
  return link;
}
