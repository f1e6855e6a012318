// One picture's boxes, with the selection and the undo history. Every edit is saved at once.

import { ask } from "./api.js";

export class Editor {
  selected = null; // A box or a suggestion. In a video it may lie in another frame.
  frame = 0;
  trouble = null; // Why the latest edits are not saved.
  following = null;
  past = [];
  future = [];
  #isUnsent = false;
  #sending = null;
  #gesture = null;

  constructor(sheet, onChange) {
    const { boxes, suggestions, row } = sheet;
    Object.assign(this, { sheet, boxes, suggestions, onChange });
    this.number = row.number;
    this.checked = row.state === "checked";
    this.isVideo = sheet.times.length > 0;
  }

  get isSaved() {
    return !(this.#isUnsent || this.#sending || this.following);
  }

  get box() {
    return this.boxes.includes(this.selected) ? this.selected : null;
  }

  inFrame(boxes) {
    return boxes.filter((box) => box.frame === this.frame);
  }

  // The selected box or, in a video, its whole track.
  isChosen = (box) =>
    box === this.selected || (box.track > 0 && box.track === this.selected?.track);

  select(box) {
    [this.selected, this.#gesture] = [box, null];
    this.onChange();
  }

  turnTo(frame) {
    this.frame = frame;
    if (this.box?.track) this.selected = this.inFrame(this.boxes).find(this.isChosen) ?? this.box;
    else if (this.selected?.frame !== frame) this.selected = null;
  }

  // Edits of one `gesture`, such as nudges of a box, are undone together.
  edit(change, gesture = null) {
    if (!gesture || gesture !== this.#gesture) this.past.push(this.#state());
    [this.future, this.#gesture] = [[], gesture];
    Object.assign(this, change);
    this.save();
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  // In a video the box begins a track.
  add(fields) {
    const tracks = [...this.boxes, ...this.suggestions].map((box) => box.track);
    const track = this.isVideo ? tracks.reduce((a, b) => Math.max(a, b), 0) + 1 : 0;
    const box = { ...fields, frame: this.frame, track, faint: false };
    const suggestions = this.suggestions.filter((each) => each !== fields);
    this.edit(
      { boxes: [...this.boxes, box], selected: box, suggestions },
      track && `track ${track}`,
    );
  }

  replace(box, gesture) {
    const boxes = this.boxes.map((each) => (each === this.selected ? box : each));
    this.edit({ boxes, selected: box }, gesture);
  }

  changeChosen(fields) {
    const boxes = this.boxes.map((box) => (this.isChosen(box) ? { ...box, ...fields } : box));
    this.edit({ boxes, selected: boxes[this.boxes.indexOf(this.selected)] });
  }

  deleteChosen(fromFrame = 0) {
    const boxes = this.boxes.filter((box) => !this.isChosen(box) || box.frame < fromFrame);
    this.edit({ boxes, selected: null });
  }

  // Extends the selected box's track to the frames that it lacks.
  async follow() {
    const { frame, track } = this.box;
    const extend = async () => {
      await this.#sending;
      if (this.trouble) return;
      const found = await ask(`pictures/${this.number}/${frame}/tracks/${track}/followed`);
      const own = this.boxes.filter((box) => box.track === track);
      if (!own.length) return; // It was deleted in the meantime.
      const [frames, { label, visible }] = [new Set(own.map((box) => box.frame)), own[0]];
      const added = found.filter((box) => !frames.has(box.frame));
      const boxes = [...this.boxes, ...added.map((box) => ({ ...box, label, visible }))];
      this.edit({ boxes }, `track ${track}`);
    };
    const following = (this.following = Promise.allSettled([this.following]).then(extend));
    this.onChange();
    try {
      await following;
    } finally {
      if (this.following === following) this.following = null;
      this.onChange();
    }
  }

  save() {
    this.#isUnsent = true;
    if (!this.trouble) this.#sending ??= this.#send();
    this.onChange();
  }

  // Saves after a failure. After a conflict, this replaces what the other tab saved.
  async insist() {
    if (this.trouble.status === 409) this.sheet = await ask(`pictures/${this.number}`);
    this.trouble = null;
    this.save();
  }

  // Resolves to whether every edit is saved.
  async settle() {
    await Promise.allSettled([this.following]);
    await this.#sending;
    return this.isSaved;
  }

  // One request at a time, since each needs the revision that the last one gave.
  async #send() {
    try {
      while (this.#isUnsent) {
        this.#isUnsent = false;
        const edit = { revision: this.sheet.revision, boxes: this.boxes, checked: this.checked };
        this.sheet = await ask(`pictures/${this.number}`, "PUT", edit);
      }
      if (JSON.stringify(this.suggestions) !== JSON.stringify(this.sheet.suggestions)) {
        this.suggestions = this.sheet.suggestions;
        this.selected = this.box;
      }
    } catch (error) {
      [this.trouble, this.#isUnsent] = [error, true];
    }
    this.#sending = null;
    this.onChange();
  }

  #state() {
    const { boxes, checked, selected } = this;
    return { boxes, checked, selected };
  }

  #travel(from, to) {
    to.push(this.#state());
    Object.assign(this, from.pop());
    this.#gesture = null;
    this.save();
  }
}
