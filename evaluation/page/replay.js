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

function y(level_m) {
  return HEIGHT - MARGIN - ((HEIGHT - 2 * MARGIN) * level_m) / data.levels_m[floors - 1];
}

function position_m(path_m, time_s) {
  const frame = (time_s - data.start_s) / data.frame_s;
  const before = Math.min(Math.floor(frame), path_m.length - 2);
  return path_m[before] + (frame - before) * (path_m[before + 1] - path_m[before]);
}

function census({ riders, paths_m }, time_s) {
  const loads = paths_m.map(() => 0);
  const halls = new Map();
  const waits_s = [];
  riders.arrival_s.forEach((arrival_s, i) => {
    if (arrival_s > time_s) return;
    const wait_s = Math.min(time_s, riders.pickup_s[i]) - arrival_s;
    if (arrival_s >= data.start_s) waits_s.push(wait_s);
    if (time_s < riders.board_s[i]) {
      const [car, floor] = [riders.car[i], riders.origin[i]];
      const hall = halls.get(car * floors + floor) ?? { car, floor, count: 0, wait_s };
      hall.count += 1;
      halls.set(car * floors + floor, hall);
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

function drawSide(side, time_s) {
  const controller = data.controllers[side.querySelector("select").selectedIndex];
  const { loads, halls, waits_s } = census(controller, time_s);
  const pen = side.querySelector("canvas").getContext("2d");
  const lane = (WIDTH - LEFT) / loads.length;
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
  for (const { car, floor, count, wait_s } of halls) {
    pen.fillStyle = wait_s > LONG_WAIT_S ? "#d00" : "#222";
    pen.fillText(count, x(car) + carWidth / 2 + 3, y(data.levels_m[floor]), lane - carWidth - 3);
  }
  const waiting = halls.reduce((sum, hall) => sum + hall.count, 0);
  const mean_s = waits_s.reduce((sum, wait_s) => sum + wait_s, 0) / (waits_s.length || 1);
  side.querySelector("output").textContent =
    `${waiting} waiting, mean wait so far ${mean_s.toFixed(1)} s`;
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
