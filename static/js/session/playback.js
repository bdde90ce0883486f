// Stepping, playing and dragging the playhead. Each only changes the view's `at` parameter.

const MIN_FRAME_DELAY = 50; // Events that are fewer milliseconds apart than this are played together.
const [MIN_STEP, MAX_STEP] = [5, 2000]; // Limits on the milliseconds from one event to the next, when playing at 1×.
const DRAG_THRESHOLD = 4; // pixels

export function setUpPlayback(view) {
  const button = view.querySelector("[data-play]");
  const lanes = view.querySelector(".lanes");
  let speed = 1;
  let isPlaying = false;
  let timer = null;

  const position = () => Math.min(Number(view.params.get("at")) || view.head, view.head);
  const seek = (seq, otherChanges, source) =>
    view.navigate({ at: seq >= view.head ? "" : Math.max(seq, 1), from: "", ...otherChanges }, { series: "playhead", source });

  // Where the events are on the waterfall's axis, in milliseconds.
  function axis() {
    const svg = lanes.querySelector(".bars");
    const { first, length, offsets } = svg.dataset;
    return { first: Number(first), length: Number(length), offsets: offsets.split(" ").map(Number), box: svg.getBoundingClientRect() };
  }

  function setPlaying(value) {
    isPlaying = value;
    button.textContent = value ? "Pause" : "Play";
    clearTimeout(timer);
    timer = null;
  }

  function playNext() {
    if (position() >= view.head) return setPlaying(false);
    const { first, offsets } = axis();
    const now = view.at - first;
    const waitBefore = (index) => Math.min(Math.max(offsets[index] - offsets[index - 1], MIN_STEP), MAX_STEP) / speed;
    let next = now + 1;
    let delay = waitBefore(next) || 0;
    const latest = delay + MIN_FRAME_DELAY;
    while (delay + waitBefore(next + 1) < latest) delay += waitBefore(++next);
    timer = setTimeout(() => {
      timer = null;
      seek(first + next);
    }, delay);
  }

  view.on("session:updated", ({ detail }) => {
    const slider = view.querySelector("#playhead");
    slider.value = position();
    if (isPlaying && detail.isCurrent && timer === null) playNext();
  });

  view.on("click", ({ target }) => {
    const { step, play, speed: chosen } = target.closest("button")?.dataset ?? {};
    if (step || target.closest('a[href*="at="]')) setPlaying(false);
    if (step) seek(position() + Number(step));
    if (play !== undefined) {
      setPlaying(!isPlaying);
      if (isPlaying) position() >= view.head ? seek(1) : playNext();
    }
    if (chosen) {
      speed = Number(chosen);
      for (const option of view.querySelectorAll("[data-speed]")) option.ariaPressed = option.dataset.speed === chosen;
    }
  });

  view.on("popstate", () => setPlaying(false), window);

  view.on("input", ({ target }) => {
    if (target.id !== "playhead") return;
    setPlaying(false);
    seek(target.valueAsNumber);
  });

  // A click on a bar or on a problem's mark selects it. Anywhere else, and any drag, moves the playhead.
  view.on("pointerdown", (down) => {
    if (down.button || !down.target.closest("svg")) return;
    const { first, length, offsets, box } = axis();
    let bar = Number(down.target.dataset.seq);
    const moveTo = ({ clientX }) => {
      const time = ((clientX - box.left) / box.width) * length;
      const seq = first + Math.max(offsets.findLastIndex((offset) => offset <= time), 0);
      if (seq !== position()) seek(seq);
    };
    setPlaying(false);
    if (!bar) moveTo(down);
    lanes.setPointerCapture(down.pointerId);
    lanes.onpointermove = (move) => {
      if (Math.abs(move.clientX - down.clientX) > DRAG_THRESHOLD) bar = 0;
      if (!bar) moveTo(move);
    };
    lanes.onlostpointercapture = () => {
      lanes.onpointermove = null;
      if (bar > position()) seek(bar, { select: bar }, down.target);
      else if (bar) view.navigate({ select: bar }, { source: down.target });
    };
  }, lanes);
}
