// The JSON that `data.rs` writes. Times are seconds since the start.

/** Many decisions share one instant, so a moment also counts the writes that have been made. */
export interface Moment {
  time: number;
  writes: number;
}

export interface Run {
  title: string;
  length: number;
  /** The worst first. */
  charts: ChartData[];
  services: Service[];
  nodes: string[];
  decisions: Decision[];
  objects: RunObject[];
}

export interface Decision extends Moment {
  mark: string;
  sign: string;
  subject: string;
  reason: string;
  output: string;
  /** Places in `Run.objects`. */
  objects: number[];
}

export type Stage = "pending" | "running" | "ready" | "available" | "terminating" | "finished" | "gone";
export type Bounds = [floor: number, ceiling: number];
export type Sum = [name: string, working: string];
export type PodDetail = [status: string, node: number | null, isStuck: boolean];

export type State<Detail> = [
  time: number,
  writes: number,
  stage: Stage,
  owner: number | null,
  isControlled: boolean,
  detail: Detail,
];

export interface Goal {
  replicas: number | null;
  revision: number | null;
  limits: { maxSurge: number | string; maxUnavailable: number | string } | null;
  bounds: Bounds | null;
  sums: Sum[];
}

interface Tracked<Detail> {
  id: number;
  kind: string;
  name: string;
  namespace: string | null;
  version: number | null;
  states: State<Detail>[];
}

export type Pod = Tracked<PodDetail>;
export type Workload = Tracked<Goal>;
export type RunObject = Pod | Workload;

export interface ChartData {
  name: string;
  versions: string[];
  spans: Span[];
  outages: { from: number; to: number | null; label: string }[];
}

export interface Span {
  from: number;
  bands: [stage: Stage, version: number, pods: number][];
  spike: number | null;
  bounds: Bounds | null;
}

export interface Service {
  name: string;
  /** Requests a second. */
  rate: number;
  /** When a request first succeeded. */
  from: number | null;
  /** The times in which a share of the requests fails. */
  spells: { from: number; to: number | null; share: number }[];
}

export type Link<Text = string> = [time: number | null, write: number | null, sentence: Text];
export type Causes<Text = string> = [question: string, links: Link<Text>[]][];

export interface ReplayFile {
  run: Run;
  summary: Summary;
  /** For each of `Run.objects`, with places in `sentences`. */
  causes: Causes<number>[];
  sentences: string[];
}

/** What `simulate`, `plan` and `diagnose` print with `--output json`. */
export interface Summary {
  workloads: Figures[];
  services: ServiceFigures[];
  /** The worst last. */
  findings: Finding[];
  unservedPods: { pods: string[]; created: string; deleted: string }[];
  assumptions: string[];
  ending?: string[];
  notes?: string[];
  /** Not in the JSON of the commands: more of the answer, as sentences. */
  lists?: [title: string, lines: string[]][];
  notInDump?: { resource: string; hides: string }[];
  tree?: Branch[];
  leftAlone?: string[];
}

export interface Figures {
  kind: string;
  namespace: string;
  name: string;
  outcome: string;
  minAvailable: number | null;
  maxPods: number | null;
  maxPodsWithTerminating: number | null;
  downtimeSeconds: number | null;
  durationSeconds: number | null;
  extraCpuMillicores?: number;
  extraMemoryBytes?: number;
}

export interface ServiceFigures {
  namespace: string;
  name: string;
  failedRequests: number;
  outageSeconds: number | null;
  causes: Record<string, number>;
  endsInOutage: boolean;
}

export interface Finding {
  code: string;
  severity: "error" | "warning" | "note";
  certainty: "proven" | "likely";
  reason?: string;
  namespace: string;
  message: string;
  why: string[];
  field?: { path: string; file: string | null; line: number | null };
  check?: string[];
  tried: Tried[];
  accepted?: boolean;
}

export interface Tried {
  fix: string;
  /** The settings that make it, unless `fix` is command lines. */
  set?: string[];
  works: boolean;
  result: string;
  cost?: string;
  doubt?: string;
}

export interface Branch {
  namespace: string;
  objects: string[];
  state: string;
  why: string;
  assumed: boolean;
  dependents: Branch[];
}
