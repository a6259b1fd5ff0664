// Where in the run the page stands, and the ways to move.

/** A moment is a time and a number of writes, since many decisions share one instant. */
class Player {
  constructor({ decisions, length }, onMove) {
    Object.assign(this, { decisions, length, onMove, time: 0, writes: 0, made: 0, playing: false });
  }

  /** The latest decision, if one has been made. */
  get decision() {
    return this.decisions[this.made - 1];
  }

  get atStart() {
    return this.made === 0 && this.time === 0;
  }

  get atEnd() {
    return this.time >= this.length;
  }

  /** Goes to just after this many decisions. One past the last is the end of the run. */
  goTo(made) {
    if (made > this.decisions.length) return this.scrub(this.length);
    this.made = Math.max(made, 0);
    ({ time: this.time, writes: this.writes } = this.decision ?? { time: 0, writes: 0 });
    this.onMove();
  }

  /** Goes to a time, with all of that instant's decisions made. */
  scrub(time) {
    this.time = Math.min(Math.max(time, 0), this.length);
    this.writes = Infinity;
    this.made = countWhile(this.decisions, (decision) => decision.time <= this.time);
    this.onMove();
  }

  next() {
    this.goTo(this.made + 1);
  }

  back() {
    this.goTo(this.time > this.decision?.time ? this.made : this.made - 1);
  }

  pause() {
    cancelAnimationFrame(this.frame);
    this.playing = false;
    this.onMove();
  }

  /** The clock sweeps the run in ten seconds, and stops at each decision, for less time if there are many. */
  play() {
    const dwell = Math.min(1100, 40000 / this.decisions.length);
    let [spare, last] = [dwell, null];
    const advance = (now) => {
      const [elapsed, upcoming] = [Math.min(now - (last ?? now), 100), this.decisions[this.made]];
      const [reach, stop] = [this.time + (this.length * elapsed) / 10000, upcoming?.time ?? this.length];
      [spare, last] = [spare + elapsed, now];
      if (spare >= dwell && reach < stop) {
        spare = dwell;
        this.scrub(reach);
      } else if (spare >= dwell) {
        const count = Math.floor(spare / dwell);
        spare -= count * dwell;
        this.goTo(this.made + count);
      }
      if (this.atEnd) this.pause();
      else this.frame = requestAnimationFrame(advance);
    };
    this.playing = true;
    if (this.atEnd) this.goTo(0);
    this.frame = requestAnimationFrame(advance);
    this.onMove();
  }
}
