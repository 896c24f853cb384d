// Connects the runtime, the training loop, the pad and the charts to the page's elements.
"use strict";

const PASSES = 50;
const element = id => document.getElementById(id);
const setText = (id, text) => { element(id).textContent = text; };

function showTraining({losses, accuracies, finished}, trainingCount) {
  const [epoch, loss] = losses.at(-1) ?? [0, null];
  const images = `${trainingCount.toLocaleString("en")} digits`;
  setText("status", finished ? `Finished ${EPOCHS} epochs. An epoch uses each of the ${images} once.`
                             : `Epoch ${Math.max(1, Math.ceil(epoch))} of ${EPOCHS}, on ${images}`);
  setText("loss", loss?.toFixed(3) ?? "");
  setText("accuracy", accuracies.length > 0 ? percent(accuracies.at(-1)[1], 1) : "");
  drawCurve(element("loss-chart"), losses, [0, 0.8, 1.6, 2.4], tick => tick.toFixed(1));
  drawCurve(element("accuracy-chart"), accuracies, [0, 0.5, 1], tick => percent(tick));
}

/** `result` is that of Runtime.runPasses(), or null if there is no image. */
function showPasses(result) {
  const {passes = [], prediction, confidence, entropy, mutualInformation} = result ?? {};
  const votes = passes.map(pass => pass.indexOf(Math.max(...pass)));
  const agreeing = votes.filter(vote => vote === prediction).length;
  setText("answer", prediction ?? "–");
  setText("confidence", result ? `Mean probability ${percent(confidence, 1)}` : "Draw something first");
  setText("entropy", entropy?.toFixed(2) ?? "–");
  setText("disagreement", mutualInformation?.toFixed(2) ?? "–");
  setText("agreement", result ? `${agreeing} of ${passes.length} choose ${prediction}.` : "");
  drawPasses(element("pass-chart"), passes, prediction);
  drawVotes(element("votes"), votes, prediction);
}

async function main() {
  const runtime = await Runtime.load(embeddedFile("runtime.wasm"));
  const trainingSet = await readDigits("train"), heldOut = await readDigits("test");
  for (const {image, label} of trainingSet) runtime.addTrainingImage(image, label);

  let training, seed = 0, nextExample = 0;
  let image = null;
  let changed = true;  // whether the next frame must draw everything again
  let frames = 0;

  const restart = () => {
    training = new Training(runtime, trainingSet.length, heldOut, seed++);
    changed = true;
  };
  const setImage = (pixels, caption) => {
    image = pixels;
    changed = true;
    drawImage(element("input"), pixels ?? []);
    setText("input-caption", `What the network sees: ${caption}.`);
    element("invitation").hidden = pad.strokes.length > 0;
  };
  const pad = new Pad(element("pad"), strokes =>
      setImage(toMnistImage(strokes), "your drawing, scaled and centred in 28×28 pixels"));
  const showExample = () => {
    const example = heldOut[nextExample++ % heldOut.length];
    pad.clear();
    setImage(example.image, `a held-out ${example.label}`);
  };

  // A frame trains only for a moment, so that the browser can handle input before the next.
  const frame = () => {
    const wasTraining = !training.finished;
    training.advance(25);
    // Drawing takes time from training, so progress is shown only in every fifth frame.
    if (wasTraining && (training.finished || ++frames % 5 === 0)) changed = true;
    if (changed) {
      showTraining(training, trainingSet.length);
      showPasses(image && runtime.runPasses(image, PASSES));
    }
    changed = false;
    requestAnimationFrame(frame);
  };

  element("retrain").onclick = restart;
  element("example").onclick = showExample;
  element("clear").onclick = () => {
    pad.clear();
    setImage(null, "nothing yet");
  };
  window.onresize = () => { changed = true; };
  for (const button of document.querySelectorAll("button")) button.disabled = false;
  setText("pass-count", PASSES);
  setText("held-out-count", heldOut.length.toLocaleString("en"));
  restart();
  showExample();
  frame();
}

function showFailure(reason) {
  setText("failure", `The page stopped: ${reason}. It needs a browser with WebAssembly SIMD.`);
  element("failure").hidden = false;
}

window.onerror = showFailure;
main().catch(showFailure);
