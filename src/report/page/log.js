// The decisions so far, the latest first.

/** @import { Decision } from "./run.d.ts" */
import { told } from "./deck.js";
import { button, clock, count, element, oneTabStop, setText } from "./dom.js";

const LOG_PAGE = 100;

export class Log {
  list = element("ol", { id: "log" });
  /** The rows are those of the decisions from `#first` up to `#made`. */
  #first = 0;
  #made = 0;
  #most = LOG_PAGE;

  /**
   * @param {Decision[]} decisions
   * @param {(made: number) => void} onJump
   */
  constructor(decisions, onJump) {
    this.decisions = decisions;
    this.onJump = onJump;
    this.more = button("", () => {
      this.#most *= 4;
      this.show(this.#made);
    });
    const scroller = element("div", "log", this.list);
    oneTabStop(scroller, "Decisions to go back to");
    this.root = element("div", "", scroller, this.more);
  }

  /** @param {number} index */
  #row(index) {
    const { time, output } = this.decisions[index];
    const jump = button(element("span", "", ...told(this.decisions[index])), () => this.onJump(index + 1), {
      tabindex: "-1",
    });
    const printed = output ? [element("pre", output.includes("\n") ? "table" : "", output)] : [];
    return element("li", "", element("time", "", clock(time)), jump, ...printed);
  }

  /** @param {number} made */
  show(made) {
    const first = Math.max(made - this.#most, 0);
    if (first >= this.#made || made <= this.#first) {
      this.list.replaceChildren();
      [this.#first, this.#made] = [first, first];
    }
    for (; this.#made > made; this.#made--) this.list.firstElementChild?.remove();
    for (; this.#first < first; this.#first++) this.list.lastElementChild?.remove();
    while (this.#made < made) this.list.prepend(this.#row(this.#made++));
    while (this.#first > first) this.list.append(this.#row(--this.#first));
    this.more.hidden = first === 0;
    setText(this.more, `Show more of the ${count(first, "earlier decision")}`);
  }
}
