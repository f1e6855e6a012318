// Everything that a key or a button does. The buttons and the list of keys are made from this.
//
// An action has `keys`, a `title`, and `run`. It is there only where `fits` allows, and can be
// used only while `can` does.

import { dragged, placed } from "./boxes.js";
import { $ } from "./dom.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// In screen pixels.
const NUDGE = 8;
const PAN = 80;
const NEW_BOX = 96;

export function listActions(desk, stage) {
  const editor = () => !desk.isOpening && desk.editor;
  const box = () => editor()?.box;
  const boxHere = () => box()?.frame === editor()?.frame && box();
  const isVideo = () => desk.editor?.isVideo;
  const hasFrames = () => desk.editor?.sheet.frames > 1;
  const isLabelling = () => desk.job === "label";
  const isBusy = () => desk.activity.doing;

  function arrow({ key, shiftKey, altKey }) {
    const [dx, dy] = ARROWS[key];
    if (!boxHere()) return stage.pan(-dx * PAN, -dy * PAN);
    const step = altKey ? 1 : Math.max(Math.round(NUDGE / stage.scale), 1);
    const place = dragged(box(), shiftKey ? [1, 1] : [0, 0], dx * step, dy * step);
    editor().replace(placed(box(), place, stage.size), "nudge");
    stage.reveal(box());
  }

  function add() {
    const [[x, y], side] = [stage.toPicture(...stage.middle), NEW_BOX / stage.scale];
    const { width, height } = box() ?? { width: side, height: side };
    const place = { x: x - width / 2, y: y - height / 2, width, height };
    editor().add(placed({ label: desk.label }, place, stage.size));
  }

  // In a video, each track counts once, wherever it is.
  function selectable() {
    const { boxes, suggestions, selected, frame } = editor();
    const nearest = (a, b) => (Math.abs(b.frame - frame) < Math.abs(a.frame - frame) ? b : a);
    return [boxes, suggestions].flatMap((all) =>
      [...Map.groupBy(all, (each) => each.track || each).values()].map(
        (group) => group.find((each) => each === selected) ?? group.reduce(nearest),
      ),
    );
  }

  function selectNext(step) {
    const all = selectable();
    const at = all.indexOf(editor().selected);
    const next = all.at(at < 0 ? Math.min(step, 0) : (at + step) % all.length);
    desk.goToBox(next);
    stage.reveal(next);
  }

  // The selected suggestion, or else the frame's best.
  function suggestion() {
    const here = editor() ? editor().inFrame(editor().suggestions) : [];
    return (
      here.find((each) => each === editor().selected) ?? here.sort((a, b) => b.score - a.score)[0]
    );
  }

  function accept() {
    desk.addBox(suggestion());
    stage.reveal(box());
  }

  function skip(seconds) {
    const { times, frames } = editor().sheet;
    const rate = isVideo() ? (frames - 1) / (times.at(-1) - times[0]) : 1;
    desk.seek(desk.wantedFrame + Math.round(seconds * Math.max(rate, 1)));
  }

  const turn = (step) => ({
    can: () => desk.neighbour(step),
    run: () => desk.open(desk.neighbour(step)),
  });
  const step = (frames) => ({ fits: hasFrames, run: () => desk.seek(desk.wantedFrame + frames) });
  const cycle = (step) => ({
    can: () => editor() && editor().boxes.length + editor().suggestions.length,
    run: () => selectNext(step),
  });
  const toggle = (field) => ({
    can: box,
    isOn: () => box()?.[field],
    run: () => editor().changeChosen({ [field]: !box()[field] }),
  });
  const deletion = { keys: ["Delete", "Backspace"], can: box, run: () => editor().deleteChosen() };
  const always = () => true;

  const actions = {
    check: {
      keys: ["Enter"],
      title: "Checked, next",
      can: () => !desk.isOpening,
      run: () => desk.check(),
    },
    uncheck: {
      keys: ["U"],
      title: "Uncheck",
      help: "Take a checked picture out of the set",
      fits: isLabelling,
      can: () => editor()?.checked,
      run: () => editor().edit({ checked: false }),
    },
    next: {
      keys: ["N", "PageDown"],
      title: "Next",
      help: "Next picture",
      repeats: true,
      ...turn(1),
    },
    previous: {
      keys: ["P", "PageUp"],
      title: "Previous",
      help: "Previous picture",
      repeats: true,
      ...turn(-1),
    },
    search: { keys: ["/"], title: "Find a picture", can: always, run: () => $("#search").select() },
    add: { keys: ["B"], title: "New box", run: add },
    "select-next": { keys: ["J"], title: "Select next", help: "Select the next box", ...cycle(1) },
    "select-previous": { keys: ["K"], title: "Select the previous box", ...cycle(-1) },
    deselect: { keys: ["Escape"], title: "Select nothing", run: () => editor().select(null) },
    arrow: {
      keys: Object.keys(ARROWS).flatMap((key) => [key, `Shift+${key}`]),
      shownKeys: ["←↑↓→"],
      title: "Move the box, or pan. Shift resizes, Alt goes by one pixel",
      repeats: true,
      run: arrow,
    },
    accept: { keys: ["A"], title: "Accept suggestion", can: suggestion, run: accept },
    keep: {
      keys: ["V"],
      title: "Keep visible",
      fits: () => desk.job === "redaction",
      ...toggle("visible"),
    },
    ignore: {
      keys: ["I"],
      title: "Ignore in training",
      help: "Ignore: neither object nor background",
      fits: isLabelling,
      ...toggle("ignored"),
    },
    follow: {
      keys: ["G"],
      title: "Follow this box",
      help: "Follow the box, forwards and backwards",
      fits: isVideo,
      can: boxHere,
      run: () => editor().follow(),
    },
    delete: { title: "Delete", fits: () => !isVideo(), ...deletion },
    "delete-track": { title: "Delete track", fits: isVideo, ...deletion },
    "delete-onwards": {
      keys: ["E"],
      title: "End track here",
      help: "Delete the track from this frame on",
      fits: isVideo,
      can: box,
      run: () => editor().deleteChosen(editor().frame),
    },
    class: {
      keys: [..."123456789"],
      shownKeys: ["1", "…", "9"],
      title: "Class of the selected box and of new ones",
      run: ({ key }) => desk.classes[key - 1] && desk.chooseClass(desk.classes[key - 1]),
    },
    "new-class": {
      keys: ["C"],
      title: "Name a class",
      can: always,
      run: () => $("#new-class").focus(),
    },
    undo: {
      keys: ["Ctrl+Z"],
      title: "Undo",
      can: () => editor()?.past?.length,
      run: () => editor().undo(),
    },
    redo: {
      keys: ["Ctrl+Y", "Ctrl+Shift+Z"],
      title: "Redo",
      can: () => editor()?.future?.length,
      run: () => editor().redo(),
    },
    "zoom-in": { keys: ["+", "="], title: "Zoom in", repeats: true, run: () => stage.zoom(1.5) },
    "zoom-out": { keys: ["-"], title: "Zoom out", repeats: true, run: () => stage.zoom(1 / 1.5) },
    fit: { keys: ["F"], title: "Fit", help: "Fit the picture", run: () => stage.fit() },
    "full-size": { keys: ["0"], title: "Full size", run: () => stage.zoom(1 / stage.scale) },
    "zoom-to": {
      keys: ["Z"],
      title: "Zoom to the selected box",
      can: () => editor()?.selected,
      run: () => stage.zoomTo(editor().selected),
    },
    preview: {
      keys: ["R"],
      title: "Preview result",
      fits: () => desk.job === "redaction",
      isOn: () => desk.isPreviewing,
      run: () => (desk.isPreviewing = !desk.isPreviewing),
    },
    play: {
      keys: ["Space"],
      title: "Play",
      help: "Play or pause",
      fits: () => isVideo() && hasFrames(),
      isOn: () => desk.isPlaying,
      run: () => (desk.isPlaying ? (desk.isPlaying = false) : desk.play()),
    },
    back: { keys: [","], title: "Step back", help: "One frame back", repeats: true, ...step(-1) },
    forward: { keys: ["."], title: "Step on", help: "One frame on", repeats: true, ...step(1) },
    rewind: {
      keys: ["<"],
      title: "One second back",
      fits: hasFrames,
      repeats: true,
      run: () => skip(-1),
    },
    advance: {
      keys: [">"],
      title: "One second on",
      fits: hasFrames,
      repeats: true,
      run: () => skip(1),
    },
    train: {
      keys: ["T"],
      title: "Train and suggest",
      fits: () => isLabelling() && !isBusy(),
      can: always,
      run: () => desk.setTraining(true),
    },
    stop: {
      keys: ["S"],
      title: "Stop",
      help: "Stop training",
      fits: () => isLabelling() && isBusy(),
      can: always,
      run: () => desk.setTraining(false),
    },
    help: { keys: ["?"], title: "Keys", can: always, run: () => $("#keys").showModal() },
  };
  return Object.entries(actions).map(([id, action]) => ({
    id,
    fits: always,
    can: editor,
    ...action,
  }));
}
