// Editing YAML with CodeMirror: one text, or several files that can also be dropped or chosen.

import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import { button, element } from "../../src/report/page/dom.js";
import type { Texts } from "./protocol.ts";
import { errorBox, row } from "./widgets.ts";

/** The command line's limit. */
const MAX_FILE_MIB = 128;

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: [tags.comment, tags.meta], color: "var(--faint)" },
]);

export function textEditor(label: string, doc: string, hint = "", onChange = (_text: string) => {}): EditorView {
  const extensions = [
    basicSetup,
    yaml(),
    syntaxHighlighting(colours),
    placeholder(hint),
    EditorView.contentAttributes.of({ "aria-label": label }),
    EditorView.domEventHandlers({ drop: (event) => Boolean(event.dataTransfer?.files.length) }),
    EditorView.updateListener.of(({ docChanged, state }) => docChanged && onChange(state.doc.toString())),
  ];
  return new EditorView({ doc, extensions });
}

/** Reads UTF-8, or UTF-16 with a byte-order mark, as the command line does. */
async function textOf(file: File): Promise<string> {
  if (file.size > MAX_FILE_MIB << 20) throw new Error(`${file.name} is larger than the limit of ${MAX_FILE_MIB} MiB`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const text = new TextDecoder({ 255: "utf-16le", 254: "utf-16be" }[bytes[0]] ?? "utf-8").decode(bytes);
  const [good, bad] = text.split(/[\0\ufffd]/, 2);
  if (bad === undefined) return text.replace(/\r\n?/g, "\n").replaceAll("\n\ufeff", "\n");
  const place = `${file.name}:${good.split("\n").length}`;
  throw new Error(`${place}: this is neither UTF-8 nor UTF-16 with a byte-order mark: save it as UTF-8`);
}

interface Options {
  label: string;
  /** The name of the file that is there when there is no other. */
  blank: string;
  hint: string;
  onChange(files: Texts): void;
}

export class FileEditor {
  readonly #names = element("select", { class: "button", "aria-label": "File" });
  readonly #picker = element("input", { type: "file", multiple: "", hidden: "" });
  readonly #problem = element("div");
  readonly #frame = element("div", "frame");
  readonly bar = row(
    this.#names,
    button("Add files…", () => this.#picker.click()),
    button("Remove", () => this.#remove()),
    this.#picker,
  );
  readonly root = element("div", "files", this.bar, this.#problem, this.#frame);
  readonly #options: Options;
  #files: Texts = {};
  #view?: EditorView;

  constructor(options: Options) {
    this.#options = options;
    this.#names.addEventListener("change", () => this.#show());
    this.#picker.addEventListener("change", () => this.add([...(this.#picker.files ?? [])]));
    this.root.addEventListener("drop", (event) => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      event.stopPropagation();
      this.add([...event.dataTransfer.files]);
    });
  }

  /** The name of the file that is shown. */
  get current(): string {
    return this.#names.value;
  }

  /** Those that are not empty. */
  get files(): Texts {
    return Object.fromEntries(Object.entries(this.#files).filter(([, text]) => text.trim()));
  }

  load(files: Texts, shown?: string): void {
    this.#files = Object.keys(files).length ? { ...files } : { [this.#options.blank]: "" };
    this.#names.replaceChildren(
      ...Object.keys(this.#files).map((name) => new Option(name, name, false, name === shown)),
    );
    this.#problem.replaceChildren();
    this.#show();
  }

  async add(files: File[]): Promise<void> {
    try {
      const read = await Promise.all(files.map(async (file) => [file.name, await textOf(file)]));
      this.load({ ...this.files, ...Object.fromEntries(read) }, files[0]?.name);
      this.#options.onChange(this.files);
    } catch (error) {
      this.#problem.replaceChildren(errorBox(error));
    }
    this.#picker.value = "";
  }

  #remove(): void {
    delete this.#files[this.current];
    this.load(this.#files);
    this.#options.onChange(this.files);
  }

  #show(): void {
    const name = this.current;
    this.#view?.destroy();
    this.#view = textEditor(this.#options.label, this.#files[name], this.#options.hint, (text) => {
      this.#files[name] = text;
      this.#options.onChange(this.files);
    });
    this.#frame.replaceChildren(this.#view.dom);
  }
}
