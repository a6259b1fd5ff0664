// The requests to one Service: how many have succeeded and failed, and when.

/** @import { Window } from "./chart.js" */
/** @import { Service } from "./run.d.ts" */
import { rectangle, TimeAxis } from "./chart.js";
import { element, panel, setText, shape } from "./dom.js";

const STRIP_HEIGHT = 26;

export class Requests {
  succeeded = element("b");
  failed = element("b");
  now = element("span", "badge error");
  future = shape("path", { class: "future" });
  cursor = shape("path", { class: "cursor" });

  /** @param {Service} service */
  constructor(service) {
    this.service = service;
    this.svg = shape("svg", {
      height: STRIP_HEIGHT,
      role: "img",
      "aria-label": "The share of failed requests over time",
    });
    this.axis = new TimeAxis(this.svg, { length: 1, known: 0 });
    const model = element("span", "faint", `estimated at ${service.rate} a second`);
    const tally = element("p", "tally", this.succeeded, this.failed, model, this.now);
    this.root = panel(`Requests to ${service.name}`, "requests", tally, this.svg);
  }

  /** @param {Window} window */
  draw(window) {
    const axis = new TimeAxis(this.svg, window);
    this.axis = axis;
    const { from, spells } = this.service;
    const failing = spells.map(({ from, to, share }) => {
      const right = Math.max(axis.x(to), axis.x(from) + 2);
      return from < axis.known ? rectangle(axis.x(from), right, 0, Math.max(share * STRIP_HEIGHT, 2)) : "";
    });
    this.svg.replaceChildren(
      shape("path", { class: "track", d: rectangle(TimeAxis.LEFT, axis.right, 0, STRIP_HEIGHT) }),
      shape("path", {
        class: "served",
        d: rectangle(from === 0 ? TimeAxis.LEFT : axis.x(from), axis.x(null), 0, STRIP_HEIGHT),
      }),
      shape("path", { class: "outage-bar", d: failing.join("") }),
      this.future,
      this.cursor,
    );
  }

  /** @param {number} time */
  show(time) {
    const { rate, from, spells } = this.service;
    const lost = spells.reduce((sum, it) => sum + it.share * Math.max(Math.min(it.to ?? time, time) - it.from, 0), 0);
    const [failed, sent] = [Math.round(lost * rate), Math.round(Math.max(time - (from ?? time), 0) * rate)];
    const share = spells.find((it) => it.from <= time && time < (it.to ?? Infinity))?.share;
    const hasWorked = from !== null && from <= time;
    setText(this.succeeded, `${(sent - failed).toLocaleString("en")} succeeded`);
    setText(this.failed, `${failed.toLocaleString("en")} failed`);
    setText(this.now, hasWorked ? (share ? `${Math.ceil(share * 100)}% fail now` : "") : "none has been answered yet");
    this.failed.className = failed > 0 ? "alarm" : "";
    const x = this.axis.x(time);
    this.future.setAttribute("d", rectangle(x, this.axis.x(null), 0, STRIP_HEIGHT));
    this.cursor.setAttribute("d", `M${x} 0V${STRIP_HEIGHT}`);
  }
}
