// Runs the simulator off the page's thread. Each message is a request, and gets one reply, in order.

import init, { Playground } from "../pkg/rollsim.js";

const playground = init().then(() => new Playground());

addEventListener("message", ({ data }: MessageEvent<string>) => {
  playground.then((it) => postMessage(it.answer(data))).catch(reportError);
});
