// A summary as tables and lists: the findings, the worst first, and then the figures.

/** @import { Child } from "./dom.js" */
/** @import { Branch, Figures, Finding, Summary, Tried } from "./run.d.ts" */
import { button, clock, count, element, withCode } from "./dom.js";

/** @typedef {(tried: Tried) => (() => unknown) | undefined} Replayer gives a way to replay a fix, if there is one */

/** @type {(lines: Child[]) => HTMLElement} */
const bullets = (lines) =>
  element("ul", "bullets", ...lines.map((line) => element("li", "", typeof line === "string" ? withCode(line) : line)));

/** @type {(title: string, lines: Child[]) => HTMLElement[]} */
const titledList = (title, lines) => (lines.length ? [element("h3", "", title), bullets(lines)] : []);

/**
 * On a narrow screen each row becomes a list, for which each cell has its column's name.
 * @type {(rows: Record<string, Child>[]) => HTMLElement[]}
 */
function table(rows) {
  if (rows.length === 0) return [];
  const head = element("tr", "", ...Object.keys(rows[0]).map((name) => element("th", { scope: "col" }, name)));
  const body = rows.map((row) =>
    element("tr", "", ...Object.entries(row).map(([name, cell]) => element("td", { "data-name": name }, cell))),
  );
  return [element("table", "figures", element("thead", "", head), element("tbody", "", ...body))];
}

/** @type {(tried: Tried, replayer?: Replayer) => HTMLElement} */
function triedFix(tried, replayer) {
  const [tone, word] = tried.doubt
    ? ["warning", "? may work"]
    : tried.works
      ? ["good", "✓ works"]
      : ["error", "✗ fails"];
  const verdict = [tried.result, tried.cost && `cost: ${tried.cost}`, tried.doubt].filter(Boolean).join("; ");
  const replay = replayer?.(tried);
  const what = element("div", "", element("code", "", tried.fix), element("p", "faint", verdict));
  return element("li", "", element("span", `badge ${tone}`, word), what, ...(replay ? [button("Replay", replay)] : []));
}

/** @type {(finding: Finding, replayer?: Replayer) => HTMLElement} */
function findingCard(finding, replayer) {
  const { severity, code, reason, certainty, namespace, field, check = [], tried } = finding;
  const home = namespace && namespace !== "default" && `in ${namespace}`;
  const tags = [
    reason ? `${code}: ${reason}` : code,
    certainty === "likely" && "likely",
    finding.accepted && "accepted",
    home,
  ].filter(Boolean);
  const card = element(
    "article",
    `finding ${severity}`,
    element("p", "", element("span", `badge ${severity}`, severity), " ", element("span", "faint", tags.join(" · "))),
    element("h3", "", withCode(finding.message)),
    bullets(finding.why),
  );
  if (field) {
    const where = field.file && field.line ? ` (${field.file}:${field.line})` : "";
    card.append(element("h4", "", "The field"), element("p", "", element("code", "", field.path), where));
  }
  if (check.length)
    card.append(element("h4", "", "To be sure, run"), bullets(check.map((it) => element("code", "", it))));
  if (tried.length) {
    card.append(
      element("h4", "", "Tried on a copy"),
      element("ul", "tried", ...tried.map((it) => triedFix(it, replayer))),
    );
  }
  return card;
}

/** @type {(kind: string, object: { namespace: string, name: string }) => string} */
const pathOf = (kind, { namespace, name }) =>
  `${namespace === "default" ? "" : `${namespace}/`}${kind.toLowerCase()}/${name}`;

/** @type {(seconds: number | null) => string} */
const duration = (seconds) => (seconds === null ? "–" : clock(seconds));

/** @type {(figures: Figures) => Record<string, Child>} */
function workloadRow(it) {
  const tone = { complete: "good", stuck: "error", failed: "error" }[it.outcome] ?? "note";
  const [cpu, memory] = [it.extraCpuMillicores, it.extraMemoryBytes];
  return {
    workload: element("code", "", pathOf(it.kind, it)),
    outcome: element("span", `badge ${tone}`, it.outcome),
    "fewest available": String(it.minAvailable ?? "–"),
    "most pods": String(it.maxPods ?? "–"),
    "with terminating": String(it.maxPodsWithTerminating ?? "–"),
    downtime: element("span", it.downtimeSeconds ? "alarm" : "", duration(it.downtimeSeconds)),
    takes: duration(it.durationSeconds),
    ...(cpu === undefined ? {} : { "extra cpu": cpu ? `${cpu}m` : "–" }),
    ...(memory === undefined ? {} : { "extra memory": memory ? `${Math.ceil(memory / 2 ** 20)}Mi` : "–" }),
  };
}

/** @type {(summary: Summary) => HTMLElement[]} */
function figureTables({ workloads, services }) {
  const badness = (/** @type {Figures} */ it) =>
    (["stuck", "failed"].includes(it.outcome) ? 1e9 : 0) + (it.downtimeSeconds ?? 0);
  const serviceRows = services.map((it) => {
    const causes = Object.entries(it.causes).flatMap(([cause, failed]) => (failed > 0 ? [`${failed} ${cause}`] : []));
    return {
      service: element("code", "", pathOf("service", it)),
      "failed requests": element("span", it.failedRequests ? "alarm" : "", String(it.failedRequests)),
      outage: duration(it.outageSeconds) + (it.endsInOutage ? ", ongoing" : ""),
      causes: causes.join(", ") || "–",
    };
  });
  return [...table(workloads.toSorted((a, b) => badness(b) - badness(a)).map(workloadRow)), ...table(serviceRows)];
}

/** @type {(branches: Branch[]) => HTMLElement} */
function dumpedTree(branches) {
  const items = branches.map(({ objects, assumed, state, why, dependents }) => {
    const name =
      objects[0] + (objects.length > 1 ? ` and ${objects.length - 1} more` : "") + (assumed ? " (assumed)" : "");
    const below = dependents.length ? [dumpedTree(dependents)] : [];
    return element("li", "", element("code", "", name), ` ${state} `, element("span", "faint", why), ...below);
  });
  return element("ul", "branches", ...items);
}

/** @param {Summary} summary */
export function verdictOf({ findings, tree }) {
  const number = (/** @type {string} */ severity) =>
    findings.filter((it) => it.severity === severity && !it.accepted).length;
  const [errors, warnings] = [number("error"), number("warning")];
  const text =
    errors + warnings
      ? `${count(errors, "error")}, ${count(warnings, "warning")}`
      : `No errors or warnings${tree ? " in what the dump holds" : ""}`;
  return element("span", `badge ${errors ? "error" : warnings ? "warning" : "good"}`, text);
}

/** @type {(summary: Summary, replayer?: Replayer) => HTMLElement} */
export function summaryView(summary, replayer) {
  const { tree, lists = [], notInDump = [] } = summary;
  const unserved = summary.unservedPods.map(({ pods, created, deleted }) => {
    const name = `pod/${pods[0]}${pods.length > 1 ? ` and ${pods.length - 1} more` : ""}`;
    return element("div", "", element("code", "", name), bullets([`created: ${created}`, `deleted: ${deleted}`]));
  });
  return element(
    "div",
    "summary",
    ...summary.findings.toReversed().map((finding) => findingCard(finding, replayer)),
    ...(tree ? [element("h3", "", "What is in the dump"), dumpedTree(tree)] : figureTables(summary)),
    ...titledList("If you do nothing", summary.leftAlone ?? []),
    ...lists.flatMap(([title, lines]) => titledList(title, lines)),
    ...titledList(
      "If your cluster has these, add them to the dump",
      notInDump.map((it) => `\`${it.resource}\`, which would show ${it.hides}`),
    ),
    ...titledList("Deleted before they were ever ready", unserved),
    ...titledList("Assumed", summary.assumptions),
    ...titledList("Notes", summary.notes ?? []),
    ...(summary.ending ?? []).map((line) => element("p", "faint", withCode(line))),
  );
}
