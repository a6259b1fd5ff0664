// Bring your own: `plan` for manifests and `diagnose` for a dump, as a page.

import { button, element, panel } from "../../src/report/page/dom.js";
import { summaryView, verdictOf } from "../../src/report/page/findings.js";
import type { Tried } from "../../src/report/page/run.d.ts";
import exampleDump from "../../tests/answers/dumps/quota.yaml" with { type: "text" };
import { FileEditor } from "./editor.ts";
import exampleManifests from "./example.yaml" with { type: "text" };
import type { OwnOrigin, Texts } from "./protocol.ts";
import { ask } from "./simulator.ts";
import { newSession, type Session, state } from "./state.ts";
import { errorBox, row } from "./widgets.ts";
import { commandsOf } from "./words.ts";

/** Opens a session in the playground, and plays it with these commands. */
type Replay = (session: Session, commands: string[]) => void;

const DUMP_COMMAND = "kubectl get all,controllerrevisions,pvc,pdb,quota,events,nodes -o yaml";

export function ownOrigin(kind = state.own.asked): OwnOrigin {
  const { files, from, nodes } = state.own;
  return kind === "dump" ? { kind, files } : { kind: "plan", files, from, nodes };
}

export class OwnPage {
  readonly #editor = new FileEditor({
    label: "Manifests or a dump",
    blank: "pasted.yaml",
    hint: "Paste YAML or JSON here, or drop files on the page.",
    onChange: (files) => this.#changed({ files }),
  });
  readonly #old = new FileEditor({
    label: "What runs now",
    blank: "live.yaml",
    hint: "The old manifests, or a dump. Without them, only the image changes.",
    onChange: (from) => this.#changed({ from }),
  });
  readonly #nodes = element("input", { type: "number", min: "1", class: "button", placeholder: "enough" });
  readonly #scenario = button("Open the scenario", () => this.#openScenario());
  readonly #result = element("div", { class: "answer", tabindex: "-1" });
  readonly #replay: Replay;
  readonly root: HTMLElement;

  constructor(replay: Replay) {
    this.#replay = replay;
    this.#nodes.addEventListener("input", () =>
      this.#changed({ nodes: Math.max(Math.floor(this.#nodes.valueAsNumber), 0) || null }),
    );
    const actions = row(
      button("Plan the rollout", () => this.#analyse("plan", true), "button primary"),
      button("Diagnose the dump", () => this.#analyse("dump", true), "button primary"),
      this.#scenario,
    );
    const options = element(
      "details",
      "",
      element("summary", "", "More for a plan: the nodes, and what runs now"),
      element("label", "row", "Nodes", this.#nodes),
      this.#old.root,
    );
    const intro = element("p", "faint", "All of this runs in your browser. Nothing is uploaded.");
    const title = element("h1", { tabindex: "-1" }, "Bring your own manifests, or a dump");
    this.root = element(
      "div",
      "own",
      element("section", "panel", title, intro, this.#editor.root, actions, options),
      this.#result,
    );
  }

  /** Shows what the state holds. */
  load(): void {
    const { files, from, nodes, asked } = state.own;
    this.#editor.load(files);
    this.#old.load(from);
    this.#nodes.value = String(nodes ?? "");
    this.#changed({});
    if (asked) this.#analyse(asked, false);
    else this.#result.replaceChildren(this.#welcome());
  }

  add(files: File[]): void {
    this.#editor.add(files);
  }

  get #scenarioFile(): [string, string] | undefined {
    return Object.entries(state.own.files).find(([name]) => name.endsWith(".toml"));
  }

  #changed(change: Partial<typeof state.own>): void {
    Object.assign(state.own, change);
    this.#scenario.hidden = !this.#scenarioFile;
    this.#result.classList.toggle("stale", Boolean(state.own.asked));
  }

  #openScenario(): void {
    const [name, text] = this.#scenarioFile ?? [];
    if (name && text) this.#replay(newSession({ kind: "scenario", name, text }), []);
  }

  #welcome(): HTMLElement {
    const example = (label: string, asked: OwnOrigin["kind"], files: Texts) =>
      button(label, () => {
        if (Object.keys(state.own.files).length && !confirm("Replace your files with the example?")) return;
        state.own = { files, from: {}, nodes: null, asked };
        this.load();
      });
    return panel(
      "What you get",
      "",
      element("h3", "", "Before a rollout: a plan"),
      element(
        "p",
        "",
        "Give the manifests. You get the downtime, the lost requests and the deadlocks that rolling them out would bring.",
      ),
      example("Plan an example", "plan", { "shop.yaml": exampleManifests }),
      element("h3", "", "In an incident: a diagnosis"),
      element(
        "p",
        "",
        "Give the output of this command. You get what is wrong, what happens next, and the fixes that work.",
      ),
      element("pre", "", DUMP_COMMAND),
      example("Diagnose an example", "dump", { "dump.yaml": exampleDump }),
    );
  }

  async #analyse(kind: OwnOrigin["kind"], takesFocus: boolean): Promise<void> {
    const origin = ownOrigin(kind);
    const replayer =
      ({ set, fix }: Tried) =>
      () =>
        this.#replay(newSession(origin, set), set ? [] : commandsOf(fix));
    try {
      if (Object.keys(origin.files).length === 0)
        throw new Error("there is nothing to read yet: paste some YAML, or add a file");
      state.own.asked = kind;
      const { summary, lists } = await ask("analyse", { origin });
      const watch = button(kind === "plan" ? "Watch the rollout" : "Watch the cluster", () =>
        this.#replay(newSession(origin), []),
      );

      const body = [row(verdictOf(summary), watch), summaryView({ ...summary, lists }, replayer)];
      this.#result.replaceChildren(panel(kind === "plan" ? "The plan" : "The diagnosis", "", ...body));
    } catch (error) {
      this.#result.replaceChildren(errorBox(error), this.#welcome());
    }
    this.#result.classList.remove("stale");
    if (takesFocus) this.#result.focus();
  }
}
