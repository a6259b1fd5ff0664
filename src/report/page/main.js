// The replay file: its verdict, its run, and its findings.

/** @import { Causes, ReplayFile } from "./run.d.ts" */
import { element, panel, themeSwitch } from "./dom.js";
import { summaryView, verdictOf } from "./findings.js";
import { View } from "./view.js";

/** @type {ReplayFile} */
const file = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @type {(object: unknown, index: number) => Causes} */
const causesInFile = (_, index) =>
  file.causes[index].map(([question, links]) => [
    question,
    links.map(([time, write, at]) => [time, write, file.sentences[at]]),
  ]);

const view = new View({ isLive: false, causesOf: causesInFile });
const worst = file.summary.findings.findLast((finding) => finding.severity !== "note");
const link = element("a", { href: "#findings" }, worst?.message ?? "See the figures");
const findings = panel("How it ends", "", summaryView(file.summary));
findings.id = "findings";

document.title = file.run.title;
document.getElementById("title")?.append(file.run.title);
document.querySelector("header")?.append(themeSwitch());
document
  .getElementById("replay")
  ?.append(element("p", "verdict", verdictOf(file.summary), " ", link), view.root, findings);
view.load(file.run);
