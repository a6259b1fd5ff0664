// All that a reload must not lose. It stays in this tab's session storage, since it may hold the values of Secrets.

import type { Log, Origin, OwnOrigin, Position, Texts } from "./protocol.ts";

export interface Session {
  log: Log;
  /** Where the clock stands, once the session has been opened. */
  at?: Position;
  /** What the editor holds, once it has been used. */
  files: Texts;
}

export interface Progress {
  choice?: number;
  hints: number;
  seesAnswer?: boolean;
  passed?: boolean;
}

export interface OwnInput {
  files: Texts;
  from: Texts;
  nodes: number | null;
  asked?: OwnOrigin["kind"];
}

interface State {
  /** By the route that shows each. */
  sessions: Record<string, Session>;
  /** By the lesson's name. */
  progress: Record<string, Progress>;
  own: OwnInput;
  history: string[];
  typed: string;
  colorScheme: string;
}

const KEY = "rollsim-1";

export const state: State = {
  sessions: {},
  progress: {},
  own: { files: {}, from: {}, nodes: null },
  history: [],
  typed: "",
  colorScheme: "",
};

export const newSession = (origin: Origin, settings: string[] = []): Session => ({
  log: { origin, settings, entries: [] },
  files: {},
});

/** Returns whether the browser had room. */
function save(): boolean {
  state.colorScheme = document.documentElement.style.colorScheme;
  try {
    sessionStorage.setItem(KEY, JSON.stringify(state));
    return true;
  } catch {
    return false;
  }
}

export function keepAcrossReloads(): void {
  try {
    Object.assign(state, JSON.parse(sessionStorage.getItem(KEY) ?? "{}"));
  } catch {
    // A browser that refuses storage is warned about below, when there is something to lose.
  }
  document.documentElement.style.colorScheme = state.colorScheme;
  document.addEventListener("visibilitychange", save);
  addEventListener("beforeunload", (event) => save() || event.preventDefault());
}
