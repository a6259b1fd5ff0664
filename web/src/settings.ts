// Controls for replicas, maxSurge and maxUnavailable, with the sums and the waves that follow from them.

import { button, count, element } from "../../src/report/page/dom.js";
import { hueOf, isPod, stateAt, swatch } from "../../src/report/page/pods.js";
import type { Goal, Moment, Run, Workload } from "../../src/report/page/run.d.ts";
import type { Wave } from "./protocol.ts";
import { ask } from "./simulator.ts";
import { errorBox, row } from "./widgets.ts";
import { quoted } from "./words.ts";

const MOST_WAVES = 12;

/** A slider and a field for one number, which may be a percentage. */
class Control {
  readonly #slider: HTMLInputElement;
  readonly #field: HTMLInputElement;
  readonly #unit = element("select", "button", new Option("pods", ""), new Option("%", "%"));
  readonly root: HTMLElement;

  constructor(name: string, mayBePercent: boolean) {
    this.#slider = element("input", { type: "range", min: "0", tabindex: "-1", "aria-hidden": "true" });
    this.#field = element("input", { id: name, type: "number", min: "0", class: "button" });
    this.#unit.ariaLabel = `The unit of ${name}`;
    this.#unit.style.visibility = mayBePercent ? "" : "hidden";
    this.root = element("div", "control", element("label", { for: name }, name), this.#slider, this.#field, this.#unit);
    this.root.addEventListener("input", ({ target }) => {
      if (target === this.#slider) this.#field.value = this.#slider.value;
      else this.#moveSlider();
    });
  }

  #moveSlider(): void {
    this.#slider.max = String(Math.max(this.#unit.value ? 100 : 20, Number(this.#field.value)));
    this.#slider.value = this.#field.value;
  }

  /** As a manifest has it: 2, or "25%". */
  get value(): number | string {
    return this.#unit.value ? `${this.#field.value}%` : Number(this.#field.value);
  }

  set value(value: number | string) {
    this.#field.value = String(value).replace("%", "");
    this.#unit.value = String(value).endsWith("%") ? "%" : "";
    this.#moveSlider();
  }
}

function waveChart(waves: Wave[], maxPods: number): HTMLElement[] {
  const bars = waves.slice(0, MOST_WAVES).map((wave, at) => {
    const parts = [
      [wave.old, 0, "available"],
      [wave.newAvailable, 1, "available"],
      [wave.new - wave.newAvailable, 1, "pending"],
    ] as const;
    const pieces = parts.flatMap(([pods, version, stage]) => {
      const piece = element("i", stage, String(pods));
      piece.style.cssText = `--hue: ${hueOf(version)}; width: ${(100 * pods) / maxPods}%`;
      return pods > 0 ? [piece] : [];
    });
    return element("div", "wave", element("span", "faint", `wave ${at + 1}`), element("div", "", ...pieces));
  });
  const shown = waves.length > MOST_WAVES ? ` These are the first ${MOST_WAVES}.` : "";
  const legend = [
    swatch("available", 0, "old"),
    swatch("available", 1, "new and available"),
    swatch("pending", 1, "new and starting"),
  ];
  return [
    element("p", "", `A rollout takes ${count(waves.length, "wave")}.${shown}`),
    ...bars,
    element("p", "legend", ...legend),
  ];
}

export class Settings {
  readonly #choice = element("select", { class: "button", "aria-label": "Workload" });
  readonly #replicas = new Control("replicas", false);
  readonly #surge = new Control("maxSurge", true);
  readonly #unavailable = new Control("maxUnavailable", true);
  readonly #result = element("div", { "aria-live": "polite" });
  readonly #apply = button("Apply to the cluster", () => this.#patch(), "button primary");
  readonly root: HTMLElement;
  readonly #cluster: () => { run?: Run; now: Moment };
  readonly #enter: (line: string) => void;
  #workloads: { workload: Workload; goal: Goal }[] = [];

  constructor(cluster: () => { run?: Run; now: Moment }, enter: (line: string) => void) {
    this.#cluster = cluster;
    this.#enter = enter;
    const controls = element("div", "", this.#replicas.root, this.#surge.root, this.#unavailable.root);
    controls.addEventListener("input", () => this.#work());
    this.#choice.addEventListener("change", () => this.refresh());
    this.root = element("div", "pane settings", row(this.#choice, this.#apply), controls, this.#result);
  }

  get #chosen(): { workload: Workload; goal: Goal } | undefined {
    return this.#workloads[this.#choice.selectedIndex];
  }

  /** Sets the controls to what the cluster has now. */
  refresh(): void {
    const [{ run, now }, before] = [this.#cluster(), this.#choice.value];
    this.#workloads = (run?.objects ?? []).flatMap((workload) => {
      if (isPod(workload) || !["Deployment", "DeploymentConfig"].includes(workload.kind)) return [];
      const state = stateAt(workload.states, now);
      return state?.[2] === "available" ? [{ workload, goal: state[5] }] : [];
    });
    const names = this.#workloads.map(({ workload: { name, namespace } }) =>
      namespace ? `${name} in ${namespace}` : name,
    );
    this.#choice.replaceChildren(...names.map((name) => new Option(name, name, false, name === before)));
    this.#choice.hidden = names.length === 0;
    const goal = this.#chosen?.goal;
    this.#replicas.value = goal?.replicas ?? 6;
    this.#surge.value = goal?.limits?.maxSurge ?? "25%";
    this.#unavailable.value = goal?.limits?.maxUnavailable ?? "25%";
    this.#work();
  }

  async #work(): Promise<void> {
    try {
      const replicas = Number(this.#replicas.value);
      if (!Number.isInteger(replicas) || replicas < 0) throw new Error("replicas must be a whole number, from 0 up");
      const limits = { maxSurge: String(this.#surge.value), maxUnavailable: String(this.#unavailable.value) };
      const { sums, working } = await ask("sums", {
        kind: this.#chosen?.workload.kind ?? "Deployment",
        replicas,
        ...limits,
      });
      const rows = sums.flatMap(([name, sum]) => [element("dt", "", name), element("dd", "", sum)]);
      this.#result.replaceChildren(element("dl", "sums", ...rows), ...waveChart(working.waves, working.maxPods));
      this.#apply.disabled = !this.#chosen;
    } catch (error) {
      this.#result.replaceChildren(errorBox(error));
      this.#apply.disabled = true;
    }
  }

  #patch(): void {
    if (!this.#chosen) return;
    const { kind, name, namespace } = this.#chosen.workload;
    const limits = { maxSurge: this.#surge.value, maxUnavailable: this.#unavailable.value };
    const strategy =
      kind === "Deployment"
        ? { type: "RollingUpdate", rollingUpdate: limits }
        : { type: "Rolling", rollingParams: limits, recreateParams: null };
    const patch = JSON.stringify({ spec: { replicas: this.#replicas.value, strategy } });
    const target = [name, ...(namespace ? ["-n", namespace] : [])].map(quoted).join(" ");
    this.#enter(`${kind === "Deployment" ? "kubectl" : "oc"} patch ${target} --type=merge -p ${quoted(patch)}`);
  }
}
