// Pods over time, drawn at the width that the page has, with a cursor that can be dragged.

const box = (left, right, top, bottom) => `M${left} ${top}H${right}V${bottom}H${left}Z`;

/** What is still to come is hatched, since a lighter colour would mean another stage. */
const veil = () =>
  shape(
    "pattern",
    { id: "veil", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
    shape("rect", { width: 3, height: 5 }),
  );

class Chart {
  static HEIGHT = 230;

  constructor(container, chart, run, onScrub) {
    Object.assign(this, { chart, run, time: 0 });
    this.svg = shape("svg", { height: Chart.HEIGHT, role: "img", "aria-label": `The pods of ${chart.name} over time` });
    const versions = chart.versions.slice(0, 10).map((name, index) => swatch(`available ${versionClass(index)}`, name));
    container.append(element("h2", "", `Pods of ${chart.name}`), this.svg, element("p", "legend", ...versions));
    const drag = (event) => {
      const x = event.clientX - this.svg.getBoundingClientRect().left;
      if (event.buttons === 1) onScrub(((x - this.zero) / (this.right - this.zero)) * run.length);
    };
    ["pointerdown", "pointermove"].forEach((type) => this.svg.addEventListener(type, drag));
    new ResizeObserver(() => this.draw()).observe(container);
  }

  x(time) {
    return Math.round(this.zero + ((this.right - this.zero) * (time ?? this.run.length)) / this.run.length);
  }

  y(pods) {
    return Math.round(this.bottom - ((this.bottom - 36) * pods) / this.chart.height);
  }

  draw() {
    const digits = 7 * String(this.chart.height).length;
    Object.assign(this, { left: digits + 10, zero: digits + 20, bottom: Chart.HEIGHT - 22 });
    this.right = Math.max(this.svg.clientWidth - digits - 52, this.zero + 1);
    const { spans, outages } = this.chart;
    const columns = spans.map((span, index) => [index ? this.x(span.from) : this.left, this.x(spans[index + 1]?.from)]);
    const down = outages.map(({ from, to }) => [this.x(from), Math.max(this.x(to), this.x(from) + 2)]);
    this.future = shape("path", { class: "future" });
    this.cursor = shape("path", { class: "cursor" });
    this.svg.replaceChildren(
      veil(),
      shape("path", { class: "outage", d: down.map((it) => box(...it, 16, this.bottom)).join("") }),
      ...this.axes(),
      ...this.bands(columns),
      this.future,
      ...this.bounds(columns),
      ...this.commands(),
      shape("path", { class: "outage-bar", d: down.map((it) => box(...it, 16, 20)).join("") }),
      ...down.slice(0, 1).map(() => shape("text", { class: "alarm", x: this.right + 6, y: 18 }, "down")),
      this.cursor,
    );
    this.show(this.time);
  }

  axes() {
    const ticks = (steps, least, last) => {
      const step = steps.find((it) => it >= least) ?? Math.ceil(least / steps.at(-1)) * steps.at(-1);
      return Array.from({ length: Math.floor(last / step) + 1 }, (_, index) => index * step);
    };
    const { length } = this.run;
    const seconds = [0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
    const times = ticks(seconds, (length * 56) / (this.right - this.zero), length);
    const counts = ticks([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000], this.chart.height / 6, this.chart.height);
    return [
      shape("path", { class: "grid", d: counts.map((pods) => `M${this.left} ${this.y(pods)}H${this.right}`).join("") }),
      ...counts.map((pods) => shape("text", { x: this.left - 6, y: this.y(pods), "text-anchor": "end" }, pods)),
      ...times.map((time) => shape("text", { x: this.x(time), y: this.bottom + 13, "text-anchor": "middle" }, clock(time))),
    ];
  }

  bands(columns) {
    const paths = new Map();
    const add = (className, piece) => paths.set(className, (paths.get(className) ?? "") + piece);
    this.chart.spans.forEach(({ bands, spike }, index) => {
      const [left, right] = columns[index];
      let below = 0;
      for (const [stage, version, pods] of bands) {
        const hue = versionClass(version < this.chart.versions.length ? version : null);
        if (right > left) add(`${stage} ${hue}`, box(left, right, this.y(below + pods), this.y(below)));
        below += pods;
      }
      if (spike) add("terminating", box(left - 2, left + 2, this.y(spike), this.y(below)));
    });
    return [...paths].map(([className, d]) => shape("path", { class: className, d }));
  }

  bounds(columns) {
    const { spans } = this.chart;
    const last = spans.findLast((span) => span.bounds)?.bounds;
    if (!last) return [];
    const crowding = Math.max(13 - (this.y(last[0]) - this.y(last[1])), 0) / 2;
    return ["floor", "ceiling"].flatMap((name, side) => {
      const piece = ({ bounds }, index) => {
        const start = bounds?.[side] === spans[index - 1]?.bounds?.[side] ? "L" : "M";
        return bounds ? `${start}${columns[index][0]} ${this.y(bounds[side])}H${columns[index][1]}` : "";
      };
      const y = this.y(last[side]) + (side ? -crowding : crowding);
      return [
        shape("path", { class: `bound ${name}`, d: spans.map(piece).join("") }),
        shape("text", { x: this.right + 6, y }, `${name} ${last[side]}`),
      ];
    });
  }

  /** A line and a `$` at each command, leaving out those that would touch the one before. */
  commands() {
    let free = -Infinity;
    return this.run.decisions.flatMap(({ mark, time, subject }) => {
      const x = this.x(time);
      if (mark !== "command" || x < free) return [];
      free = x + 10;
      return [
        shape("path", { class: "command", d: `M${x} 14V${this.bottom}` }),
        shape("text", { x, y: 7, "text-anchor": "middle" }, "$", shape("title", {}, subject)),
      ];
    });
  }

  show(time) {
    this.time = time;
    this.future?.setAttribute("d", box(this.x(time), this.right, 14, this.bottom + 1));
    this.cursor?.setAttribute("d", `M${this.x(time)} 14V${this.bottom + 4}`);
  }
}
