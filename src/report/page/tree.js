// The ownership tree: workloads and their sets as nested cards, and pods as tiles.

const STAGES = ["pending", "running", "ready", "available", "terminating", "finished", "gone"];

/** An object's state at the player's moment, or nothing if it has yet to be made. */
function stateAt({ states }, { time, writes }) {
  return states[countWhile(states, ([at, after]) => at < time || (at === time && after <= writes)) - 1];
}

const branches = () => ({ children: element("div", "children"), tiles: element("div", "tiles") });

class Tree {
  constructor(container, objects, onSelect) {
    this.root = branches();
    this.nodes = objects.map((object, index) => Tree.node(object, index, onSelect));
    container.append(this.root.children, this.root.tiles);
    container.classList.toggle("crowded", objects.length > 150);
  }

  static node(object, index, onSelect) {
    const button = element("button", "name", object.isPod ? "" : object.name);
    button.addEventListener("click", () => onSelect(index));
    const node = { object, button, box: button };
    if (!object.isPod) {
      Object.assign(node, branches(), { about: element("span", "faint"), sums: element("dl", "sums") });
      node.box = element("div", "node", button, node.about, node.sums, node.tiles, node.children);
    }
    node.box.dataset.index = index;
    return node;
  }

  show(player, selected) {
    const concerned = new Set(player.decision?.time === player.time ? player.decision.objects : []);
    this.nodes.forEach((node, index) => {
      const state = stateAt(node.object, player);
      if (state !== node.state) this.change(node, state);
      node.button.classList.toggle("concerned", concerned.has(index));
      node.button.classList.toggle("selected", index === selected);
      node.counts = {};
    });
    this.nodes.filter((node) => node.object.isPod && node.state).forEach((pod) => this.count(pod));
    this.nodes.filter((node) => !node.object.isPod && node.state).forEach((node) => Tree.describe(node));
  }

  change(node, state) {
    node.state = state;
    if (!state) return node.box.remove();
    const [, , stage, owner, , detail] = state;
    const { isPod, name, version } = node.object;
    node.box.className = isPod ? `tile ${stage} ${versionClass(version)}` : `node ${stage}`;
    if (isPod) {
      node.button.title = `${name}: ${stage}${stage === "gone" || detail.toLowerCase() === stage ? "" : ` (${detail})`}`;
      node.button.setAttribute("aria-label", node.button.title);
    }
    // Owner references can form a ring.
    const above = this.nodes[owner];
    node.parent = above?.tiles && !node.box.contains(above.box) ? above : this.root;
    const home = isPod ? node.parent.tiles : node.parent.children;
    if (node.box.parentNode !== home) {
      const place = countWhile(home.children, (other) => Number(other.dataset.index) < Number(node.box.dataset.index));
      home.insertBefore(node.box, home.children[place] ?? null);
    }
  }

  /** Adds a pod to the counts of all that control it. */
  count(pod) {
    const stage = pod.state[2];
    for (let node = pod; node.state?.[4] && node.parent !== this.root; node = node.parent) {
      node.parent.counts[stage] = (node.parent.counts[stage] ?? 0) + 1;
    }
  }

  static describe({ object, state, counts, about, sums }) {
    const [, , stage, , , goal] = state;
    const [available, terminating] = [counts.available ?? 0, counts.terminating ?? 0];
    const pods = available + (counts.ready ?? 0) + (counts.running ?? 0) + (counts.pending ?? 0);
    const wish = { gone: "deleted", terminating: "being deleted" }[stage] ?? (goal.replicas !== null && `wants ${goal.replicas}`);
    const facts = [object.namespace && `in ${object.namespace}`, goal.revision && `revision ${goal.revision}`, wish, `has ${pods}`];
    about.textContent = facts.filter(Boolean).join(" · ");
    const rows = stage === "available" ? goal.sums.map(([name, sum]) => [name, sum, ""]) : [];
    if (stage === "available" && goal.bounds) {
      const [floor, ceiling] = goal.bounds;
      const extra = terminating ? `, and ${terminating} terminating` : "";
      rows.push(["pods now", `${pods} ${pods > ceiling ? ">" : "≤"} ${ceiling}${extra}`, "now"]);
      const tone = available < floor || (available === 0 && goal.replicas > 0) ? "now alarm" : "now";
      rows.push(["available now", `${available} ${available < floor ? "<" : "≥"} ${floor}`, tone]);
    }
    sums.replaceChildren(...rows.flatMap(([name, sum, tone]) => [element("dt", "", name), element("dd", tone, sum)]));
  }
}
