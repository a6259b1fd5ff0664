// The terminal: xterm.js for the screen, and below it an ordinary text field, which every phone's keyboard can edit.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Screen } from "@xterm/xterm";
import { button, element, setText } from "../../src/report/page/dom.js";
import { stop } from "./simulator.ts";
import { state } from "./state.ts";

interface Shell {
  enter(line: string): void;
  /** The words that can replace the last one. */
  complete(text: string): Promise<string[]>;
}

/** A narrower screen scrolls sideways, so that kubectl's tables keep their columns. */
const FEWEST_COLUMNS = 76;
const MOST_OFFERS = 40;
const COLOURS = {
  background: "#11161f",
  foreground: "#dce3ec",
  red: "#ff8a7d",
  green: "#5fd3a6",
  yellow: "#f0bd5b",
  blue: "#74b4ff",
};

function commonStart(words: string[]): string {
  let start = words[0];
  while (!words.every((word) => word.startsWith(start))) start = start.slice(0, -1);
  return start;
}

export class Terminal {
  readonly #screen = new Screen({
    convertEol: true,
    disableStdin: true,
    cursorInactiveStyle: "none",
    screenReaderMode: true,
    scrollback: 20_000,
    fontSize: 12,
    lineHeight: 1.2,
    fontFamily: getComputedStyle(document.documentElement).getPropertyValue("--mono"),
    theme: COLOURS,
    minimumContrastRatio: 9,
  });
  readonly #fit = new FitAddon();
  readonly #frame = element("div", "screen");
  readonly #prompt = element("span", { "aria-hidden": "true" });
  readonly #offers = element("div", "offers");
  readonly #input = element("input", {
    id: "line",
    "aria-label": "Command",
    placeholder: "kubectl get pods",
    autocomplete: "off",
    autocapitalize: "off",
    autocorrect: "off",
    spellcheck: "false",
    enterkeyhint: "go",
  });
  readonly #form = element("form", "prompt", this.#prompt, this.#input, element("button", "run", "Run"));
  readonly root = element("div", "console", this.#frame, this.#offers, this.#form);
  readonly #shell: Shell;
  #examples: string[] = [];
  /** How far back in the history the field is. */
  #recalled = 0;
  /** The text at the last Tab. A second Tab on the same text leaves the field. */
  #completed = "";
  #visibleColumns = FEWEST_COLUMNS;

  constructor(shell: Shell) {
    this.#shell = shell;
    this.#input.value = state.typed;
    this.#screen.loadAddon(this.#fit);
    this.#screen.attachCustomKeyEventHandler(({ key, ctrlKey, metaKey }) => {
      if (key.length === 1 && !ctrlKey && !metaKey) this.#input.focus();
      return false;
    });
    new ResizeObserver(() => this.#resize()).observe(this.#frame);
    this.#input.addEventListener("input", () => this.#changed());
    this.#input.addEventListener("keydown", (event) => this.#onKey(event) && event.preventDefault());
    this.#input.addEventListener("paste", (event) => this.#onPaste(event));
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#submit(this.#input.value);
    });
  }

  /** The width to which prose should be wrapped. */
  get columns(): number {
    this.#resize();
    return this.#visibleColumns;
  }

  #resize(): void {
    if (this.#frame.clientWidth === 0) return;
    if (!this.#screen.element) {
      this.#screen.open(this.#frame);
      Object.assign(this.#screen.textarea ?? {}, { tabIndex: -1, inputMode: "none" });
    }
    const size = this.#fit.proposeDimensions();
    if (!size?.cols) return;
    this.#visibleColumns = size.cols;
    this.#screen.resize(Math.max(size.cols, FEWEST_COLUMNS), size.rows);
    this.#screen.scrollToBottom();
  }

  /** Empties the screen. `examples` are offered while the field is empty. */
  reset(examples: string[]): void {
    this.#examples = examples;
    this.print("\x1bc\x1b[?25l");
    this.#changed();
  }

  /** Takes text that the simulator has made safe. */
  print(text: string): void {
    this.#screen.write(text, () => this.#screen.scrollToBottom());
  }

  /** Takes any text. */
  tell(label: "note" | "error", text: string): void {
    this.print(`\x1b[${label === "note" ? 34 : 31}m${label}\x1b[0m: ${text.replace(/[^\P{Cc}\n]/gu, " ")}\n`);
  }

  setPrompt(prompt: string): void {
    setText(this.#prompt, prompt);
  }

  /** Puts a line in the field, for the user to change or run. */
  suggest(line: string): void {
    this.#input.value = line;
    this.#input.focus();
    this.#changed();
  }

  #submit(line: string): void {
    if (line.trim() && line !== state.history.at(-1)) state.history.push(line);
    if (line.trim()) this.#shell.enter(line);
    this.#recalled = 0;
    this.suggest("");
  }

  /** Runs each complete line of a paste. A backslash joins a line to the next. */
  #onPaste(event: ClipboardEvent): void {
    const pasted = event.clipboardData?.getData("text") ?? "";
    if (!pasted.includes("\n")) return;
    event.preventDefault();
    const lines = (this.#input.value + pasted).replace(/\\\r?\n/g, " ").split(/\r?\n/);
    for (const line of lines.slice(0, -1)) this.#submit(line);
    this.suggest(lines.at(-1) ?? "");
  }

  /** Returns whether the key was the terminal's. */
  #onKey({ key, ctrlKey, shiftKey }: KeyboardEvent): boolean {
    const { value, selectionStart, selectionEnd } = this.#input;
    if (key === "Tab" && !shiftKey && value && value !== this.#completed) {
      this.#completed = value;
      this.#complete();
    } else if (key === "ArrowUp" || key === "ArrowDown") {
      this.#recalled = Math.min(Math.max(this.#recalled + (key === "ArrowUp" ? 1 : -1), 0), state.history.length);
      this.suggest(state.history[state.history.length - this.#recalled] ?? "");
    } else if (key === "PageUp" || key === "PageDown") {
      this.#screen.scrollPages(key === "PageUp" ? -1 : 1);
    } else if (key === "c" && ctrlKey && selectionStart === selectionEnd) {
      stop();
      this.suggest("");
    } else {
      return false;
    }
    return true;
  }

  /** Nothing is offered if the field has changed while the simulator was asked. */
  async #words(): Promise<string[] | undefined> {
    const text = this.#input.value;
    const words = await this.#shell.complete(text).catch(() => []);
    return text === this.#input.value ? words : undefined;
  }

  #replaceLastWord(word: string): void {
    this.suggest(this.#input.value.replace(/\S*$/, () => word));
  }

  async #complete(): Promise<void> {
    const words = await this.#words();
    if (words?.length) this.#replaceLastWord(commonStart(words));
  }

  async #changed(): Promise<void> {
    state.typed = this.#input.value;
    const isEmpty = !state.typed;
    const offers = isEmpty ? this.#examples : await this.#words();
    const offer = (text: string) =>
      button(text.trim(), () => (isEmpty ? this.suggest(text) : this.#replaceLastWord(text)), { tabindex: "-1" });
    if (offers) this.#offers.replaceChildren(...offers.slice(0, MOST_OFFERS).map(offer));
  }
}
