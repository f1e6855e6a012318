import { listActions } from "./actions.js";
import { ask } from "./api.js";
import { showControls } from "./controls.js";
import { Desk } from "./desk.js";
import { $ } from "./dom.js";
import { showList } from "./list.js";
import { showActivity, showBoxes, showHeading } from "./panels.js";
import { watchPointer } from "./pointer.js";
import { Stage } from "./stage.js";
import { showTimeline } from "./timeline.js";

try {
  const desk = new Desk(await ask("setup"));
  showHeading(desk);
  showTimeline(desk);
  const stage = new Stage(desk);
  showList(desk);
  showBoxes(desk, stage);
  showActivity(desk);
  showControls(desk, listActions(desk, stage));
  watchPointer(desk, stage);
  addEventListener(
    "beforeunload",
    (event) => desk.editor?.isSaved === false && event.preventDefault(),
  );
  await desk.start();
} catch (error) {
  Object.assign($("#message"), { textContent: error.message, hidden: false });
  throw error;
}
