// Small parts that several pages use.

import { button, type Child, element } from "../../src/report/page/dom.js";

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const errorBox = (error: unknown): HTMLElement =>
  element("pre", { class: "problem scrolls", role: "alert", tabindex: "0" }, `error: ${messageOf(error)}`);

export const row = (...children: Child[]): HTMLElement => element("div", "row", ...children);

export function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Shows a modal dialog, which is gone once it has been closed. */
export function openDialog(title: string, ...children: Child[]): HTMLDialogElement {
  const dialog = element("dialog", { class: "panel", "aria-label": title });
  const close = button("×", () => dialog.close(), { class: "button", "aria-label": "Close" });
  dialog.append(element("header", "", element("h2", "", title), close), ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export interface Pane {
  root: HTMLElement;
  /** Called when the pane comes into view, and when what it shows may have changed. */
  refresh?(): void;
}

export class Tabs {
  readonly root: HTMLElement;
  readonly #tabs: { name: string; tab: HTMLElement; pane: Pane }[];

  constructor(panes: Record<string, Pane>) {
    this.#tabs = Object.entries(panes).map(([name, pane]) => {
      Object.assign(pane.root, { role: "tabpanel", ariaLabel: name });
      return { name, pane, tab: button(name, () => this.show(name), { role: "tab" }) };
    });
    const list = element("div", { role: "tablist" }, ...this.#tabs.map(({ tab }) => tab));
    list.addEventListener("keydown", ({ key, target }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      const next =
        step && this.#tabs.at((this.#tabs.findIndex(({ tab }) => tab === target) + step) % this.#tabs.length);
      if (!next) return;
      next.tab.focus();
      this.show(next.name);
    });
    this.root = element("section", "panel tabs", list, ...this.#tabs.map(({ pane }) => pane.root));
    this.show(this.#tabs[0].name);
  }

  show(chosen: string): void {
    const losesFocus = this.#tabs.some(({ name, pane }) => name !== chosen && pane.root.matches(":focus-within"));
    for (const { name, tab, pane } of this.#tabs) {
      Object.assign(tab, { ariaSelected: String(name === chosen), tabIndex: name === chosen ? 0 : -1 });
      pane.root.hidden = name !== chosen;
      if (losesFocus && name === chosen) tab.focus();
    }
    this.refresh();
  }

  refresh(): void {
    this.#tabs.find(({ pane }) => !pane.root.hidden)?.pane.refresh?.();
  }
}
