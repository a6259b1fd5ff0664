// A lesson in three steps: a prediction, its answer, and a task that is checked.

import MarkdownIt from "markdown-it";
import { button, element } from "../../src/report/page/dom.js";
import type { Lesson, Verdict } from "./protocol.ts";
import { newSession, type Progress, type Session, state } from "./state.ts";
import { errorBox, row } from "./widgets.ts";
import type { Workbench } from "./workbench.ts";

const STEPS = { predict: "Predict", watch: "Watch", task: "Task" };
export type Step = keyof typeof STEPS;

export const stepNamed = (name: string | undefined): Step => (name === "watch" || name === "task" ? name : "predict");

const markdown = new MarkdownIt();

/** Only the course's own text is ever rendered as Markdown. */
function inline(text: string): HTMLElement {
  return Object.assign(element("span"), { innerHTML: markdown.renderInline(text) });
}

const prose = (text: string): HTMLElement =>
  Object.assign(element("div", "prose"), { innerHTML: markdown.render(text) });

const isCommand = (text: string): boolean => /^(kubectl|oc|helm|wait|why|curl) \S.*$/.test(text);

export function progressOf(lesson: Lesson): Progress {
  state.progress[lesson.name] ??= { hints: 0 };
  return state.progress[lesson.name];
}

export const sessionFor = (lesson: Lesson, step: Step): Session =>
  newSession(step === "task" ? { kind: "task", name: lesson.name } : { kind: "builtIn", name: lesson.scenario });

interface Surroundings {
  lessons: Lesson[];
  bench: Workbench;
  restart(): Promise<void>;
}

export class LessonCard {
  readonly root: HTMLElement;
  readonly #lesson: Lesson;
  readonly #progress: Progress;
  readonly #around: Surroundings;
  readonly #goals = element("ul", "goals");
  readonly #help = element("div", { "aria-live": "polite" });
  readonly #outcome = element("div", { role: "status" });

  constructor(lesson: Lesson, step: Step, around: Surroundings) {
    this.#lesson = lesson;
    this.#progress = progressOf(lesson);
    this.#around = around;
    const body = { predict: () => this.#predict(), watch: () => this.#watch(), task: () => this.#task() }[step]();
    const title = element("h1", { tabindex: "-1" }, lesson.title);
    this.root = element("section", "panel lesson", row(this.#chooser(), this.#steps(step)), title, ...body);
    around.bench.onPass = () => this.#check();
  }

  #route(step: Step): string {
    return `#course/${this.#lesson.number}/${step}`;
  }

  #chooser(): HTMLElement {
    const { lessons } = this.#around;
    const links = lessons.map(({ number, name, title }) =>
      element(
        "a",
        { href: `#course/${number}/predict` },
        `${number}. ${title}${state.progress[name]?.passed ? " ✓" : ""}`,
      ),
    );
    const summary = element("summary", "button", `Lesson ${this.#lesson.number} of ${lessons.length} ▾`);
    return element("details", "chooser", summary, element("nav", { "aria-label": "Lessons" }, ...links));
  }

  #steps(current: Step): HTMLElement {
    const links = Object.entries(STEPS).map(([step, name]) =>
      element("a", { href: this.#route(stepNamed(step)), "aria-current": step === current ? "step" : "false" }, name),
    );
    return element("nav", { class: "steps", "aria-label": "Steps" }, ...links);
  }

  #predict(): HTMLElement[] {
    const { situation, prediction } = this.#lesson;
    const choices = prediction.choices.map((choice, at) => {
      const choose = () => {
        this.#progress.choice = at;
        location.hash = this.#route("watch");
      };
      return button(inline(choice), choose, {
        class: "button choice",
        "aria-pressed": String(at === this.#progress.choice),
      });
    });
    const prompt = element("p", "faint", "Choose your prediction. Then you will see what really happens.");
    return [prose(situation), element("div", "question", prose(prediction.question)), prompt, ...choices];
  }

  #watch(): HTMLElement[] {
    const [{ choices, right, explanation }, { choice }] = [this.#lesson.prediction, this.#progress];
    const verdict =
      choice === right
        ? element("p", "result good", element("b", "", "Right. "), inline(choices[right]))
        : element(
            "p",
            "result warning",
            element("b", "", choice === undefined ? "The answer: " : "Not quite. The answer: "),
            inline(choices[right]),
          );
    const actions = row(
      button("Watch it happen", () => this.#around.bench.play(), "button primary"),
      element("a", { class: "button", href: this.#route("task") }, "Go to the task ›"),
    );
    return [verdict, actions, prose(explanation)];
  }

  #task(): HTMLElement[] {
    const { task } = this.#lesson;
    const hint = button("Hint", () => {
      this.#progress.hints = Math.min(this.#progress.hints + 1, task.hints.length);
      hint.ariaDisabled = String(this.#progress.hints === task.hints.length);
      this.#showHelp();
      this.#help.querySelector(".hint:last-of-type")?.scrollIntoView({ block: "nearest" });
    });
    const answer = button("Answer", () => {
      this.#progress.seesAnswer = true;
      this.#showHelp();
      this.#help.lastElementChild?.scrollIntoView({ block: "nearest" });
    });
    const restart = button("Start again", () => this.#around.restart());
    this.#showGoals();
    this.#showHelp();
    if (this.#progress.passed) this.#outcome.append(...this.#ending("You have passed this task."));
    const how = element(
      "p",
      "faint",
      "Type commands in the terminal below, or use the Manifests and Settings tabs. Then press Check.",
    );
    const actions = row(
      button("Check", () => this.#check(), "button primary"),
      hint,
      answer,
      restart,
    );
    return [this.#withCommands(prose(task.brief)), this.#goals, how, actions, this.#outcome, this.#help];
  }

  /** Makes each command in a text a button that puts it at the prompt, which saves typing on a phone. */
  #withCommands(text: HTMLElement): HTMLElement {
    for (const code of text.querySelectorAll("code")) {
      const line = code.textContent.trim();
      if (isCommand(line)) code.replaceWith(this.#command(line));
    }
    return text;
  }

  #command(line: string): HTMLElement {
    return button(line, () => this.#around.bench.suggest(line), { class: "command", title: "Put this at the prompt" });
  }

  #showHelp(): void {
    const { hints, answer } = this.#lesson.task;
    const shown = hints.slice(0, this.#progress.hints).map((hint, at) => {
      const title = element("b", "", `Hint ${at + 1} of ${hints.length}`);
      return element("div", "hint", title, this.#withCommands(prose(hint)));
    });
    const runAnswer = async () => {
      await this.#around.restart();
      for (const line of answer) await this.#around.bench.enter(line);
      await this.#check();
    };
    const lines = answer.map((line) => element("p", "", this.#command(line)));
    const solution = element(
      "section",
      "hint",
      element("b", "", "One answer"),
      ...lines,
      button("Start again and run it", runAnswer),
    );
    this.#help.replaceChildren(...shown, ...(this.#progress.seesAnswer ? [solution] : []));
  }

  #showGoals(verdict?: Verdict): void {
    const goals = this.#lesson.task.goals.map((goal, at) => {
      const result = verdict?.goals[at];
      const [className, sign] = result ? (result.met ? ["met", "✓"] : ["missed", "✗"]) : ["", "○"];
      const seen = result && !result.met ? [element("p", "faint", result.seen)] : [];
      return element("li", className, element("b", "", sign), element("div", "", inline(goal), ...seen));
    });
    this.#goals.replaceChildren(...goals);
  }

  async #check(): Promise<void> {
    try {
      const verdict = await this.#around.bench.check();
      const met = `${verdict.goals.filter((goal) => goal.met).length} of ${verdict.goals.length}`;
      const missed = element(
        "p",
        "result warning",
        element("b", "", "Not yet. "),
        `Goals met: ${met}. What has already happened counts, so you may need to start again.`,
      );
      this.#progress.passed ||= verdict.passed;
      this.#showGoals(verdict);
      this.#outcome.replaceChildren(...(verdict.passed ? this.#ending("Passed.") : [missed]));
    } catch (error) {
      this.#outcome.replaceChildren(errorBox(error));
    }
    this.#outcome.firstElementChild?.scrollIntoView({ block: "nearest" });
  }

  #ending(headline: string): HTMLElement[] {
    const { number, task, further } = this.#lesson;
    const [href, label] = this.#around.lessons[number]
      ? [`#course/${number + 1}/predict`, "Next lesson ›"]
      : ["#playground", "Go to the playground ›"];
    return [
      element(
        "div",
        "result good row",
        element("b", "", headline),
        element("a", { class: "button primary", href }, label),
      ),
      prose(task.explanation),
      element("h2", "", "Going further"),
      prose(further.question),
      element("details", "", element("summary", "", "The answer"), prose(further.answer)),
    ];
  }
}
