// The chains of causes of the selected object.

/** @import { Causes, Link, Moment } from "./run.d.ts" */
import { button, clock, element, withCode } from "./dom.js";
import { hasHappened } from "./player.js";

export class CausesPanel {
  name = element("h3");
  chains = element("div", "chains");

  /**
   * @param {string} remark
   * @param {() => void} onClose
   */
  constructor(remark, onClose) {
    const head = element("header", "", this.name, button("×", onClose, { class: "button", "aria-label": "Close" }));
    this.root = element(
      "aside",
      { id: "causes", "aria-label": "Causes" },
      head,
      this.chains,
      element("p", "faint", remark),
    );
  }

  /** @type {(name: string, causes: Causes, now: Moment) => void} */
  show(name, causes, now) {
    /** @param {Link} link */
    const item = ([time, write, sentence]) => {
      const isLater = time !== null && !hasHappened(time, write ?? 0, now);
      return element(
        "li",
        isLater ? "later" : "",
        element("time", "", time === null ? "" : clock(time)),
        withCode(sentence),
      );
    };
    this.name.textContent = name;
    this.chains.replaceChildren(
      ...causes.flatMap(([question, links]) => [element("h4", "", question), element("ol", "", ...links.map(item))]),
    );
  }
}
