// A run at one moment: the clock's controls, and every view that follows the clock.

/** @import { Causes, Moment, Run, RunObject } from "./run.d.ts" */
import { CausesPanel } from "./causes.js";
import { Chart } from "./chart.js";
import { Deck } from "./deck.js";
import { button, count, countWhile, element, panel } from "./dom.js";
import { Log } from "./log.js";
import { Nodes } from "./nodes.js";
import { hasHappened, Player } from "./player.js";
import { stageLegend } from "./pods.js";
import { Requests } from "./requests.js";
import { Tree } from "./tree.js";

/**
 * @typedef {object} Options
 * @property {boolean} isLive the future can still be changed, so it is not shown
 * @property {(object: RunObject, index: number) => Causes | Promise<Causes>} causesOf
 * @property {() => void} [onMove]
 */

const PICTURES_AT_FIRST = 4;

/** The views of one run. A command makes another run, and so another set of views. */
class Views {
  /** @type {(Chart | Requests)[]} */
  pictures = [];

  /**
   * @param {Run} run
   * @param {Deck} deck
   * @param {() => void} onMorePictures
   */
  constructor(run, deck, onMorePictures) {
    this.run = run;
    /** @type {[time: number, writes: number, ...unknown[]][]} */
    this.changes = run.objects.flatMap((it) => [...it.states]).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    this.tree = new Tree(run);
    this.nodes = new Nodes(run);
    this.log = new Log(run.decisions, (made) => deck.byHand(() => deck.player.goTo(made)));
    const services = run.services.toSorted((a, b) => b.spells.length - a.spells.length);
    const pictures = [
      this.#someOf(
        run.charts,
        "workload",
        (it) => new Chart(it, run.decisions, (time) => deck.scrub(time)),
        onMorePictures,
      ),
      this.#someOf(services, "Service", (it) => new Requests(it), onMorePictures),
    ];
    const hint = element("p", "faint aside", "Each square is a pod. Click it to see why.");
    const keys = element(
      "p",
      "faint keys",
      "Keys: space plays, ← and → step, Home and End jump, ↑ and ↓ choose a pod.",
    );
    const owners = panel("Who owns what", "", hint, this.tree.root, stageLegend());
    this.columns = [
      element("div", "column", owners, panel("Nodes", "", this.nodes.root)),
      element("div", "column", ...pictures, panel("Decisions so far, the latest first", "", this.log.root), keys),
    ];
  }

  /**
   * Pictures of the first few items, and a button that adds the rest.
   * @type {<Item>(items: Item[], noun: string, draw: (item: Item) => Chart | Requests, onMore: () => void) => HTMLElement}
   */
  #someOf(items, noun, draw, onMore) {
    const rootsOf = (/** @type {typeof items} */ some) => {
      const pictures = some.map(draw);
      this.pictures.push(...pictures);
      return pictures.map((picture) => picture.root);
    };
    const rest = items.slice(PICTURES_AT_FIRST);
    const more = button(`Draw ${count(rest.length, `more ${noun}`)}`, () => {
      more.replaceWith(...rootsOf(rest));
      onMore();
    });
    return element("div", "pictures", ...rootsOf(items.slice(0, PICTURES_AT_FIRST)), ...(rest.length ? [more] : []));
  }
}

export class View {
  player = new Player(() => this.#show());
  deck = new Deck(this.player);
  columns = element("div", "columns");
  root = element("div", "view", this.deck.root, this.columns);
  /** @type {Views | undefined} */
  #views;
  /** @type {{ index: number, part: "tree" | "nodes" } | undefined} */
  #selected;
  /** @type {HTMLElement[]} */
  #highlighted = [];
  /** What the pictures, the causes and the pods were last drawn for. */
  #drawn = { window: "", causes: "", changed: -1 };
  #isAsking = false;

  /** @param {Options} options */
  constructor(options) {
    this.options = options;
    const remark = options.isLive
      ? ""
      : "This looks back from the end of the run. What is still to come is in italics.";
    this.causes = new CausesPanel(remark, () => this.#close());
    this.columns.addEventListener("click", ({ target }) => {
      if (target instanceof HTMLButtonElement && target.dataset.index) this.#select(target);
    });
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.#close());
    new ResizeObserver(() => {
      this.root.style.setProperty("--deck-height", `${this.deck.root.offsetHeight}px`);
      this.#redraw();
    }).observe(this.root);
  }

  /** @type {(run: Run, at?: Moment) => void} */
  load(run, at) {
    this.#views = new Views(run, this.deck, () => this.#redraw());
    this.#selected = undefined;
    this.#drawn = { window: "", causes: "", changed: -1 };
    this.root.classList.toggle("crowded", run.objects.length > 150);
    this.columns.replaceChildren(...this.#views.columns);
    this.player.load(run, at);
  }

  #redraw() {
    this.#drawn.window = "";
    this.#show();
  }

  #show() {
    const { player } = this;
    if (!this.#views) return;
    const { tree, nodes, log, pictures, run, changes } = this.#views;
    const window = this.#window();
    const isStale = this.#drawn.window !== JSON.stringify(window);
    this.#drawn.window = JSON.stringify(window);
    for (const picture of pictures) {
      if (isStale) picture.draw(window);
      picture.show(player.time);
    }
    const changed = countWhile(changes, ([time, writes]) => hasHappened(time, writes, player));
    if (changed !== this.#drawn.changed) for (const part of [tree, nodes]) part.show(player);
    this.#drawn.changed = changed;
    log.show(player.made);
    this.#highlight(this.#views);
    const idle = this.options.isLive
      ? "Nothing is going on. Type a command to change that."
      : "Nothing happens in this run.";
    this.deck.show(run.decisions.length ? "This is the start. Press Play, or Next for one decision." : idle);
    this.#explain();
    this.options.onMove?.();
  }

  /** A live run shows only its past, on an axis that doubles as the clock nears its end. */
  #window() {
    const { time, length } = this.player;
    if (!this.options.isLive) return { length, known: length };
    return { length: 15 * 2 ** Math.max(Math.ceil(Math.log2(time / 14.9)), 0), known: time };
  }

  /** @param {Views} views */
  #highlight({ tree, nodes }) {
    const { decision, time } = this.player;
    const buttonsOf = (/** @type {number[]} */ indexes) =>
      indexes.flatMap((index) => [tree.buttonOf(index), nodes.buttonOf(index)]).filter((it) => it !== undefined);
    const concerned = buttonsOf(decision?.time === time ? decision.objects : []);
    const selected = buttonsOf(this.#selected ? [this.#selected.index] : []);
    const [isConcerned, isSelected] = [new Set(concerned), new Set(selected)];
    for (const it of [...this.#highlighted, ...concerned, ...selected]) {
      it.classList.toggle("concerned", isConcerned.has(it));
      it.classList.toggle("selected", isSelected.has(it));
    }
    this.#highlighted = [...concerned, ...selected];
  }

  /**
   * The causes open below what was clicked, so that they never cover it.
   * @param {HTMLElement} clicked
   */
  async #select(clicked) {
    const index = Number(clicked.dataset.index);
    if (index === this.#selected?.index) return this.#close();
    const nodes = clicked.closest("#nodes");
    this.#selected = { index, part: nodes ? "nodes" : "tree" };
    this.#drawn.causes = "";
    (nodes ?? clicked.parentElement)?.after(this.causes.root);
    await this.#explain();
    this.#show();
    this.causes.root.scrollIntoView({ block: "nearest" });
    clicked.scrollIntoView({ block: "nearest" });
  }

  #close() {
    const selected = this.#selected;
    if (selected && this.causes.root.contains(document.activeElement)) {
      this.#views?.[selected.part].buttonOf(selected.index)?.focus();
    }
    this.#selected = undefined;
    this.causes.root.remove();
    if (selected) this.#show();
  }

  /** Asks for the causes when the selection or the latest decision has changed, one question at a time. */
  async #explain() {
    const [index, { time, writes, made }] = [this.#selected?.index, this.player];
    const object = index === undefined ? undefined : this.#views?.run.objects[index];
    if (index === undefined || !object || this.#isAsking || this.#drawn.causes === `${index} ${made}`) return;
    this.#drawn.causes = `${index} ${made}`;
    this.#isAsking = true;
    try {
      this.causes.show(object.name, await this.options.causesOf(object, index), { time, writes });
    } finally {
      this.#isAsking = false;
    }
    await this.#explain();
  }
}
