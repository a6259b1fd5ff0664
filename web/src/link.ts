// A session in a link. It goes after the `#`, which a browser never sends to a server.

import { ask } from "./simulator.ts";
import type { Progress, Session } from "./state.ts";

export interface Shared {
  session: Session;
  progress?: Progress;
}

/** Chromium takes addresses of up to 2 MiB. */
const LONGEST = 2_000_000;

export async function linkTo(route: string, { session, progress }: Shared): Promise<string> {
  const safe = await ask("withoutSecrets", { log: session.log, files: session.files });
  const json = JSON.stringify({ session: { ...safe, at: session.at }, progress });
  const packed = await new Response(new Blob([json]).stream().pipeThrough(new CompressionStream("gzip"))).arrayBuffer();
  const base64 = btoa(Array.from(new Uint8Array(packed), (byte) => String.fromCharCode(byte)).join(""));
  if (base64.length > LONGEST) throw new Error("this session is too large for a link: share its files instead");
  return new URL(`#${route}?${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`, location.href)
    .href;
}

/** Passing it through the simulator checks it, and gives it the shape that the page relies on. */
export async function fromLink(data: string): Promise<Shared> {
  let shared: Shared;
  try {
    const bytes = Uint8Array.from(atob(data.replaceAll("-", "+").replaceAll("_", "/")), (sign) => sign.charCodeAt(0));
    shared = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  } catch {
    throw new Error("this link is damaged or cut short: ask for it again");
  }
  const { log, at, files } = shared.session;
  const checked = await ask("withoutSecrets", { log, files });
  const position = at && { millis: Number(at.millis) || 0, writes: Number(at.writes) || 0 };
  return { session: { ...checked, at: position }, progress: shared.progress };
}
