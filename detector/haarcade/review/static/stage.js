// The picture with its boxes, at any zoom.

import { clamp } from "./boxes.js";
import { $, changeTest, colourOf, setText, svg } from "./dom.js";

const MARGIN = 16;
const MOST_ZOOM = 32;
// In screen pixels: on smaller boxes, captions and handles would hide the picture.
const SMALLEST_CAPTIONED = 56;
const SMALLEST_HANDLED = 18;
export const HANDLES = [
  [-1, -1],
  [1, -1],
  [-1, 1],
  [1, 1],
  [0, -1],
  [0, 1],
  [-1, 0],
  [1, 0],
];

export class Stage {
  element = $("#stage");
  size = { width: 1, height: 1 }; // Of the picture.
  scale = 1; // Screen pixels to one of the picture's.
  draft = null; // Where a box is being dragged, and the box that it `replaces`.
  #x = 0;
  #y = 0;
  #isFitted = true;

  constructor(desk) {
    this.desk = desk;
    const [isNewImage, isNewPicture] = [changeTest(), changeTest()];
    desk.addEventListener("change", () => {
      const { image, editor } = desk;
      if (isNewImage(image) && image) {
        image.draggable = false;
        this.element.querySelector("img").replaceWith(image);
        this.size = { width: image.naturalWidth, height: image.naturalHeight };
        if (isNewPicture(editor.number, this.size.width, this.size.height)) this.fit();
      }
      this.draw();
    });
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.draw())).observe(this.element);
  }

  toPicture(x, y) {
    return [(x - this.#x) / this.scale, (y - this.#y) / this.scale];
  }

  toScreen({ x, y, width, height }) {
    const { scale } = this;
    return {
      x: this.#x + x * scale,
      y: this.#y + y * scale,
      width: width * scale,
      height: height * scale,
    };
  }

  handlePlace(box, [across, down]) {
    const { x, y, width, height } = this.toScreen(box);
    return [x + (width * (across + 1)) / 2, y + (height * (down + 1)) / 2];
  }

  get middle() {
    return [this.element.clientWidth / 2, this.element.clientHeight / 2];
  }

  fit() {
    this.#centre({ x: 0, y: 0, ...this.size }, this.#fittingScale(this.size));
    this.#isFitted = true;
  }

  zoomTo(box) {
    const least = this.#fittingScale(this.size);
    this.#centre(box, clamp(this.#fittingScale(box) / 3, least, Math.max(least, 8)));
  }

  // Pans to a box that is out of view.
  reveal(box) {
    const { x, y, width, height } = this.toScreen(box);
    const [across, down] = this.middle;
    const isOut =
      Math.abs(x + width / 2 - across) > across || Math.abs(y + height / 2 - down) > down;
    if (isOut && !this.#isFitted) this.#centre(box, this.scale);
  }

  zoom(factor, [x, y] = this.middle) {
    const [across, down] = this.toPicture(x, y);
    this.scale = clamp(
      this.scale * factor,
      Math.min(this.#fittingScale(this.size) / 2, 1),
      MOST_ZOOM,
    );
    [this.#x, this.#y] = [x - across * this.scale, y - down * this.scale];
    this.pan(0, 0);
  }

  // Some of the picture always stays at the middle.
  pan(dx, dy) {
    const [x, y] = this.middle;
    this.#x = clamp(this.#x + dx, x - this.size.width * this.scale, x);
    this.#y = clamp(this.#y + dy, y - this.size.height * this.scale, y);
    this.#isFitted = false;
    this.draw();
  }

  draw() {
    const { editor, isOpening, isPreviewing } = this.desk;
    const image = this.element.querySelector("img");
    image.hidden = !editor;
    image.style.transform = `translate(${this.#x}px, ${this.#y}px) scale(${this.scale})`;
    this.element.classList.toggle("previewing", isPreviewing);
    this.element.classList.toggle("magnified", this.scale >= 6);
    this.element.ariaBusy = isOpening;
    setText($("#zoom"), editor ? `${Math.round(this.scale * 100)}%` : "");
    this.element.querySelector("svg").replaceChildren(...(editor ? this.#shapes(editor) : []));
  }

  #shapes(editor) {
    const { draft } = this;
    const suggestions = editor.inFrame(editor.suggestions);
    const boxes = editor.inFrame(editor.boxes).filter((box) => box !== draft?.replaces);
    return [
      ...suggestions.map((box) => this.#shape(box, "suggestion", box === editor.selected)),
      ...boxes.map((box) => this.#shape(box, "box", box === editor.selected && !draft)),
      ...(draft ? [this.#shape(draft.box, "box", true)] : []),
    ];
  }

  #shape(box, kind, isSelected) {
    const place = this.toScreen(box);
    const mark = box.visible ? "visible" : box.ignored ? "ignored" : "";
    const group = svg(
      "g",
      { class: `${kind} ${mark} ${isSelected ? "selected" : ""}` },
      svg("rect", { ...place, class: "shadow" }),
      svg("rect", { ...place, class: "outline" }),
    );
    if (kind === "box" && !mark) group.style.color = colourOf(box.label, this.desk.classes);
    if (isSelected || mark || place.width > SMALLEST_CAPTIONED) {
      const words = [
        box.track && `#${box.track}`,
        mark || box.label,
        box.score < 0.995 && box.score.toFixed(2),
      ];
      group.append(svg("text", { x: place.x, y: place.y - 7 }, words.filter(Boolean).join(" ")));
    }
    const hasRoom = Math.min(place.width, place.height) > SMALLEST_HANDLED;
    for (const handle of isSelected && kind === "box" && hasRoom ? HANDLES : []) {
      const [x, y] = this.handlePlace(box, handle);
      group.append(svg("rect", { x: x - 3, y: y - 3, width: 6, height: 6, class: "handle" }));
    }
    return group;
  }

  #fittingScale({ width, height }) {
    const [across, down] = this.middle.map((half) => Math.max(2 * (half - MARGIN), 1));
    return Math.min(across / width, down / height);
  }

  #centre(box, scale) {
    const [x, y] = this.middle;
    this.scale = scale;
    [this.#x, this.#y] = [
      x - (box.x + box.width / 2) * scale,
      y - (box.y + box.height / 2) * scale,
    ];
    this.pan(0, 0);
  }
}
