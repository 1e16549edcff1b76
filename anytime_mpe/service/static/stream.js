// A table that is followed as a stream: `{file, options, action, series, can_alarm, rows, at}`.

import { state, update } from "./store.js";

const PLAY_MS = 40;
const SECONDS_TO_PLAY = 20; // at most, however long the table is
export const USUAL_ALARM = "0.9";

let timer = null;

/** A network that is declared dynamic answers no single case. */
export const showsStream = () => Boolean(state.model?.dynamic || state.stream);

export function goToStep(at, isPlaying = false) {
  clearTimeout(timer);
  const { stream } = state;
  if (!stream) return;
  const last = stream.rows.length - 1;
  isPlaying &&= at < last;
  update({ stream: { ...stream, at: Math.max(0, Math.min(last, at)), isPlaying } });
  const stride = Math.ceil((stream.rows.length * PLAY_MS) / (1000 * SECONDS_TO_PLAY));
  const next = () => state.stream?.isPlaying && goToStep(at + stride, true);
  if (isPlaying) timer = setTimeout(next, PLAY_MS);
}

export function playOrPause() {
  const { at, rows, isPlaying } = state.stream;
  goToStep(at === rows.length - 1 ? 0 : at, !isPlaying);
}
