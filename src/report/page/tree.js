// The ownership tree: workloads and their sets as nested cards, and pods as tiles.

/** @import { Goal, Moment, Pod, PodDetail, Run, State, Workload } from "./run.d.ts" */
import { element, oneTabStop, setText } from "./dom.js";
import { isPod, newTile, paintTile, place, stateAt } from "./pods.js";

/** @typedef {{ pod: Pod, tile: HTMLElement, state?: State<PodDetail> }} Leaf */

class Card {
  /** @type {State<Goal> | undefined} */
  state;
  /** @type {Card | undefined} */
  parent;
  /** @type {Record<string, number>} The pods that it controls, by their stage. */
  counts = {};
  /** @type {Set<string>} What its stuck pods show. */
  obstacles = new Set();
  about = element("span", "faint");
  alarm = element("span", "badge error");
  sums = element("dl", "sums");
  tiles = element("div", "tiles");
  children = element("div", "children");
  #drawn = "";

  /**
   * @param {Workload} workload
   * @param {number} index
   */
  constructor(workload, index) {
    const at = { "data-index": String(index) };
    this.workload = workload;
    this.name = element("button", { type: "button", class: "name", tabindex: "-1", ...at }, workload.name);
    const head = element("div", "head", this.name, this.about, this.alarm);
    this.box = element("div", at, head, this.sums, this.tiles, this.children);
  }

  describe() {
    if (!this.state) return;
    const [, , stage, , , goal] = this.state;
    const { available = 0, ready = 0, running = 0, pending = 0, terminating = 0 } = this.counts;
    const [pods, exists] = [available + ready + running + pending, stage === "available"];
    const size = goal.replicas === null ? "" : `wants ${goal.replicas}`;
    const wish = exists ? size : stage === "gone" ? "deleted" : "being deleted";
    const home = this.workload.namespace && `in ${this.workload.namespace}`;
    const facts = [home, goal.revision && `revision ${goal.revision}`, wish, `has ${pods}`];
    setText(this.about, facts.filter(Boolean).join(" · "));
    const isDown = exists && !this.parent && available === 0 && (goal.replicas ?? 0) > 0;
    const stuck = this.obstacles.size > 0 && `stuck: ${[...this.obstacles].join(", ")}`;
    setText(this.alarm, [isDown && "down: no pod is available", stuck].filter(Boolean).join(" · "));
    this.box.className = `node ${stage}${isDown ? " down" : ""}`;
    const rows = exists ? goal.sums.map(([name, sum]) => [name, sum, ""]) : [];
    if (exists && goal.bounds) {
      const [floor, ceiling] = goal.bounds;
      const extra = terminating ? `, and ${terminating} terminating` : "";
      rows.push(["pods now", `${pods} ${pods > ceiling ? ">" : "≤"} ${ceiling}${extra}`, "now"]);
      const tone = available < floor || isDown ? "now alarm" : "now";
      rows.push(["available now", `${available} ${available < floor ? "<" : "≥"} ${floor}`, tone]);
    }
    if (this.#drawn === String(rows)) return;
    this.#drawn = String(rows);
    this.sums.replaceChildren(
      ...rows.flatMap(([name, sum, tone]) => [element("dt", "", name), element("dd", tone, sum)]),
    );
  }
}

export class Tree {
  tiles = element("div", "tiles");
  children = element("div", "children");
  root = element("div", { id: "tree" }, this.children, this.tiles);
  /** @type {Map<number | null, Card>} */
  cards = new Map();
  /** @type {Map<number, Leaf>} */
  leaves = new Map();

  /** @param {Run} run */
  constructor({ objects }) {
    for (const [index, object] of objects.entries()) {
      if (isPod(object)) this.leaves.set(index, { pod: object, tile: newTile(object, index) });
      else this.cards.set(index, new Card(object, index));
    }
    oneTabStop(this.root, "Workloads and their pods");
  }

  /** @param {number} index */
  buttonOf(index) {
    return this.leaves.get(index)?.tile ?? this.cards.get(index)?.name;
  }

  /** @param {Moment} now */
  show(now) {
    for (const card of this.cards.values()) this.#showCard(card, now);
    for (const leaf of this.leaves.values()) this.#showPod(leaf, now);
    for (const card of this.cards.values()) card.describe();
  }

  /** @type {(card: Card, now: Moment) => void} */
  #showCard(card, now) {
    card.state = stateAt(card.workload.states, now);
    card.counts = {};
    card.obstacles.clear();
    if (!card.state) return card.box.remove();
    const owner = this.cards.get(card.state[3]);
    // Owner references can form a ring.
    card.parent = owner && !card.box.contains(owner.box) ? owner : undefined;
    place(card.box, (card.parent ?? this).children);
  }

  /** @type {(leaf: Leaf, now: Moment) => void} */
  #showPod(leaf, now) {
    const [before, state] = [leaf.state, stateAt(leaf.pod.states, now)];
    leaf.state = state;
    if (!state) return before && leaf.tile.remove();
    const [, , stage, ownerIndex, isControlled, [status, , isStuck]] = state;
    const owner = this.cards.get(ownerIndex);
    if (state !== before) {
      paintTile(leaf.tile, leaf.pod, state);
      place(leaf.tile, (owner ?? this).tiles);
    }
    if (isStuck) owner?.obstacles.add(status === "Running" ? "not ready" : status);
    for (let card = isControlled ? owner : undefined; card; card = card.state?.[4] ? card.parent : undefined) {
      card.counts[stage] = (card.counts[stage] ?? 0) + 1;
    }
  }
}
