// Pods over time, drawn at the width that the page has, with a cursor that can be dragged.

/** @import { ChartData, Decision, Span } from "./run.d.ts" */
import { clock, element, panel, shape } from "./dom.js";
import { hueOf, swatch } from "./pods.js";

/**
 * What a chart shows of the run's time: its axis runs to `length`, and what comes after `known` is left out.
 * @typedef {{ length: number, known: number }} Window
 */

/** @type {(left: number, right: number, top: number, bottom: number) => string} */
export const rectangle = (left, right, top, bottom) => `M${left} ${top}H${right}V${bottom}H${left}Z`;

/** An axis of time across a picture. Pictures of one width have the same axis, so they line up. */
export class TimeAxis {
  static LEFT = 34;
  static ZERO = 44;

  /**
   * @param {Element} picture
   * @param {Window} window
   */
  constructor(picture, { length, known }) {
    this.right = Math.max(picture.clientWidth - 76, TimeAxis.ZERO + 1);
    this.length = length;
    this.known = known;
  }

  /** @param {number | null | undefined} time or nothing for the end */
  x(time) {
    const share = Math.min(time ?? Infinity, this.known) / this.length;
    return Math.round(TimeAxis.ZERO + (this.right - TimeAxis.ZERO) * share);
  }

  /** @param {number} x */
  timeAt(x) {
    return ((x - TimeAxis.ZERO) / (this.right - TimeAxis.ZERO)) * this.length;
  }

  /** @param {number} y */
  labels(y) {
    const seconds = [0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
    const width = this.right - TimeAxis.ZERO;
    return ticks(seconds, (this.length * 56) / width, this.length).map((time) =>
      shape("text", { x: TimeAxis.ZERO + (width * time) / this.length, y, "text-anchor": "middle" }, clock(time)),
    );
  }
}

/** @type {(steps: number[], least: number, last: number) => number[]} */
function ticks(steps, least, last) {
  const largest = steps[steps.length - 1];
  const step = steps.find((it) => it >= least) ?? Math.ceil(least / largest) * largest;
  return Array.from({ length: Math.floor(last / step) + 1 }, (_, index) => index * step);
}

/** @type {(span: Span) => number} */
const topOf = ({ bands, spike, bounds }) =>
  Math.max(
    bands.reduce((sum, [, , pods]) => sum + pods, 0),
    spike ?? 0,
    bounds?.[1] ?? 0,
  );

const [CHART_HEIGHT, CHART_TOP, CHART_BOTTOM] = [164, 36, 142];

export class Chart {
  legend = element("p", "legend");
  future = shape("path", { class: "future" });
  cursor = shape("path", { class: "cursor" });
  /** @type {Span[]} Those that are drawn. */
  spans = [];
  height = 1;

  /**
   * @param {ChartData} chart
   * @param {Decision[]} decisions
   * @param {(time: number) => void} onScrub
   */
  constructor(chart, decisions, onScrub) {
    this.chart = chart;
    this.decisions = decisions;
    this.svg = shape("svg", { height: CHART_HEIGHT, role: "img", "aria-label": `The pods of ${chart.name} over time` });
    this.axis = new TimeAxis(this.svg, { length: 1, known: 0 });
    this.root = panel(`Pods of ${chart.name}`, "chart", this.svg, this.legend);
    /** @param {PointerEvent} event */
    const drag = ({ buttons, clientX }) => {
      if (buttons === 1) onScrub(this.axis.timeAt(clientX - this.svg.getBoundingClientRect().left));
    };
    this.svg.addEventListener("pointerdown", drag);
    this.svg.addEventListener("pointermove", drag);
  }

  /** @param {number} pods */
  y(pods) {
    return Math.round(CHART_BOTTOM - ((CHART_BOTTOM - CHART_TOP) * pods) / this.height);
  }

  /** @param {Window} window */
  draw(window) {
    const axis = new TimeAxis(this.svg, window);
    this.axis = axis;
    this.spans = this.chart.spans.filter((span) => span.from <= window.known);
    this.height = this.spans.reduce((most, span) => Math.max(most, topOf(span)), 1);
    const columns = this.spans.map((span, at) => [
      at ? axis.x(span.from) : TimeAxis.LEFT,
      axis.x(this.spans[at + 1]?.from),
    ]);
    const counts = ticks([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000], this.height / 5, this.height);
    const short = (/** @type {number} */ pods) => (pods >= 10000 ? `${pods / 1000}k` : String(pods));
    // What is still to come is hatched, since a lighter colour would mean another stage.
    const hatching = {
      id: "veil",
      width: 5,
      height: 5,
      patternUnits: "userSpaceOnUse",
      patternTransform: "rotate(45)",
    };
    this.svg.replaceChildren(
      shape("pattern", hatching, shape("rect", { width: 3, height: 5 })),
      shape("path", { class: "grid", d: counts.map((it) => `M${TimeAxis.LEFT} ${this.y(it)}H${axis.right}`).join("") }),
      ...counts.map((pods) =>
        shape("text", { x: TimeAxis.LEFT - 4, y: this.y(pods), "text-anchor": "end" }, short(pods)),
      ),
      ...axis.labels(CHART_BOTTOM + 13),
      ...this.#bands(columns),
      this.future,
      ...this.#commands(),
      ...this.#outages(),
      ...this.#bounds(columns),
      this.cursor,
    );
    const seen = this.spans.reduce((most, { bands }) => Math.max(most, ...bands.map(([, version]) => version + 1)), 0);
    this.legend.replaceChildren(...this.chart.versions.slice(0, seen).map((name, at) => swatch("available", at, name)));
  }

  /** @param {number[][]} columns */
  #bands(columns) {
    /** @type {Map<string, { stage: string, version: number, d: string }>} */
    const paths = new Map();
    /** @type {(stage: string, version: number, piece: string) => void} */
    const add = (stage, version, piece) => {
      paths.set(stage + version, { stage, version, d: (paths.get(stage + version)?.d ?? "") + piece });
    };
    for (const [index, { bands, spike }] of this.spans.entries()) {
      const [left, right] = columns[index];
      let below = 0;
      for (const [stage, version, pods] of bands) {
        if (right > left) add(stage, version, rectangle(left, right, this.y(below + pods), this.y(below)));
        below += pods;
      }
      if (spike) add("terminating", 0, rectangle(left - 2, left + 2, this.y(spike), this.y(below)));
    }
    return [...paths.values()].map(({ stage, version, d }) => {
      const path = shape("path", { class: stage, d });
      path.style.setProperty("--hue", hueOf(version < this.chart.versions.length ? version : null));
      return path;
    });
  }

  /** Shades each outage, and writes its length unless that would touch the one before. */
  #outages() {
    const { axis } = this;
    let free = -Infinity;
    return this.chart.outages.flatMap(({ from, to, label }) => {
      if (from > axis.known) return [];
      const [left, right] = [axis.x(from), Math.max(axis.x(to), axis.x(from) + 2)];
      const isOver = axis.known >= axis.length || (to !== null && to <= axis.known);
      const text = isOver ? label : `down ${clock(Math.floor(axis.known - from))} so far`;
      const x = Math.min(left + 3, axis.right - text.length * 7);
      const drawn = [
        shape("path", { class: "outage", d: rectangle(left, right, 16, CHART_BOTTOM) }),
        shape("path", { class: "outage-bar", d: rectangle(left, right, 16, 19) }),
      ];
      if (x < free) return drawn;
      free = x + text.length * 7 + 6;
      return [...drawn, shape("text", { class: "alarm", x, y: 28 }, text)];
    });
  }

  /** @param {number[][]} columns */
  #bounds(columns) {
    const { spans } = this;
    const last = spans.findLast((span) => span.bounds)?.bounds;
    if (!last) return [];
    const crowding = Math.max(13 - (this.y(last[0]) - this.y(last[1])), 0) / 2;
    return ["floor", "ceiling"].flatMap((name, side) => {
      const pieces = spans.map(({ bounds }, index) => {
        const start = bounds?.[side] === spans[index - 1]?.bounds?.[side] ? "L" : "M";
        const end = index + 1 < spans.length ? columns[index][1] : this.axis.right;
        return bounds ? `${start}${columns[index][0]} ${this.y(bounds[side])}H${end}` : "";
      });
      const y = this.y(last[side]) + (side ? -crowding : crowding);
      return [
        shape("path", { class: `bound ${name}`, d: pieces.join("") }),
        shape("text", { x: this.axis.right + 5, y }, `${name} ${last[side]}`),
      ];
    });
  }

  /** A line and a `$` at each command, leaving out those that would touch the one before. */
  #commands() {
    let free = -Infinity;
    return this.decisions.flatMap(({ mark, time, subject }) => {
      const x = this.axis.x(time);
      if (mark !== "command" || time > this.axis.known || x < free) return [];
      free = x + 10;
      return [
        shape("path", { class: "command", d: `M${x} 14V${CHART_BOTTOM}` }),
        shape("text", { x, y: 7, "text-anchor": "middle" }, "$", shape("title", {}, subject)),
      ];
    });
  }

  /** @param {number} time */
  show(time) {
    const x = this.axis.x(time);
    this.future.setAttribute("d", rectangle(x, this.axis.x(null), 14, CHART_BOTTOM + 1));
    this.cursor.setAttribute("d", `M${x} 14V${CHART_BOTTOM + 4}`);
  }
}
