// The three pages, and the routes that lead to them: `#course/3/task`, `#playground/bad-image` and `#own`.

import { button, element, themeSwitch } from "../../src/report/page/dom.js";
import { LessonCard, progressOf, sessionFor, stepNamed } from "./course.ts";
import { fromLink, linkTo, type Shared } from "./link.ts";
import { OwnPage, ownOrigin } from "./own.ts";
import type { Catalog, Lesson } from "./protocol.ts";
import { ask, busyBar } from "./simulator.ts";
import { keepAcrossReloads, newSession, type Session, state } from "./state.ts";
import { download, errorBox, openDialog, row } from "./widgets.ts";
import { Workbench } from "./workbench.ts";

/** Where a user's own files are played. */
const OWN_REPLAY = "playground/own";

keepAcrossReloads();

const main = document.querySelector("main") ?? document.body;
const bench = new Workbench();
const own = new OwnPage(replayOwn);
const above = element("div", "above");
const backUp = button("↑ Back to the top", () => scrollTo(0, 0), "button back-up");
const desk = element("div", "desk", element("div", "side", above, bench.tools.root), bench.stage);
bench.stage.append(backUp);
let route = "";
let lesson: Lesson | undefined;

const complain = (error: unknown) => openDialog("That did not work", errorBox(error));

/** Opens the route's session, or else a new one. */
function openSession(fresh: Session): Promise<void> {
  state.sessions[route] ??= fresh;
  return bench.open(state.sessions[route]);
}

function restart(): Promise<void> {
  const { origin, settings } = state.sessions[route].log;
  state.sessions[route] = newSession(origin, settings);
  return bench.open(state.sessions[route]);
}

async function replayOwn(session: Session, commands: string[]): Promise<void> {
  state.sessions[OWN_REPLAY] = session;
  history.pushState(null, "", `#${OWN_REPLAY}`);
  await navigate();
  // A command is tried on the cluster as the plan leaves it.
  if (commands.length && session.log.origin.kind === "plan") await bench.enter("run");
  await bench.replay(commands);
}

function scenarioBar({ scenarios }: Catalog): HTMLElement {
  const mine = state.sessions[OWN_REPLAY]?.log;
  const choices = [
    ["playground", "Sandbox: a web application on three nodes"],
    ...(mine ? [[OWN_REPLAY, ["Your own files", ...mine.settings].join(", with ")]] : []),
    ...scenarios.map(({ name, title }) => [`playground/${name}`, title ? `${name}: ${title}` : name]),
  ];
  const options = choices.map(([value, label]) => new Option(label, value, false, value === route));
  const choice = element("select", { id: "scenario", class: "button", "aria-label": "Scenario" }, ...options);
  choice.addEventListener("change", async () => {
    history.pushState(null, "", `#${choice.value}`);
    await navigate();
    document.getElementById("scenario")?.focus();
  });
  const save = () => ask("replayFile", bench.here).then((page) => download("replay.html", page), complain);
  return row(
    choice,
    button("Start again", restart),
    button("Download", save, { class: "button", title: "One file that replays this session" }),
  );
}

function showPage(page: string, mode: string, content: HTMLElement): void {
  for (const link of document.querySelectorAll<HTMLAnchorElement>("header nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#${page}`) ? "page" : null;
    // Each link leads back to where its page was left.
    if (link.ariaCurrent) link.hash = route;
  }
  main.className = mode;
  if (main.firstChild !== content) main.replaceChildren(content);
}

/** Puts what a link holds into the state. */
function adopt({ session, progress }: Shared): void {
  const { origin } = session.log;
  if (route !== "own") state.sessions[route] = session;
  else if (origin.kind === "plan" || origin.kind === "dump")
    state.own = { from: {}, nodes: null, ...origin, asked: origin.kind };
  if (lesson && progress) state.progress[lesson.name] = progress;
}

async function navigate(): Promise<void> {
  const contents = await catalog;
  const [path, data] = location.hash.slice(1).split("?");
  const [page, name, stepName] = path.split("/");
  const step = stepNamed(stepName);
  lesson = ["own", "playground"].includes(page)
    ? undefined
    : (contents.lessons[Number(name) - 1] ?? contents.lessons[0]);
  const isFirst = !route;
  route = lesson ? `course/${lesson.number}/${step}` : page === "own" ? page : path;
  if (data) await fromLink(data).then(adopt, complain);
  history.replaceState(null, "", `#${route}`);
  bench.view.player.pause();
  let opened: Promise<void> | undefined;
  if (lesson) {
    above.replaceChildren(new LessonCard(lesson, step, { lessons: contents.lessons, bench, restart }).root);
    showPage("course", step, desk);
    opened = openSession(sessionFor(lesson, step));
  } else if (page === "own") {
    showPage(page, "", own.root);
    own.load();
  } else {
    above.replaceChildren(scenarioBar(contents));
    showPage(page, page, desk);
    opened = openSession(newSession(name && route !== OWN_REPLAY ? { kind: "builtIn", name } : { kind: "sandbox" }));
  }
  document.title = `${lesson?.title ?? (page === "own" ? "Bring your own" : "Playground")} · rollsim`;
  if (!isFirst) main.querySelector("h1")?.focus();
  scrollTo(0, 0);
  await opened;
}

async function share(): Promise<void> {
  const session = route === "own" ? newSession(ownOrigin()) : state.sessions[route];
  const link = await linkTo(route, { session, progress: lesson && progressOf(lesson) });
  const field = element("input", { class: "button", readonly: "", "aria-label": "The link", value: link });
  const copy = button(
    "Copy",
    () => navigator.clipboard.writeText(link).then(() => copy.replaceChildren("Copied")),
    "button primary",
  );
  copy.hidden = !navigator.clipboard;
  const about =
    "It holds your commands and files, with stand-ins for the values of Secrets. Everything else in them can be read from it.";
  openDialog("A link to this session", element("p", "", about), row(field, copy));
  field.select();
}

document.querySelector("header .actions")?.append(
  button("Share", () => share().catch(complain)),
  themeSwitch(),
);
document.body.append(busyBar);
addEventListener("hashchange", navigate);
addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
addEventListener("drop", async (event) => {
  const files = [...(event.dataTransfer?.files ?? [])];
  if (files.length === 0) return;
  event.preventDefault();
  if (route !== "own") history.pushState(null, "", "#own");
  await navigate();
  own.add(files);
});

const catalog = ask("catalog", {});
navigate().catch((error) =>
  main.replaceChildren(
    errorBox(error),
    button("Try again", () => location.reload()),
  ),
);
