// What is open: the list of pictures, one of them, and the frame on show. Views draw from this.

import { ask, fetchPicture } from "./api.js";
import { clamp } from "./boxes.js";
import { Editor } from "./editor.js";

const POLL_MILLISECONDS = 700;
const HISTORIES_KEPT = 20;

// Names match whatever their letter case or Unicode form.
const folded = (text) => text.normalize("NFC").toLowerCase();

export class Desk extends EventTarget {
  rows = [];
  shownRows = [];
  row = null; // The picture that is open or, while `isOpening`, on its way.
  editor = null; // Null if the picture cannot be shown.
  image = null;
  isOpening = false;
  wantedFrame = 0; // The editor's frame changes only with the image, so boxes never run ahead.
  isPreviewing = false;
  isPlaying = false;
  message = "";
  activity = { doing: "", done: null, problems: [], notes: [], orderings: 0 };
  isActivityOld = false; // Whether there has been an edit since it was asked for.
  #isEdited = false;
  #search = "";
  #editors = new Map();
  #shown = "";
  #isFetching = false;
  #ahead = null;

  constructor({ job, title, classes }) {
    super();
    Object.assign(this, { job, title, classes, label: classes[0] });
  }

  changed = () => {
    if (this.editor && !this.isOpening) Object.assign(this.row, this.editor.sheet.row);
    if (this.editor?.isSaved === false) this.#isEdited = this.isActivityOld = true;
    this.#fetchFrame();
    this.dispatchEvent(new Event("change"));
  };

  report = (error) => {
    this.message = error.message;
    this.changed();
  };

  async start() {
    this.activity = await ask("activity");
    this.rows = await ask("pictures");
    this.filter("");
    const row = this.rows.find((each) => `#${each.number}` === location.hash) ?? this.rows[0];
    if (row) await this.open(row);
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
      await this.#poll().catch((error) => (this.activity.problems = [error.message]));
      this.changed();
    }
  }

  filter(text) {
    this.#search = folded(text);
    this.shownRows = this.rows.filter((row) => folded(row.name).includes(this.#search));
    this.changed();
  }

  // Unsaved edits keep their picture open, unless they are to be discarded.
  async open(row, { discards = false } = {}) {
    const from = this.editor;
    Object.assign(this, { row, isOpening: true, isPlaying: false });
    this.changed();
    if (discards) this.#editors.delete(from.number);
    else if (from && !(await from.settle())) {
      this.row = this.rows.find((each) => each.number === from.number);
      this.isOpening = false;
      return this.changed();
    }
    if (row !== this.row) return;
    const styled = this.isPreviewing;
    const opened = await this.#load(row.number, styled).catch((error) => ({
      message: error.message,
    }));
    if (row !== this.row) return;
    Object.assign(this, { editor: null, image: null, message: "", isOpening: false }, opened);
    this.wantedFrame = this.editor?.frame;
    this.#shown = this.#view(styled);
    history.replaceState(null, "", `#${row.number}`);
    this.changed();
    this.#fetchAhead();
  }

  neighbour(step) {
    return this.shownRows[this.shownRows.indexOf(this.row) + step];
  }

  // Marks the picture as checked, and opens the next one that is not.
  async check() {
    const { editor, row } = this;
    if (editor && !editor.checked && this.job === "label") editor.edit({ checked: true });
    else if (editor && row.state !== "checked") editor.save();
    if ((editor && !(await editor.settle())) || row !== this.row) return;
    const next = this.#nextUnchecked();
    if (next) return this.open(next);
    this.report({ message: "No other picture in the list is left to check." });
  }

  seek(frame) {
    this.wantedFrame = clamp(frame, 0, this.editor.sheet.frames - 1);
    this.changed();
  }

  goToBox(box) {
    this.isPlaying = false;
    this.editor.select(box);
    this.seek(box.frame);
  }

  // Frames that cannot be fetched in time are passed over.
  async play() {
    const { times } = this.editor.sheet;
    const first = this.wantedFrame < times.length - 1 ? this.wantedFrame : 0;
    const start = performance.now() / 1000 - times[first];
    const playing = (this.isPlaying = {});
    for (let frame = first; this.isPlaying === playing; await new Promise(requestAnimationFrame)) {
      while (times[frame + 1] <= performance.now() / 1000 - start) frame++;
      if (frame === times.length - 1) this.isPlaying = false;
      this.seek(frame);
    }
  }

  // In a video, a new box follows its object at once.
  addBox(box) {
    this.editor.add(box);
    if (this.editor.isVideo) this.editor.follow().catch(this.report);
  }

  // New boxes get this class, and so does the selected one.
  chooseClass(name) {
    this.label = this.classes.find((each) => folded(each) === folded(name)) ?? name;
    if (!this.classes.includes(this.label)) this.classes = [...this.classes, name];
    const box = !this.isOpening && this.editor?.box;
    if (box && box.label !== this.label) this.editor.changeChosen({ label: this.label });
    this.changed();
  }

  async setTraining(wanted) {
    await this.editor?.settle();
    const { doing, problems } = await ask("training", wanted ? "POST" : "DELETE");
    Object.assign(this.activity, { doing, problems });
    this.changed();
  }

  async #load(number, styled) {
    const sheet = await ask(`pictures/${number}`);
    // A picture keeps its undo history, unless it was saved elsewhere since.
    const known = this.#editors.get(number);
    const isSame = known?.sheet.revision === sheet.revision && known.past.length;
    const editor = isSame ? known : new Editor(sheet, this.changed);
    const isAhead = this.#ahead?.number === number && !editor.frame && !styled;
    const image =
      (isAhead && (await this.#ahead.image)) || (await fetchPicture(number, editor.frame, styled));
    this.#editors.set(number, editor);
    if (this.#editors.size > HISTORIES_KEPT)
      this.#editors.delete(this.#editors.keys().next().value);
    this.classes = [...new Set([...this.classes, ...sheet.boxes.map((box) => box.label)])];
    return { editor, image };
  }

  #nextUnchecked() {
    const at = this.shownRows.indexOf(this.row);
    const order = [...this.shownRows.slice(at + 1), ...this.shownRows.slice(0, Math.max(at, 0))];
    return order.find((row) => row.state !== "checked" && row.state !== "failed");
  }

  #fetchAhead() {
    const number = this.#nextUnchecked()?.number;
    this.#ahead = number && { number, image: fetchPicture(number, 0).catch(() => null) };
  }

  #view(styled) {
    return `${this.editor?.number} ${this.wantedFrame} ${styled && this.editor?.sheet.revision}`;
  }

  // One request at a time, always for the latest frame that is wanted.
  async #fetchFrame() {
    const { editor, wantedFrame, isPreviewing } = this;
    const view = this.#view(isPreviewing);
    if (!editor || this.isOpening || this.#isFetching || view === this.#shown) return;
    [this.#isFetching, this.#shown] = [true, view];
    try {
      const image = await fetchPicture(editor.number, wantedFrame, isPreviewing);
      if (editor === this.editor) {
        this.image = image;
        editor.turnTo(wantedFrame);
      }
    } catch (error) {
      this.message = error.message;
    }
    this.#isFetching = false;
    this.changed();
  }

  async #poll() {
    const { orderings } = this.activity;
    this.#isEdited = this.editor?.isSaved === false;
    this.activity = await ask("activity");
    this.isActivityOld = this.#isEdited;
    if (this.activity.orderings === orderings) return;
    // The open picture stays open and moves to the top, so the least sure one comes next.
    const rows = await ask("pictures");
    this.rows = [this.row, ...rows.filter((row) => row.number !== this.row.number)];
    this.filter(this.#search);
    if (this.editor && !this.editor.past.length && !this.isOpening) await this.open(this.row);
  }
}
