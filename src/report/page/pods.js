// How a pod looks, wherever it is drawn. Hue tells the version, and lightness and a sign tell the stage.

/** @import { Moment, Pod, PodDetail, RunObject, State } from "./run.d.ts" */
import { countWhile, element } from "./dom.js";
import { hasHappened } from "./player.js";

/** Okabe and Ito's palette, as in the plots. */
const HUES = ["light-dark(#0072b2, #2f96d6)", "#e69f00", "#009e73", "#cc79a7", "#56b4e9"];

/**
 * Later versions go round the colour wheel by the golden angle, so that none repeats.
 * @param {number | null} version
 */
export function hueOf(version) {
  if (version === null) return "var(--no-version)";
  return HUES[version] ?? `oklch(${version % 2 ? 0.56 : 0.74} 0.15 ${(330 + version * 137.5) % 360})`;
}

/**
 * @param {RunObject} object
 * @returns {object is Pod}
 */
export const isPod = (object) => object.kind === "Pod";

/**
 * An object's state at a moment, or nothing if it has yet to be made.
 * @type {<Detail>(states: State<Detail>[], now: Moment) => State<Detail> | undefined}
 */
export const stateAt = (states, now) =>
  states[countWhile(states, ([time, writes]) => hasHappened(time, writes, now)) - 1];

/** @type {(pod: Pod, index: number) => HTMLElement} */
export function newTile(pod, index) {
  const tile = element("button", { type: "button", tabindex: "-1", "data-index": String(index) });
  tile.style.setProperty("--hue", hueOf(pod.version));
  return tile;
}

/** @type {(tile: HTMLElement, pod: Pod, state: State<PodDetail>) => void} */
export function paintTile(tile, pod, [, , stage, , , [status, , isStuck]]) {
  tile.className = `tile ${stage} version-${pod.version}${isStuck ? " stuck" : ""}`;
  const more = stage === "gone" || status.toLowerCase() === stage ? "" : ` (${status})`;
  tile.title = `${pod.name}: ${isStuck ? "stuck" : stage}${more}`;
  tile.ariaLabel = tile.title;
}

/**
 * Puts an element among its siblings in the order of the run's objects.
 * @type {(item: HTMLElement, home: HTMLElement) => void}
 */
export function place(item, home) {
  if (item.parentNode === home) return;
  const indexOf = (/** @type {Element} */ it) => Number(it.getAttribute("data-index"));
  const own = indexOf(item);
  const isLast = !home.lastElementChild || indexOf(home.lastElementChild) < own;
  home.insertBefore(item, isLast ? null : home.children[countWhile(home.children, (other) => indexOf(other) < own)]);
}

/** @type {(stage: string, version: number, label: string) => HTMLElement} */
export function swatch(stage, version, label) {
  const sample = element("i", `tile ${stage}`);
  sample.style.setProperty("--hue", hueOf(version));
  return element("span", "", sample, label);
}

export function stageLegend() {
  const stages = ["pending", "running", "stuck", "ready", "available", "terminating", "finished", "gone"];
  return element("p", "legend", ...stages.map((stage) => swatch(stage, 0, stage)));
}
