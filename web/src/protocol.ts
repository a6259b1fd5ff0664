// What the page asks of the simulator, and what it gets. `src/playground` is the other side.

import type { Causes, Run, Sum, Summary } from "../../src/report/page/run.d.ts";

/** Files by their names. */
export type Texts = Record<string, string>;

/** The last state at this time in which at most so many writes have been made. */
export interface Position {
  millis: number;
  writes: number;
}

export type OwnOrigin =
  { kind: "plan"; files: Texts; from: Texts; nodes: number | null } | { kind: "dump"; files: Texts };

export type Origin =
  | { kind: "sandbox" }
  | { kind: "builtIn" | "task"; name: string }
  | { kind: "scenario"; name: string; text: string }
  | OwnOrigin;

export interface Entry {
  at: Position;
  line: string;
  files?: Texts;
  edited?: string;
}

export interface Log {
  origin: Origin;
  settings: string[];
  entries: Entry[];
}

/** Most of its texts are Markdown. */
export interface Lesson {
  number: number;
  name: string;
  title: string;
  situation: string;
  prediction: { question: string; choices: string[]; right: number; explanation: string };
  scenario: string;
  task: { brief: string; goals: string[]; hints: string[]; answer: string[]; explanation: string };
  further: { question: string; answer: string };
}

export interface Catalog {
  scenarios: { name: string; title: string | null }[];
  lessons: Lesson[];
}

export interface Verdict {
  passed: boolean;
  goals: { goal: string; met: boolean; seen: string }[];
}

/** An object that `kubectl edit` wants edited. */
export interface Draft {
  name: string;
  text: string;
}

export interface Entered {
  output: string;
  saved: [name: string, text: string] | null;
  draft: Draft | null;
  hasPassed: boolean;
  change?: { log: Log; takenBack: number; now: Position; run: Run };
}

export interface Wave {
  old: number;
  new: number;
  newAvailable: number;
}

type At = { log: Log; at: Position };

/** Each request's fields, and its reply. */
export interface Questions {
  catalog: [object, Catalog];
  open: [{ log: Log; columns: number }, { output: string; files: Texts; now: Position; run: Run }];
  enter: [{ log: Log; entry: Entry; columns: number }, Entered];
  complete: [At & { text: string }, string[]];
  causes: [At & { id: number }, Causes];
  summary: [At, Summary];
  check: [At, Verdict];
  analyse: [{ origin: OwnOrigin }, { summary: Summary; lists: Summary["lists"] }];
  sums: [
    { kind: string; replicas: number; maxSurge: string; maxUnavailable: string },
    { sums: Sum[]; working: { maxPods: number; waves: Wave[] } },
  ];
  withoutSecrets: [{ log: Log; files: Texts }, { log: Log; files: Texts }];
  replayFile: [{ log: Log }, string];
}
