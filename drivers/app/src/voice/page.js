// Push to talk. What the user and the agent say only ever enters the page as text.

const LONGEST_RECORDING_MS = 120_000;
/** A press that is shorter than this leaves the microphone on until the next one. */
const TAP_MS = 350;
/** In characters. The relay takes 5,000, and some of its providers fewer. */
const SPOKEN_AT_ONCE = 4000;

const talk = /** @type {HTMLButtonElement} */ (document.getElementById("talk"));
const aloud = /** @type {HTMLInputElement} */ (document.getElementById("aloud"));
const log = /** @type {HTMLElement} */ (document.getElementById("log"));
const status = /** @type {HTMLElement} */ (document.getElementById("status"));

/** @typedef {"idle" | "starting" | "listening" | "busy"} State */
/** @type {State} */
let state = "idle";
/** Aborting it ends the recording, which is then sent. */
let recording = new AbortController();
/** Aborting it gives up the turn, at whatever step. */
let turn = new AbortController();
let pressedAt = 0;

/** @type {(next: State, words: string) => void} */
function show(next, words) {
  state = document.body.dataset["state"] = next;
  talk.ariaLabel = { idle: "Talk", starting: "Talk", listening: "Send", busy: "Stop" }[next];
  status.textContent = words;
}

/** @type {(who: "user" | "agent" | "error", text: string) => HTMLElement} */
function say(who, text) {
  const line = Object.assign(document.createElement("p"), { className: who, dir: "auto", textContent: text });
  log.appendChild(line).scrollIntoView({ block: "end" });
  return line;
}

/** @type {(name: string, request?: RequestInit) => Promise<Response>} */
async function post(name, request) {
  const response = await fetch(name, { method: "POST", ...request }).catch((cause) => {
    throw new Error("hermes-relay does not answer. Start it again with: hermes-relay voice mode", { cause });
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** @type {(target: EventTarget, name: string) => Promise<unknown>} */
function once(target, name) {
  return new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));
}

/**
 * The microphone is held only for as long as this takes.
 * @type {() => Promise<Blob | undefined>}
 */
async function record() {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((cause) => {
    throw new Error(`the microphone is not available (${cause.message}). Allow it for this page`, { cause });
  });
  const over = AbortSignal.any([recording.signal, turn.signal, AbortSignal.timeout(LONGEST_RECORDING_MS)]);
  try {
    // The button was let go while the browser asked for leave.
    if (over.aborted) return undefined;
    const recorder = new MediaRecorder(microphone);
    const recorded = /** @type {Promise<BlobEvent>} */ (once(recorder, "dataavailable"));
    recorder.start();
    show("listening", "Listening. Let go or press again to send; Esc discards");
    post("listen", { signal: over }).catch(() => {});
    over.addEventListener("abort", () => recorder.stop());
    return (await recorded).data;
  } finally {
    recording.abort();
    for (const track of microphone.getTracks()) track.stop();
  }
}

/** @type {(response: Response) => AsyncGenerator<[string, { text: string, message: string }]>} */
async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader?.read(); read?.value !== undefined; read = await reader?.read()) {
    const whole = (rest + read.value).split("\n\n");
    rest = whole.pop() ?? "";
    for (const event of whole) {
      const [name = "", data = ""] = event.split("\n");
      yield [name.slice("event: ".length), JSON.parse(data.slice("data: ".length))];
    }
  }
}

/**
 * A turn that is stopped is still read to its end, so that the next is not refused.
 * @type {(audio: Blob) => Promise<string>}
 */
async function ask(audio) {
  show("busy", "Transcribing");
  const response = await post("turn", { body: audio });
  const interrupt = () => void post("interrupt").catch(() => {});
  if (turn.signal.aborted) interrupt();
  turn.signal.addEventListener("abort", interrupt);
  /** @type {HTMLElement | undefined} */
  let reply;
  try {
    for await (const [name, { text, message }] of events(response)) {
      if (name === "complete") return text;
      if (name === "error") throw new Error(message);
      if (name === "status") show("busy", text);
      if (name === "transcript") {
        say("user", text);
        show("busy", "Thinking");
      }
      if (name === "delta" && (reply || text.trim())) {
        if (reply) reply.append(text);
        else reply = say("agent", text.trimStart());
        reply.scrollIntoView({ block: "end" });
      }
    }
    throw new Error("the reply was cut off");
  } finally {
    turn.signal.removeEventListener("abort", interrupt);
  }
}

/** @type {(reply: string) => Promise<void>} */
async function speak(reply) {
  const pieces = new RegExp(String.raw`\S.{0,${SPOKEN_AT_ONCE - 1}}(?=\s|$)|\S{1,${SPOKEN_AT_ONCE}}`, "gsu");
  for (const [text] of reply.matchAll(pieces)) {
    if (!aloud.checked) return;
    show("busy", "Speaking");
    const response = await post("synthesize", { body: JSON.stringify({ text }), signal: turn.signal });
    const player = new Audio(URL.createObjectURL(await response.blob()));
    const over = Promise.race([once(player, "ended"), once(player, "error"), once(turn.signal, "abort")]);
    try {
      await Promise.all([player.play(), over]);
    } finally {
      player.pause();
      URL.revokeObjectURL(player.src);
    }
  }
}

/** @type {() => void} */
function beIdle() {
  show("idle", "Hold the button or the space bar, and speak");
}

/** @type {() => Promise<void>} */
async function converse() {
  recording = new AbortController();
  turn = new AbortController();
  show("starting", "Starting the microphone");
  try {
    const audio = await record();
    if (audio?.size && !turn.signal.aborted) await speak(await ask(audio));
  } catch (error) {
    if (!turn.signal.aborted) say("error", error instanceof Error ? error.message : String(error));
  }
  beIdle();
}

/** @type {() => void} */
function press() {
  pressedAt = performance.now();
  if (state === "idle") void converse();
  else (state === "busy" ? turn : recording).abort();
}

/** @type {() => void} */
function release() {
  if (performance.now() - pressedAt > TAP_MS) recording.abort();
}

/** @type {(event: KeyboardEvent) => boolean} */
function isTalkKey(event) {
  return event.code === "Space" && event.target !== aloud;
}

talk.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  talk.setPointerCapture(event.pointerId);
  press();
});
talk.addEventListener("lostpointercapture", release);
// Enter and screen readers click with no pointer.
talk.addEventListener("click", (event) => event.detail === 0 && press());
addEventListener("keydown", (event) => {
  if (event.key === "Escape") turn.abort();
  if (!isTalkKey(event)) return;
  event.preventDefault();
  if (!event.repeat) press();
});
addEventListener("keyup", (event) => {
  if (!isTalkKey(event)) return;
  event.preventDefault();
  release();
});
beIdle();
