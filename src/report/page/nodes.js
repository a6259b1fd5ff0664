// The pods on their nodes.

/** @import { Leaf } from "./tree.js" */
/** @import { Moment, Run } from "./run.d.ts" */
import { element, oneTabStop } from "./dom.js";
import { isPod, newTile, paintTile, place, stateAt } from "./pods.js";

export class Nodes {
  /** @type {Map<number, Leaf>} */
  leaves = new Map();
  unbound = element("div", "tiles");

  /** @param {Run} run */
  constructor({ nodes, objects }) {
    for (const [index, object] of objects.entries()) {
      if (isPod(object)) this.leaves.set(index, { pod: object, tile: newTile(object, index) });
    }
    this.homes = nodes.map(() => element("div", "tiles"));
    const machines = nodes.map((name, at) => element("div", "machine", element("span", "", name), this.homes[at]));
    const waiting = element("div", "machine unbound", element("span", "", "on no node"), this.unbound);
    this.root = element("div", { id: "nodes" }, ...machines, waiting);
    oneTabStop(this.root, "Pods on their nodes");
  }

  /** @param {number} index */
  buttonOf(index) {
    return this.leaves.get(index)?.tile;
  }

  /** @param {Moment} now */
  show(now) {
    for (const leaf of this.leaves.values()) {
      const state = stateAt(leaf.pod.states, now);
      if (state === leaf.state) continue;
      leaf.state = state;
      if (!state || state[2] === "gone") {
        leaf.tile.remove();
        continue;
      }
      const [, node] = state[5];
      paintTile(leaf.tile, leaf.pod, state);
      place(leaf.tile, node === null ? this.unbound : this.homes[node]);
    }
  }
}
