// A video's scrubber and its tracks, a lane each. A TIFF's pages get the scrubber alone.

import { $, changeTest, colourOf, html, setText, svg } from "./dom.js";

export function showTimeline(desk) {
  const [scrubber, lanes] = [$("#scrubber"), $("#lanes")];
  const [hasNewBoxes, hasNewTrack] = [changeTest(), changeTest()];

  // Clicking a lane goes to its nearest box, and selects it.
  function lane(name, boxes, colour) {
    const { editor } = desk;
    const { frames, cuts } = editor.sheet;
    const bar = svg(
      "svg",
      { viewBox: `0 0 ${frames} 1`, preserveAspectRatio: "none" },
      svg("path", {
        class: "runs",
        d: runs(boxes)
          .map(([a, b]) => `M${a} .2H${b}V.8H${a}z`)
          .join(""),
      }),
      svg("path", { class: "cuts", d: cuts.map((cut) => `M${cut} 0V1`).join("") }),
    );
    const element = html("div", { className: "lane" }, html("span", { title: name }, name), bar);
    element.style.color = colour;
    element.onclick = (event) => {
      const { left, width } = bar.getBoundingClientRect();
      const frame = Math.floor(((event.clientX - left) / width) * frames);
      const away = (box) => Math.abs(box.frame - (frame < 0 ? editor.frame : frame));
      desk.goToBox(boxes.reduce((best, box) => (away(box) < away(best) ? box : best)));
    };
    return element;
  }

  function trackLane([track, boxes]) {
    const { label, visible } = boxes[0];
    const colour = visible ? "white" : colourOf(label, desk.classes);
    const element = lane(`#${track} ${visible ? "visible" : label}`, boxes, colour);
    element.dataset.track = track;
    return element;
  }

  desk.addEventListener("change", () => {
    const { editor, wantedFrame } = desk;
    $("#timeline").hidden = !(editor?.sheet.frames > 1);
    if ($("#timeline").hidden) return;
    const { frames, times } = editor.sheet;
    Object.assign(scrubber, { max: frames - 1, value: wantedFrame });
    const place = `frame ${editor.frame} · ${clock(times[editor.frame] - times[0])}`;
    setText($("#clock"), editor.isVideo ? place : `page ${editor.frame + 1} of ${frames}`);
    lanes.style.setProperty("--playhead", (wantedFrame + 0.5) / frames);
    if (hasNewBoxes(editor.boxes, editor.suggestions)) {
      const { suggestions, isVideo } = editor;
      const tracks = [...Map.groupBy(editor.boxes, (box) => box.track)].sort(([a], [b]) => a - b);
      const last = suggestions.length ? [lane("suggestions", suggestions, "var(--amber)")] : [];
      lanes.replaceChildren(...(isVideo ? [...tracks.map(trackLane), ...last] : []));
    }
    if (hasNewTrack(editor.box?.track, lanes.firstChild)) {
      lanes.querySelector(".selected")?.classList.remove("selected");
      const chosen = lanes.querySelector(`[data-track="${editor.box?.track}"]`);
      chosen?.classList.add("selected");
      chosen?.scrollIntoView({ block: "nearest" });
    }
  });

  scrubber.oninput = () => {
    desk.isPlaying = false;
    desk.seek(scrubber.valueAsNumber);
  };
  scrubber.onpointerup = () => $("#stage").focus();
}

// Returns the start and the end of each unbroken run of frames.
function runs(boxes) {
  const found = [];
  for (const frame of boxes.map((box) => box.frame).sort((a, b) => a - b)) {
    if (found.at(-1)?.[1] >= frame) found.at(-1)[1] = frame + 1;
    else found.push([frame, frame + 1]);
  }
  return found;
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}
