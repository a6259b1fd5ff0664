// The clock's controls, their keys, and the decision that has just been made.

/** @import { Player } from "./player.js" */
/** @import { Decision } from "./run.d.ts" */
import { button, clock, element, setText } from "./dom.js";

const SPEEDS = [0.5, 1, 2, 5, 20];

/** @type {(decision: Decision) => HTMLElement[]} */
export const told = ({ mark, sign, subject, reason }) => [
  element("span", `subject ${mark}`, element("span", "sign", sign), ` ${subject}`),
  element("span", "reason", reason),
];

export class Deck {
  /** @type {Decision | string | undefined} */
  #shown;

  /** @param {Player} player */
  constructor(player) {
    this.player = player;
    const back = () => this.byHand(() => player.back());
    const next = () => this.byHand(() => player.next());
    const toggle = () => (player.playing ? player.pause() : player.play());
    this.back = button("‹ Back", back, { id: "back", class: "button", title: "One decision back (←)" });
    this.play = button("Play", toggle, { id: "play", class: "button primary", title: "Play or pause (space)" });
    this.next = button("Next ›", next, { id: "next", class: "button", title: "One decision on (→)" });
    const options = SPEEDS.map((speed) => new Option(`${speed}×`, String(speed), speed === 1, speed === 1));
    const speed = element("select", { id: "speed", class: "button", "aria-label": "Speed" }, ...options);
    speed.addEventListener("change", () => {
      player.speed = Number(speed.value);
    });
    this.slider = element("input", { id: "scrub", type: "range", min: "0", step: "any", "aria-label": "Time" });
    this.slider.addEventListener("input", () => this.scrub(Number(this.slider.value)));
    this.clock = element("b", { id: "clock" });
    this.progress = element("span", "faint");
    this.decision = element("p", { id: "decision" });
    const position = element("span", { id: "position" }, this.clock, " ", this.progress);
    const controls = element("div", "controls", this.back, this.play, this.next, speed, this.slider, position);
    this.root = element("section", { class: "deck", "aria-label": "The clock" }, controls, this.decision);
    const [start, end] = [0, Infinity].map((made) => () => this.byHand(() => player.goTo(made)));
    this.#listen({ ArrowLeft: back, ArrowRight: next, Home: start, End: end, " ": toggle });
  }

  /** @param {Record<string, () => void>} keys */
  #listen(keys) {
    // A button keeps the space bar only if the keyboard has led to it.
    document.addEventListener("click", ({ detail, target }) => {
      const clicked = detail > 0 && target instanceof Element && target.closest("button, summary");
      if (clicked instanceof HTMLElement) clicked.blur();
    });
    document.addEventListener("keydown", (event) => {
      const { key, target } = event;
      const fields = "input:not([type=range]), select, textarea, [contenteditable], [role=tab], .scrolls";
      const isTaken = target instanceof Element && target.matches(key === " " ? `${fields}, button, summary` : fields);
      if (!keys[key] || isTaken || !this.root.checkVisibility() || event.altKey || event.ctrlKey || event.metaKey)
        return;
      event.preventDefault();
      keys[key]();
    });
  }

  /**
   * Any move by hand stops the playing.
   * @param {() => void} move
   */
  byHand(move) {
    if (this.player.playing) this.player.pause();
    move();
  }

  /** @param {number} time */
  scrub(time) {
    const { length } = this.player;
    this.byHand(() => this.player.scrub(time > length - 0.1 ? length : Math.round(time * 10) / 10));
  }

  /** @param {string} opening what to say before the first decision */
  show(opening) {
    const { player } = this;
    const isExact = !player.playing && !player.atEnd;
    const waits = !player.playing && player.made < player.decisions.length;
    setText(this.clock, clock(isExact ? player.time : Math.round(player.time * 10) / 10));
    setText(this.progress, player.playing ? "playing" : waits ? "paused, more to come" : "at rest");
    setText(this.play, player.playing ? "Pause" : player.atEnd && player.made > 0 ? "Replay" : "Play");
    Object.assign(this.slider, { max: player.length, value: player.time, ariaValueText: clock(player.time) });
    this.back.ariaDisabled = String(player.atStart);
    this.next.ariaDisabled = String(player.atEnd);
    this.decision.ariaLive = player.playing ? "off" : "polite";
    const shown = player.decision ?? opening;
    if (shown !== this.#shown) this.decision.replaceChildren(...(player.decision ? told(player.decision) : [opening]));
    this.#shown = shown;
  }
}
