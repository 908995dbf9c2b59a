"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const [play, speed, slider, clock] = ["play", "speed", "time", "clock"].map((id) =>
  document.getElementById(id),
);
const sides = [...document.querySelectorAll(".side")];
const floors = data.labels.length;
const WIDTH = 460;
const HEIGHT = Math.min(680, Math.max(260, 22 * floors));
const LEFT = 36;
const MARGIN = 14;
const SHARPNESS = 2;
const LONG_WAIT_S = 60;
const BUTTON_WIDTH = 34;
const ARROWS = ["▲", "▼"];

function y(level_m) {
  return HEIGHT - MARGIN - ((HEIGHT - 2 * MARGIN) * level_m) / data.levels_m[floors - 1];
}

function position_m(path_m, time_s) {
  const frame = (time_s - data.start_s) / data.frame_s;
  const before = Math.min(Math.floor(frame), path_m.length - 2);
  return path_m[before] + (frame - before) * (path_m[before + 1] - path_m[before]);
}

// Riders queue for their car or, under buttons, for their direction.
function census({ riders, paths_m, presses }, time_s) {
  const loads = paths_m.map(() => 0);
  const halls = new Map();
  const waits_s = [];
  riders.arrival_s.forEach((arrival_s, i) => {
    if (arrival_s > time_s) return;
    const wait_s = Math.min(time_s, riders.pickup_s[i]) - arrival_s;
    if (arrival_s >= data.start_s) waits_s.push(wait_s);
    if (time_s < riders.board_s[i]) {
      const floor = riders.origin[i];
      const queue = presses ? Number(riders.destination[i] < floor) : riders.car[i];
      const hall = halls.get(queue * floors + floor) ?? { queue, floor, count: 0, wait_s };
      hall.count += 1;
      halls.set(queue * floors + floor, hall);
    } else if (time_s < riders.exit_s[i]) {
      loads[riders.car[i]] += 1;
    }
  });
  return { loads, halls: [...halls.values()], waits_s };
}

function drawFloors(pen) {
  const every = Math.ceil((14 * floors) / HEIGHT);
  pen.textAlign = "right";
  data.levels_m.forEach((level_m, floor) => {
    pen.fillStyle = "#e8e8e8";
    pen.fillRect(LEFT, y(level_m), WIDTH - LEFT, 1);
    pen.fillStyle = "#555";
    if (floor % every === 0) pen.fillText(data.labels[floor], LEFT - 6, y(level_m), LEFT - 6);
  });
}

function buttonX(place) {
  return WIDTH - (2 - place) * BUTTON_WIDTH;
}

// Returns how many are lit.
function drawButtons(pen, presses, time_s) {
  const lit = presses.filter(([lit_s, out_s]) => lit_s <= time_s && time_s < out_s);
  const arrow = (floor, place) =>
    pen.fillText(ARROWS[place], buttonX(place), y(data.levels_m[floor]));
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
  const { loads, halls, waits_s } = census(controller, time_s);
  const pen = side.querySelector("canvas").getContext("2d");
  const { presses } = controller;
  const lane = ((presses ? buttonX(0) : WIDTH) - LEFT) / loads.length;
  const carWidth = Math.min(30, 0.55 * lane);
  const x = (car) => LEFT + (car + 0.35) * lane;
  pen.setTransform(SHARPNESS, 0, 0, SHARPNESS, 0, 0);
  pen.clearRect(0, 0, WIDTH, HEIGHT);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  drawFloors(pen);
  pen.textAlign = "center";
  loads.forEach((load, car) => {
    const middle = y(position_m(controller.paths_m[car], time_s));
    pen.fillStyle = "#ccc";
    pen.fillRect(x(car), MARGIN, 1, HEIGHT - 2 * MARGIN);
    pen.fillStyle = controller.colour;
    pen.fillRect(x(car) - carWidth / 2, middle - 9, carWidth, 18);
    pen.fillStyle = "white";
    pen.fillText(load, x(car), middle + 1, carWidth);
  });
  pen.textAlign = "left";
  const lit = presses ? `, ${drawButtons(pen, presses, time_s)} lit` : "";
  for (const { queue, floor, count, wait_s } of halls) {
    pen.fillStyle = wait_s > LONG_WAIT_S ? "#d00" : "#222";
    const level = y(data.levels_m[floor]);
    if (presses) pen.fillText(count, buttonX(queue) + 13, level, BUTTON_WIDTH - 14);
    else pen.fillText(count, x(queue) + carWidth / 2 + 3, level, lane - carWidth - 3);
  }
  const waiting = halls.reduce((sum, hall) => sum + hall.count, 0);
  const mean_s = waits_s.reduce((sum, wait_s) => sum + wait_s, 0) / (waits_s.length || 1);
  side.querySelector("output").textContent =
    `${waiting} waiting${lit}, mean wait so far ${mean_s.toFixed(1)} s`;
}

function draw() {
  const time_s = Number(slider.value);
  const seconds = String(Math.floor(time_s % 60)).padStart(2, "0");
  clock.textContent = `${Math.floor(time_s / 60)} min ${seconds} s`;
  sides.forEach((side) => drawSide(side, time_s));
}

let frameRequest = null;

function advanceFrom(last_ms) {
  frameRequest = requestAnimationFrame((now_ms) => {
    slider.value = Number(slider.value) + (Math.max(0, now_ms - last_ms) / 1000) * speed.value;
    draw();
    if (Number(slider.value) >= data.end_s) pause();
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
  if (Number(slider.value) >= data.end_s) slider.value = data.start_s;
  play.textContent = "Pause";
  advanceFrom(performance.now());
});
slider.addEventListener("input", draw);
Object.assign(slider, { min: data.start_s, max: data.end_s, value: data.start_s });
sides.forEach((side, index) => {
  const select = side.querySelector("select");
  select.append(...data.controllers.map(({ name }) => new Option(name)));
  select.selectedIndex = data.shown[index];
  select.addEventListener("change", draw);
  Object.assign(side.querySelector("canvas"), {
    width: SHARPNESS * WIDTH,
    height: SHARPNESS * HEIGHT,
  });
});
draw();
