// One session: the tools that change the cluster, and the view that shows it.

import { button, clock, count, element } from "../../src/report/page/dom.js";
import { summaryView, verdictOf } from "../../src/report/page/findings.js";
import type { Moment, Run, Tried } from "../../src/report/page/run.d.ts";
import { View } from "../../src/report/page/view.js";
import { FileEditor, textEditor } from "./editor.ts";
import type { Draft, Entered, Log, Position, Texts, Verdict } from "./protocol.ts";
import { Settings } from "./settings.ts";
import { ask } from "./simulator.ts";
import { newSession, type Session } from "./state.ts";
import { Terminal } from "./terminal.ts";
import { download, errorBox, messageOf, openDialog, row, Tabs } from "./widgets.ts";
import { commandsOf, quoted } from "./words.ts";

/** JSON has no infinity, and WebAssembly counts in 32 bits. */
const ALL_WRITES = 2 ** 31;

const positionOf = ({ time, writes }: Moment): Position => ({
  millis: Math.round(time * 1000),
  writes: Math.min(writes, ALL_WRITES),
});
const momentOf = ({ millis, writes }: Position): Moment => ({ time: millis / 1000, writes });

/** The files that a line names, by themselves or by their folder. */
const namedIn = (line: string, files: Texts): Texts =>
  Object.fromEntries(
    Object.entries(files).filter(([name]) => line.includes(name.split("/")[0]) || /[ =]\.\/?( |$)/.test(line)),
  );

const EXAMPLES = ["kubectl get pods", "wait 10s", "help"];
const SANDBOX_EXAMPLES = [
  "kubectl set image deployment/web web=web:2",
  "kubectl set image deployment/web web=web:missing",
];

export class Workbench {
  #session = newSession({ kind: "sandbox" });
  #run?: Run;
  /** Lines and openings wait for those before them. */
  #queue: Promise<unknown> = Promise.resolve();
  readonly #findings = element("div", "pane");
  readonly #problem = element("div");
  /** Called when a typed `check` has passed. */
  onPass = () => {};

  readonly view: View = new View({
    isLive: true,
    causesOf: ({ id }) => ask("causes", { ...this.here, id }).catch((error) => [[messageOf(error), []]]),
    onMove: () => this.#moved(),
  });

  readonly #terminal = new Terminal({ enter: (line) => this.enter(line), complete: (text) => this.#complete(text) });

  readonly #editor = new FileEditor({
    label: "Manifest",
    blank: "new.yaml",
    hint: "Write or drop a manifest here.",
    onChange: (files) => {
      this.#session.files = files;
    },
  });

  readonly tools = new Tabs({
    Terminal: this.#terminal,
    Manifests: { root: element("div", "pane", this.#editor.root) },
    Settings: new Settings(
      () => ({ run: this.#run, now: this.view.player }),
      (line) => this.enter(line),
    ),
    Findings: { root: this.#findings, refresh: () => this.#showFindings() },
  });

  readonly stage = element("div", { class: "stage" }, this.#problem, this.view.root);

  constructor() {
    this.view.root.hidden = true;
    this.#editor.bar.append(
      button("Apply", () => this.enter(`kubectl apply -f ${quoted(this.#editor.current)}`), "button primary"),
    );
  }

  /** The session, and where its clock stands. */
  get here(): { log: Log; at: Position } {
    return { log: this.#session.log, at: positionOf(this.view.player) };
  }

  check(): Promise<Verdict> {
    return this.#inTurn(() => ask("check", this.here));
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const turn = this.#queue.then(work);
    this.#queue = turn.catch(() => {});
    return turn;
  }

  #moved(): void {
    const { player } = this.view;
    if (this.#run) this.#session.at = positionOf(player);
    this.#terminal.setPrompt(`${clock(player.playing ? Math.floor(player.time) : player.time)}>`);
  }

  /** Shows a session, which from then on is kept up to date. */
  open(session: Session): Promise<void> {
    return this.#inTurn(async () => {
      if (session === this.#session && this.#run) return;
      this.view.player.pause();
      [this.#session, this.#run] = [session, undefined];
      this.tools.show("Terminal");
      this.#terminal.reset(session.log.origin.kind === "sandbox" ? [...SANDBOX_EXAMPLES, ...EXAMPLES] : EXAMPLES);
      this.#terminal.print("\x1b[2mType kubectl, oc or helm commands.\nTab completes, and ↑ recalls a line.\x1b[0m\n");
      try {
        const { output, files, now, run } = await ask("open", { log: session.log, columns: this.#terminal.columns });
        this.#terminal.print(output);
        this.#editor.load({ ...files, ...session.files });
        this.#show(run, session.at ?? now);
      } catch (error) {
        this.view.root.hidden = true;
        this.#problem.replaceChildren(errorBox(error));
      }
    });
  }

  #show(run: Run, at: Position): void {
    this.#run = run;
    this.#problem.replaceChildren();
    this.view.root.hidden = false;
    this.view.load(run, at.millis || at.writes ? momentOf(at) : undefined);
  }

  /** Puts a line at the prompt, without running it. */
  suggest(line: string): void {
    this.tools.show("Terminal");
    this.#terminal.suggest(line);
  }

  /** Runs a line at the moment that the view shows. */
  enter(line: string): Promise<void> {
    this.tools.show("Terminal");
    return this.#inTurn(async () => {
      try {
        const { draft } = await this.#send(line);
        if (draft) this.#edit(line, draft);
      } catch (error) {
        this.#terminal.tell("error", messageOf(error));
      }
    });
  }

  async #send(line: string, edited?: string): Promise<Entered> {
    const { player } = this.view;
    const wasPlaying = player.playing;
    player.pause();
    const { log, at } = this.here;
    const entry = { at, line, edited, files: namedIn(line, this.#editor.files) };
    const entered = await ask("enter", { log, entry, columns: this.#terminal.columns });
    const { output, change, saved, draft } = entered;
    if (draft) return entered;
    if (change?.takenBack)
      this.#terminal.tell("note", `the clock went back, which took back ${count(change.takenBack, "later line")}`);
    this.#terminal.print(output);
    if (change) {
      this.#session.log = change.log;
      this.#show(change.run, change.now);
    }
    if (saved) download(...saved);
    if (entered.hasPassed && line.trim() === "check") this.onPass();
    if (wasPlaying && !player.atEnd) player.play();
    return entered;
  }

  /** The editor of `kubectl edit`. It stays open while the API server refuses the text. */
  #edit(line: string, draft: Draft): void {
    const [editor, problem] = [textEditor(draft.name, draft.text), element("div")];
    const save = async () => {
      try {
        const { draft: refused, output } = await this.#send(line, editor.state.doc.toString());
        // biome-ignore lint/suspicious/noControlCharactersInRegex: it takes out the terminal's colours
        if (refused) throw new Error(output.replace(/\x1b\[[\d;]*m/g, "").replace(/^.*\n(error: )?/, ""));
        dialog.close();
      } catch (error) {
        problem.replaceChildren(errorBox(error));
      }
    };
    const actions = row(
      button("Save", () => this.#inTurn(save), "button primary"),
      button("Cancel", () => dialog.close()),
    );
    const dialog = openDialog(`Edit ${draft.name}`, element("div", "frame", editor.dom), problem, actions);
    dialog.addEventListener("close", () => editor.destroy());
    editor.focus();
  }

  async #complete(text: string): Promise<string[]> {
    const file = /(?:-f|--filename) +(\S*)$/.exec(text)?.[1];
    if (file !== undefined) return Object.keys(this.#editor.files).filter((name) => name.startsWith(file));
    return this.#run ? ask("complete", { ...this.here, text }) : [];
  }

  async #showFindings(): Promise<void> {
    const { time } = this.view.player;
    const again = button("Look again", () => this.#showFindings());
    const replayer = ({ set, fix }: Tried) => (set ? undefined : () => this.replay(commandsOf(fix)));
    try {
      const summary = await ask("summary", this.here);
      const head = row(verdictOf(summary), element("span", "faint", `as of ${clock(time)}`), again);
      this.#findings.replaceChildren(head, summaryView(summary, replayer));
    } catch (error) {
      this.#findings.replaceChildren(errorBox(error), again);
    }
  }

  /** Runs some commands, and plays what follows from them. */
  async replay(commands: string[]): Promise<void> {
    const { made } = this.view.player;
    for (const command of commands) await this.enter(`step ${command}`);
    this.view.player.goTo(made);
    this.play();
  }

  /** Starts the clock, and on a narrow screen scrolls to the view. */
  play(): void {
    this.#inTurn(async () => {
      if (!this.#run) return;
      this.view.player.play();
      this.stage.scrollIntoView({ block: "start" });
    });
  }
}
