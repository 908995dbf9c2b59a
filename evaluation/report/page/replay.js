"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const [play, speed, dayList, goTo, slider, clock] = ["play", "speed", "day", "go", "time", "clock"].map(
  (id) => document.getElementById(id),
);
const sides = [...document.querySelectorAll(".side")].slice(0, data.shown.length);
const floors = data.labels.length;
const hasBanks = data.banks.length > 1;
const hasPanels = data.has_panel.includes(true);
const HEIGHT = Math.min(760, Math.max(260, 22 * floors));
const TOP = hasBanks ? 38 : 22;
const BOTTOM = 22;
const SHARPNESS = 2;
const FONT = "12px system-ui, sans-serif";
const LONG_WAIT_S = 60;
const LEAVES_WITHIN_S = 3; // of its doors having closed, a car already shows its direction
const BUTTON_WIDTH = 30;
const ARROWS = ["▲", "▼"];
const KEY_STEPS_S = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1, PageUp: 60, PageDown: -60 };

// What happens at a time.

// The index of the last of these sorted times that is not later, or -1.
function lastBefore(times_s, time_s) {
  let [low, high] = [0, times_s.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times_s[middle] <= time_s) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

function share(time_s, from_s, to_s) {
  return time_s >= to_s ? 1 : Math.max(0, (time_s - from_s) / (to_s - from_s));
}

function carAt({ floor, legs, doors_s }, time_s) {
  const leg = lastBefore(legs.depart_s, time_s);
  const way = (index) => Math.sign(legs.destination[index] - legs.origin[index]);
  const opening = lastBefore(doors_s[0], time_s);
  const [opened_s, open_s, closing_s, closed_s] = doors_s.map((times_s) => times_s[opening]);
  const open = opening < 0 ? 0 : share(time_s, opened_s, open_s) - share(time_s, closing_s, closed_s);
  const [from, to] = leg < 0 ? [floor, floor] : [legs.origin[leg], legs.destination[leg]];
  const done = leg < 0 ? 1 : share(time_s, legs.depart_s[leg], legs.arrive_s[leg]);
  const eased = done * done * (3 - 2 * done);
  const level_m = data.levels_m[from] + eased * (data.levels_m[to] - data.levels_m[from]);
  const ready_s = Math.max(time_s, closed_s ?? 0);
  const leavesSoon = legs.depart_s[leg + 1] - ready_s < LEAVES_WITHIN_S;
  const direction = done < 1 ? way(leg) : leavesSoon ? way(leg + 1) : 0;
  return { level_m, floor: to, isMoving: done < 1, direction, open };
}

// Riders queue for their car or, at buttons, for their direction. Each deck has its load.
function census({ riders, cars }, time_s) {
  const loads = cars.map(({ decks }) => Array(decks).fill(0));
  const halls = new Map();
  const waits_s = [];
  const byKind = data.kinds.map(() => 0); // of those who wait
  let gaveUp = 0;
  for (let i = 0; riders.arrival_s[i] <= time_s; i++) {
    const wait_s = Math.min(time_s, riders.pickup_s[i]) - riders.arrival_s[i];
    if (riders.arrival_s[i] >= day().start_s) waits_s.push(wait_s);
    if (time_s < riders.board_s[i]) {
      byKind[riders.kind[i]] += 1;
      const floor = riders.origin[i];
      const queue = data.has_panel[floor] ? riders.car[i] : Number(riders.destination[i] < floor);
      const hall = halls.get(queue * floors + floor) ?? { queue, floor, count: 0, wait_s };
      hall.count += 1;
      hall.isBulky ||= data.kinds[riders.kind[i]].places > 1;
      halls.set(queue * floors + floor, hall);
    } else if (time_s < riders.exit_s[i]) {
      loads[riders.car[i]][riders.deck[i]] += 1;
    } else if (riders.outcome[i] === data.outcomes.GAVE_UP && riders.arrival_s[i] >= day().start_s) {
      gaveUp += 1;
    }
  }
  return { loads, halls: [...halls.values()], waits_s, byKind, gaveUp };
}

function kindsInWords(byKind) {
  const parts = data.kinds.map(({ name }, kind) => `${name} ${byKind[kind]}`);
  return parts.length > 1 ? ` (${parts.join(", ")})` : "";
}

function lossesInWords(gaveUp, time_s) {
  const walkers = data.walkers_s.filter((at_s) => day().start_s <= at_s && at_s <= time_s).length;
  return (gaveUp ? `, ${gaveUp} gave up` : "") + (walkers ? `, ${walkers} took the stairs` : "");
}

function inWords(car, index, loads) {
  const going = { 1: ", going up", 0: "", "-1": ", going down" }[car.direction];
  const place = `${car.isMoving ? "to" : "at"} floor ${data.labels[car.floor]}`;
  return `Car ${index + 1} ${place}${going}, doors ${car.open > 0 ? "open" : "closed"}, ${loads.join(" and ")} aboard.`;
}

// Drawing.

function y(level_m) {
  return HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * level_m) / data.levels_m[floors - 1];
}

function fitted(pen, text, width) {
  const letters = [...text].slice(0, 60);
  let shown = letters.join("");
  while (letters.length > 1 && pen.measureText(shown).width > width) {
    letters.pop();
    shown = `${letters.join("")}…`;
  }
  return shown;
}

function drawFloors(pen, left, width) {
  let labelled = Infinity;
  pen.textAlign = "right";
  data.levels_m.forEach((level_m, floor) => {
    pen.fillStyle = "#ececec";
    pen.fillRect(left, y(level_m), width - left, 1);
    if (labelled - y(level_m) < 13) return;
    labelled = y(level_m);
    pen.fillStyle = "#555";
    pen.fillText(fitted(pen, data.labels[floor], left - 6), left - 6, labelled);
  });
}

function drawShafts(pen, x, lane) {
  pen.textAlign = "left";
  for (const [name, cars, served] of data.banks) {
    const [top, bottom] = [served.at(-1), served[0]].map((floor) => y(data.levels_m[floor]));
    pen.fillStyle = "#ccc";
    for (const car of cars) pen.fillRect(x(car), top, 1, bottom - top);
    pen.fillStyle = "#222";
    if (hasBanks) pen.fillText(fitted(pen, name, lane * cars.length), x(cars[0]) - 0.3 * lane, 8);
  }
}

function drawCar(pen, car, loads, middle, width, colour) {
  const storey_m = loads.length > 1 ? data.levels_m[car.floor + 1] - data.levels_m[car.floor] : 0;
  const apart = Math.max(12, y(0) - y(storey_m));
  const height = loads.length > 1 ? Math.min(18, apart - 1) : 18;
  const levels = loads.map((_, deck) => y(car.level_m) - deck * apart);
  pen.fillStyle = colour;
  if (car.direction) {
    const level = car.direction > 0 ? levels.at(-1) - 15 : levels[0] + 15;
    pen.fillText(ARROWS[Number(car.direction < 0)], middle, level, width);
  }
  loads.forEach((load, deck) => drawDeck(pen, car, load, middle, levels[deck], width, height, colour));
}

function drawDeck(pen, car, load, middle, level, width, height, colour) {
  const gap = (width - 2) * car.open;
  pen.fillStyle = colour;
  pen.fillRect(middle - width / 2, level - height / 2, width, height);
  pen.fillStyle = "white";
  pen.fillRect(middle - gap / 2, level - height / 2 + 1, gap, height - 2);
  if (car.open > 0) {
    Object.assign(pen, { fillStyle: "#222", strokeStyle: "white", lineWidth: 2 });
    pen.strokeText(load, middle, level + 1, width);
  }
  pen.fillText(load, middle, level + 1, width);
}

// Returns how many are lit.
function drawButtons(pen, presses, time_s, buttonX) {
  const lit = presses.filter(([lit_s, out_s]) => lit_s <= time_s && time_s < out_s);
  const arrow = (floor, place) =>
    data.has_panel[floor] || pen.fillText(ARROWS[place], buttonX(place), y(data.levels_m[floor]));
  pen.fillStyle = "#ddd";
  for (let floor = 1; floor < floors; floor++) {
    arrow(floor - 1, 0);
    arrow(floor, 1);
  }
  pen.fillStyle = "#ff8c00";
  for (const [, , floor, direction] of lit) arrow(floor, Number(direction < 0));
  return lit.length;
}

function drawSide(side, time_s) {
  const controller = data.controllers[side.querySelector("select").selectedIndex];
  const { loads, halls, waits_s, byKind, gaveUp } = census(controller, time_s);
  const { presses } = controller;
  const canvas = side.querySelector("canvas");
  const width = side.clientWidth;
  Object.assign(canvas, { width: SHARPNESS * width, height: SHARPNESS * HEIGHT }); // which clears it
  const pen = canvas.getContext("2d");
  pen.scale(SHARPNESS, SHARPNESS);
  Object.assign(pen, { font: FONT, textBaseline: "middle" });
  const widest = Math.max(...data.labels.map((label) => pen.measureText(label).width));
  const left = 8 + Math.min(widest, width / 6);
  const buttonX = (place) => width - (2 - place) * BUTTON_WIDTH;
  const lane = ((presses ? buttonX(0) : width) - left) / loads.length;
  const carWidth = Math.min(30, (hasPanels ? 0.58 : 0.85) * lane);
  const x = (car) => left + (car + (hasPanels ? 0.32 : 0.5)) * lane;
  const cars = controller.cars.map((car) => carAt(car, time_s));

  drawFloors(pen, left, width);
  drawShafts(pen, x, lane);
  pen.textAlign = "center";
  cars.forEach((car, i) => drawCar(pen, car, loads[i], x(i), carWidth, controller.colour));
  pen.textAlign = "left";
  const lit = presses ? `, ${drawButtons(pen, presses, time_s, buttonX)} lit` : "";
  for (const { queue, floor, count, wait_s, isBulky } of halls) {
    pen.fillStyle = wait_s > LONG_WAIT_S ? "#d00" : "#222";
    const level = y(data.levels_m[floor]);
    const text = isBulky ? `${count}■` : count;
    if (!data.has_panel[floor]) pen.fillText(text, buttonX(queue) + 13, level, BUTTON_WIDTH - 14);
    else pen.fillText(text, x(queue) + carWidth / 2 + 1, level, lane - carWidth - 1);
  }
  const waiting = halls.reduce((sum, hall) => sum + hall.count, 0);
  const mean_s = waits_s.reduce((sum, wait_s) => sum + wait_s, 0) / (waits_s.length || 1);
  side.querySelector("output").textContent =
    `${waiting} waiting${kindsInWords(byKind)}${lit}, mean wait so far ${mean_s.toFixed(1)} s` +
    lossesInWords(gaveUp, time_s);
  canvas.setAttribute("aria-label", cars.map((car, i) => inWords(car, i, loads[i])).join(" "));
}

// The controls.

function day() {
  return data.days[dayList.selectedIndex];
}

function timeOfDay(time_s) {
  const reading_s = day().since_midnight_s + data.clock_speed * (time_s - day().start_s);
  return new Date(1000 * reading_s).toISOString().slice(11, 19);
}

function draw() {
  const time_s = Number(slider.value);
  clock.textContent = `${data.names_days ? `${day().name} ` : ""}${timeOfDay(time_s)}`;
  slider.setAttribute("aria-valuetext", clock.textContent);
  if (document.activeElement !== goTo) goTo.value = timeOfDay(time_s);
  sides.forEach((side) => drawSide(side, time_s));
}

function seek(time_s) {
  Object.assign(slider, { min: day().start_s, max: day().end_s, value: time_s });
  draw();
}

let frameRequest = null;

function advanceFrom(last_ms) {
  frameRequest = requestAnimationFrame((now_ms) => {
    seek(Number(slider.value) + (Math.max(0, now_ms - last_ms) / 1000) * speed.value);
    if (Number(slider.value) >= day().end_s) pause();
    else advanceFrom(now_ms);
  });
}

function pause() {
  cancelAnimationFrame(frameRequest);
  frameRequest = null;
  play.textContent = "Play";
}

play.addEventListener("click", () => {
  if (frameRequest !== null) return pause();
  if (Number(slider.value) >= day().end_s) seek(day().start_s);
  play.textContent = "Pause";
  advanceFrom(performance.now());
});
slider.addEventListener("input", draw);
slider.addEventListener("keydown", (event) => {
  if (!(event.key in KEY_STEPS_S)) return;
  event.preventDefault();
  seek(Number(slider.value) + KEY_STEPS_S[event.key]);
});

// The same time of day is kept when another day is chosen.
function goToTypedTime() {
  if (Number.isNaN(goTo.valueAsNumber)) return;
  const later_s = Math.ceil(goTo.valueAsNumber - 1000 * day().since_midnight_s) / 1000;
  seek(day().start_s + later_s / data.clock_speed);
}

goTo.addEventListener("input", goToTypedTime);
goTo.addEventListener("blur", draw);
dayList.addEventListener("change", goToTypedTime);
window.addEventListener("resize", draw);

dayList.append(...data.days.map(({ name }) => new Option(name)));
dayList.selectedIndex = Math.max(0, data.days.findLastIndex(({ start_s }) => start_s <= data.first_s));
dayList.parentElement.hidden = data.days.length === 1;
document.querySelectorAll(".side").forEach((side) => sides.includes(side) || side.remove());
sides.forEach((side, index) => {
  const select = side.querySelector("select");
  select.append(...data.controllers.map(({ name }) => new Option(name)));
  select.selectedIndex = data.shown[index];
  select.addEventListener("change", draw);
});
seek(data.first_s);
