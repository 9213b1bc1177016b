// One reading after another. An answer shows as chosen only once the server has it on its disk.

import { element, quit } from "./viewer/page.js";
import { request, servedSource } from "./viewer/sources.js";
import { Viewer } from "./viewer/viewer.js";

const DESIGNS = {
  scores: { options: ["1", "2", "3", "4", "5"], ends: ["Not at all confident", "Fully confident"] },
  choice: { options: ["Image 1", "Image 2"], ends: [] },
};
const MEMORY = `${location.pathname}reader`;
const viewer = new Viewer(element("viewer"), { ownsPage: true, sideBySide: true });
let reader = null; // as the server last described them
let place = 0;
let question = 0; // the one that the number keys answer
let turn = Promise.resolve();

const openQuestion = (answers) => reader.questions.findIndex((_, number) => answers[number] === null);
const firstOpenReading = () => reader.answers.findIndex((answers) => openQuestion(answers) >= 0);
const showError = (text) => Object.assign(element("error"), { textContent: text, hidden: !text });

// Actions wait for each other, so that a fast typist's Enter never overtakes an answer.
function inTurn(action) {
  turn = turn.then(action).catch((error) => showError(error.message)).then(show);
}

async function signIn(name, wanted = null) {
  reader = await (await request("api/reader", name)).json();
  addQuestions();
  const start = firstOpenReading();
  await goTo(wanted ?? (start < 0 ? reader.answers.length - 1 : start));
}

async function goTo(wanted) {
  const address = `api/readings/${reader.key}/${wanted}`;
  const scene = await (await request(address)).json();
  place = wanted;
  question = Math.max(openQuestion(reader.answers[place]), 0);
  element("comment").value = reader.answers[place].comment ?? "";
  sessionStorage.setItem(MEMORY, JSON.stringify([reader.name, place]));
  showError("");
  show();
  viewer.open(scene, servedSource(address), address);
  viewer.canvas.focus({ preventScroll: true });
}

async function save(field, value) {
  const given = { name: reader.name, reading: place, field, value, before: reader.answers[place][field] };
  const response = await request("api/answer", given).catch((error) => {
    throw new Error(`Not saved. ${error.message}`);
  });
  reader = await response.json();
  if (!reader.accepted) throw new Error("Not saved: another tab had answered this. Answer again to replace that.");
  showError("");
}

async function saveComment() {
  const { value } = element("comment");
  if (reader && value !== (reader.answers[place].comment ?? "")) await save("comment", value);
}

async function answer(number, value) {
  if (!viewer.shown?.images) throw new Error("Wait for the image before you answer.");
  await save(number, value);
  question = Math.min(number + 1, reader.questions.length - 1);
}

async function step(by) {
  await saveComment();
  const isBlocked = by > 0 && openQuestion(reader.answers[place]) >= 0;
  if (!isBlocked && reader.answers[place + by]) await goTo(place + by);
}

function addQuestions() {
  const { options, ends } = DESIGNS[reader.design];
  const made = (tag, properties, ...children) => {
    const part = Object.assign(document.createElement(tag), properties);
    part.append(...children);
    return part;
  };
  const blocks = reader.questions.map((text, number) => {
    const choose = (option) => () => inTurn(() => answer(number, option + 1));
    const buttons = options.map((label, option) => made("button", { onclick: choose(option) }, label));
    const scale = made("div", { className: "group wide", role: "group", ariaLabel: text }, ...buttons);
    const hints = made("div", { className: "ends" }, ...ends.map((end) => made("span", {}, end)));
    return made("div", { className: "question" }, made("p", {}, text), scale, hints);
  });
  element("questions").replaceChildren(...blocks);
  viewer.keys = { enter: () => inTurn(() => step(1)), backspace: () => inTurn(() => step(-1)) };
  viewer.keys.q = () => inTurn(() => (question = (question + 1) % reader.questions.length));
  for (const option of options.keys()) {
    viewer.keys[option + 1] = ({ repeat }) => repeat || inTurn(() => answer(question, option + 1));
  }
  element("comment").maxLength = reader.max_comment;
  element("help").textContent =
    `Keys 1 to ${options.length} answer the framed question, and Q moves the frame. Enter goes on, and Backspace goes back. ` +
    "The wheel or ↑ ↓ changes the slice, and the right button drags the window.";
}

function show() {
  element("welcome").hidden = reader !== null;
  for (const part of document.querySelectorAll("main, aside, #leave")) part.hidden = reader === null;
  element("reader").textContent = reader?.name ?? "";
  if (!reader) return element("name").focus();
  const [total, answers] = [reader.answers.length, reader.answers[place]];
  const done = reader.answers.filter((each) => openQuestion(each) < 0).length;
  element("place").textContent = `Reading ${place + 1} of ${total}`;
  Object.assign(element("progress"), { max: total, value: done });
  element("status").textContent =
    done === total ? "All readings are done and saved. Thank you." : `${done} of ${total} are done and saved under this name.`;
  for (const [number, block] of [...element("questions").children].entries()) {
    block.classList.toggle("current", number === question);
    for (const [option, button] of block.querySelectorAll("button").entries()) {
      button.ariaPressed = String(answers[number] === option + 1);
    }
  }
  element("back").disabled = place === 0;
  element("next").disabled = place === total - 1 || openQuestion(answers) >= 0;
  element("resume").hidden = [-1, place, place + 1].includes(firstOpenReading());
}

element("welcome").onsubmit = (event) => {
  event.preventDefault();
  inTurn(() => signIn(element("name").value));
};
element("comment").onchange = () => inTurn(saveComment);
element("next").onclick = () => inTurn(() => step(1));
element("back").onclick = () => inTurn(() => step(-1));
element("resume").onclick = () => inTurn(() => saveComment().then(() => goTo(firstOpenReading())));
element("quit").onclick = () => inTurn(() => saveComment().finally(() => quit(viewer)));
element("leave").onclick = () =>
  inTurn(async () => {
    await saveComment();
    sessionStorage.removeItem(MEMORY);
    [reader, element("name").value] = [null, ""];
    viewer.close();
  });
onbeforeunload = (event) => {
  if (reader && element("comment").value !== (reader.answers[place].comment ?? "")) event.preventDefault();
};

const remembered = JSON.parse(sessionStorage.getItem(MEMORY));
inTurn(() => remembered && signIn(...remembered));
