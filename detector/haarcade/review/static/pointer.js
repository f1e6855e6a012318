// Drawing, moving and resizing boxes with a mouse, a pen or a finger.

import { between, clamp, dragged, holds, placed } from "./boxes.js";
import { HANDLES } from "./stage.js";

// In screen pixels.
const REACH = 7;
const LEAST_DRAG = 4;

export function watchPointer(desk, stage) {
  const { element } = stage;
  let drag = null;

  function spot(event) {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  // A handle of the selected box, or else the smallest box or suggestion under the pointer.
  function target(event) {
    const { editor } = desk;
    if (!editor || event.shiftKey) return {};
    const [x, y] = spot(event);
    const [selected] = editor.inFrame(editor.box ? [editor.box] : []);
    const reach = selected && Math.min(REACH, (selected.width * stage.scale) / 3);
    for (const handle of selected ? HANDLES : []) {
      const [across, down] = stage.handlePlace(selected, handle);
      if (Math.max(Math.abs(across - x), Math.abs(down - y)) <= reach)
        return { box: selected, handle };
    }
    const [box] = editor
      .inFrame([...editor.boxes, ...editor.suggestions])
      .filter((each) => holds(each, ...stage.toPicture(x, y)))
      .sort((a, b) => a.width * a.height - b.width * b.height);
    return editor.suggestions.includes(box) ? { suggestion: box } : { box, handle: [0, 0] };
  }

  function cursor({ box, handle, suggestion }) {
    if (!box) return suggestion ? "copy" : "crosshair";
    const side = ["n", "", "s"][handle[1] + 1] + ["w", "", "e"][handle[0] + 1];
    return side ? `${side}-resize` : "move";
  }

  function draft({ box, handle, start }, end) {
    const { size } = stage;
    const [from, to] = [stage.toPicture(...start), stage.toPicture(...end)];
    if (box) return placed(box, dragged(box, handle, to[0] - from[0], to[1] - from[1]), size);
    const inside = ([x, y]) => [clamp(x, 0, size.width), clamp(y, 0, size.height)];
    const place = between(...inside(from), ...inside(to));
    return place.width && place.height ? placed({ label: desk.label }, place, size) : null;
  }

  element.onpointerdown = (event) => {
    if (!desk.editor || desk.isOpening) return;
    element.setPointerCapture(event.pointerId);
    const { editor } = desk;
    drag = { ...target(event), editor, start: spot(event), pans: event.button !== 0 };
    if (drag.pans) return;
    Object.assign(desk, { isPlaying: false, wantedFrame: editor.frame, message: "" });
    editor.select(drag.box ?? null);
  };

  element.onpointermove = (event) => {
    const [x, y] = spot(event);
    if (!drag) {
      element.style.cursor = cursor(target(event));
    } else if (drag.pans) {
      stage.pan(x - drag.start[0], y - drag.start[1]);
      drag.start = [x, y];
    } else if ((drag.hasMoved ||= Math.hypot(x - drag.start[0], y - drag.start[1]) >= LEAST_DRAG)) {
      const box = draft(drag, [x, y]);
      stage.draft = box && { box, replaces: drag.box };
      stage.draw();
    }
  };

  element.onpointerup = () => {
    const [ended, drawn] = [drag, stage.draft?.box];
    element.onpointercancel();
    if (!ended || ended.pans || ended.editor !== desk.editor || desk.isOpening) return;
    if (drawn && ended.box) desk.editor.replace(drawn);
    else if (drawn) desk.addBox(drawn);
    else if (ended.suggestion && !ended.hasMoved) desk.addBox(ended.suggestion);
  };

  element.onpointercancel = () => {
    drag = stage.draft = null;
    stage.draw();
  };

  element.oncontextmenu = (event) => event.preventDefault();
  element.onwheel = (event) => {
    event.preventDefault();
    if (!drag)
      stage.zoom(
        Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -120, 120) / 400),
        spot(event),
      );
  };
}
