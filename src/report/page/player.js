// Where in the run the page stands, and the ways to move.

/** @import { Decision, Moment, Run } from "./run.d.ts" */
import { countWhile } from "./dom.js";

/** @type {(time: number, writes: number, now: Moment) => boolean} */
export const hasHappened = (time, writes, now) => time < now.time || (time === now.time && writes <= now.writes);

export class Player {
  /** @type {Decision[]} */
  decisions = [];
  length = 0;
  time = 0;
  writes = 0;
  /** How many decisions have been made. */
  made = 0;
  speed = 1;
  playing = false;
  #frame = 0;

  /** @param {() => void} onMove */
  constructor(onMove) {
    this.onMove = onMove;
  }

  /** @type {(run: Run, at?: Moment) => void} */
  load({ decisions, length, services }, at) {
    // Requests go on failing after the last write, until the proxies have noticed it.
    const ends = services.map(({ spells }) => spells.at(-1)?.to ?? 0);
    Object.assign(this, { decisions, length: Math.max(length, at?.time ?? 0, ...ends) });
    if (at) this.#moveTo(at);
    else this.goTo(0);
  }

  /** @returns {Decision | undefined} the latest that has been made */
  get decision() {
    return this.decisions[this.made - 1];
  }

  get atStart() {
    return this.made === 0 && this.time === 0;
  }

  get atEnd() {
    return this.time >= this.length && this.made === this.decisions.length;
  }

  /** @param {Moment} at */
  #moveTo(at) {
    [this.time, this.writes] = [at.time, at.writes];
    this.made = countWhile(this.decisions, ({ time, writes }) => hasHappened(time, writes, at));
    this.onMove();
  }

  /**
   * Goes to just after this many decisions. One past the last is the end of the run.
   * @param {number} made
   */
  goTo(made) {
    if (made > this.decisions.length) return this.scrub(this.length);
    this.made = Math.max(made, 0);
    [this.time, this.writes] = [this.decision?.time ?? 0, this.decision?.writes ?? 0];
    this.onMove();
  }

  /**
   * Goes to a time, with all of that instant's decisions made. Time 0 is the start, before any decision.
   * @param {number} time
   * @returns {void}
   */
  scrub(time) {
    if (time <= 0) this.goTo(0);
    else this.#moveTo({ time: Math.min(time, this.length), writes: Infinity });
  }

  next() {
    this.goTo(this.made + 1);
  }

  back() {
    this.goTo(this.decision && this.time > this.decision.time ? this.made : this.made - 1);
  }

  pause() {
    cancelAnimationFrame(this.#frame);
    this.playing = false;
    this.onMove();
  }

  /** At speed 1 a second takes a second. The clock rests at each decision, and crosses any lull in four seconds. */
  play() {
    let [rested, last] = [Infinity, 0];
    /** @param {number} now */
    const advance = (now) => {
      const elapsed = Math.min(now - (last || now), 100) * this.speed;
      const rest = Math.min(500, 20000 / this.decisions.length);
      const stop = this.decisions[this.made]?.time ?? this.length;
      const pace = Math.max(1, (stop - (this.decision?.time ?? 0)) / 4);
      const reach = Math.ceil(this.time * 1000 + pace * elapsed) / 1000;
      [rested, last] = [Math.min(rested, rest) + elapsed, now];
      if (rested >= rest && reach < stop) {
        this.scrub(reach);
      } else if (rested >= rest) {
        const due = Math.max(Math.floor(rested / rest), 1);
        rested = rested % rest;
        this.goTo(this.made + due);
      }
      if (this.atEnd) this.pause();
      else this.#frame = requestAnimationFrame(advance);
    };
    cancelAnimationFrame(this.#frame);
    this.playing = true;
    if (this.atEnd) this.goTo(0);
    this.#frame = requestAnimationFrame(advance);
    this.onMove();
  }
}
