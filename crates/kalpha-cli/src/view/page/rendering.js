// A rendering in 3D of the volume's binned copy, by rays that WebGL casts through it.

import { button, canvas, clamp, element, input, press } from "./dom.js";
import { showError } from "./error.js";
import { crosshairInSlice, levels, shownSubject } from "./slices.js";
import { listen, state } from "./state.js";

const VERTEX_SHADER = `#version 300 es
out vec2 onScreen;
void main() {
  onScreen = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4.0 - 1.0;
  gl_Position = vec4(onScreen, 0.0, 1.0);
}`;

// Places count from the volume's middle, in units of its diagonal, along x, y and z.
const FRAGMENT_SHADER = `#version 300 es
precision highp float;
uniform highp sampler3D volume;
uniform vec3 sides;
uniform vec2 field;
uniform vec2 turn;
uniform vec2 levels;
uniform float cut;
uniform bool isMaximum;
in vec2 onScreen;
out vec4 colour;

float greyAt(vec3 place) {
  return clamp((texture(volume, place / sides + 0.5).r - levels.x) / (levels.y - levels.x), 0.0, 1.0);
}

void main() {
  vec3 right = vec3(cos(turn.x), sin(turn.x), 0.0);
  vec3 ray = vec3(sin(turn.x) * cos(turn.y), -cos(turn.x) * cos(turn.y), sin(turn.y)) + 1e-6;
  vec3 up = cross(right, ray);
  vec3 start = onScreen.x * field.x * right + onScreen.y * field.y * up;
  vec3 one = (-0.5 * sides - start) / ray;
  vec3 other = (0.5 * sides - start) / ray;
  vec3 entries = min(one, other);
  vec3 exits = max(one, other);
  float near = max(max(max(entries.x, entries.y), entries.z), (cut - 0.5) * dot(abs(ray), sides));
  float far = min(min(exits.x, exits.y), exits.z);
  float voxel = sides.x / float(textureSize(volume, 0).x);

  float light = 0.0;
  float clearness = 1.0;
  for (float depth = near; depth < far && clearness > 0.02; depth += 0.7 * voxel) {
    vec3 place = start + depth * ray;
    float grey = greyAt(place);
    if (isMaximum) {
      light = max(light, grey);
    } else if (grey > 0.3) {
      vec2 step = vec2(voxel, 0.0);
      vec3 slope = vec3(greyAt(place + step.xyy), greyAt(place + step.yxy), greyAt(place + step.yyx))
                 - vec3(greyAt(place - step.xyy), greyAt(place - step.yxy), greyAt(place - step.yyx));
      float facing = abs(dot(normalize(slope + 1e-5), normalize(ray + 0.5 * right - 0.6 * up)));
      float shade = mix(grey, 0.15 + 0.85 * facing, smoothstep(0.05, 0.25, length(slope)));
      float opacity = 0.8 * smoothstep(0.3, 0.55, grey);
      light += clearness * opacity * shade;
      clearness *= 1.0 - opacity;
    }
  }
  colour = vec4(light * vec3(0.96, 0.97, 1.0), 1.0);
}`;

const target = canvas("rendering-canvas");
/** @type {{gl: WebGL2RenderingContext, program: WebGLProgram} | null} */
let graphics = null;
/** The copy that the texture holds, with the values of its least and its greatest byte. @type {{shape: number[], range: number[]} | null} */
let copy = null;
let copyKey = "";
/** The turn about the z axis, and the angle from which the volume is seen from above, in radians. */
let azimuth = 0.6;
let elevation = 0.45;
let zoom = 1;
let isMaximum = false;
let isDrawPending = false;

function startGraphics() {
  const gl = target.getContext("webgl2", { preserveDrawingBuffer: true, antialias: false });
  if (gl === null)
    throw new Error("this browser has no WebGL 2, which the rendering needs. The slices do without it");
  const program = gl.createProgram();
  for (const [kind, source] of /** @type {const} */ ([
    [gl.VERTEX_SHADER, VERTEX_SHADER],
    [gl.FRAGMENT_SHADER, FRAGMENT_SHADER],
  ])) {
    const shader = /** @type {WebGLShader} */ (gl.createShader(kind));
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS))
    throw new Error(`WebGL refuses the rendering: ${gl.getProgramInfoLog(program)}`);
  gl.useProgram(program);
  gl.bindTexture(gl.TEXTURE_3D, gl.createTexture());
  gl.texParameteri(gl.TEXTURE_3D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
  for (const axis of [gl.TEXTURE_WRAP_R, gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T])
    gl.texParameteri(gl.TEXTURE_3D, axis, gl.CLAMP_TO_EDGE);
  gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
  return { gl, program };
}

function drawNow() {
  isDrawPending = false;
  if (graphics === null || target.clientWidth === 0) return;
  const { gl, program } = graphics;
  target.width = target.clientWidth;
  target.height = target.clientHeight;
  if (copy === null) return gl.clear(gl.COLOR_BUFFER_BIT);
  const uniform = (/** @type {string} */ name) => gl.getUniformLocation(program, name);
  const diagonal = Math.hypot(...copy.shape);
  const reach = 0.38 / zoom / Math.min(target.width, target.height);
  const [low, high] = copy.range;
  gl.viewport(0, 0, target.width, target.height);
  gl.uniform3fv(
    uniform("sides"),
    copy.shape.toReversed().map((side) => side / diagonal),
  );
  gl.uniform2f(uniform("field"), reach * target.width, reach * target.height);
  gl.uniform2f(uniform("turn"), azimuth, elevation);
  gl.uniform2fv(
    uniform("levels"),
    [levels.black, levels.white].map((value) => (value - low) / (high - low || 1)),
  );
  gl.uniform1f(uniform("cut"), Number(input("cut").value));
  gl.uniform1i(uniform("isMaximum"), Number(isMaximum));
  gl.drawArrays(gl.TRIANGLES, 0, 3);
}

function draw() {
  if (!isDrawPending) requestAnimationFrame(drawNow);
  isDrawPending = true;
}

function turn(/** @type {number} */ sideways, /** @type {number} */ downwards) {
  azimuth += sideways;
  elevation = clamp(elevation + downwards, -Math.PI / 2, Math.PI / 2);
  draw();
}

function zoomBy(/** @type {number} */ factor) {
  zoom = clamp(zoom * factor, 0.5, 16);
  draw();
}

function chooseMode(/** @type {boolean} */ takesMaximum) {
  isMaximum = takesMaximum;
  press(button("mode-solid"), !isMaximum);
  press(button("mode-maximum"), isMaximum);
  draw();
}

/** @returns {Generator<import("./refresh.js").Look>} */
export function* wantedCopy() {
  const subject = shownSubject();
  const remark = subject === state.subject ? "" : ", pinned";
  draw();
  if (copyKey === JSON.stringify(subject) || state.isDragging) return;
  /** @type {import("./refresh.js").Look["take"]} */
  const take = ({ header, bytes }) => {
    const { gl } = (graphics ??= startGraphics());
    const [depth, height, width] = header.shape;
    gl.texImage3D(gl.TEXTURE_3D, 0, gl.R8, width, height, depth, 0, gl.RED, gl.UNSIGNED_BYTE, bytes);
    copy = header;
    copyKey = JSON.stringify(subject);
    element("rendering-note").textContent =
      `${width} x ${height} x ${depth} voxels${header.bin > 1 ? `, binned by ${header.bin}` : ""}${remark}`;
    draw();
  };
  yield { subject, target: { kind: "binned_volume", place: crosshairInSlice() }, take };
}

target.addEventListener("pointerdown", (event) => target.setPointerCapture(event.pointerId));
target.addEventListener("pointermove", (event) => {
  if (target.hasPointerCapture(event.pointerId)) turn(event.movementX / 150, event.movementY / 150);
});
target.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoomBy(2 ** (-clamp(event.deltaY, -100, 100) / 300));
});
target.addEventListener("keydown", ({ key }) => {
  turn({ ArrowLeft: -0.15, ArrowRight: 0.15 }[key] ?? 0, { ArrowUp: -0.15, ArrowDown: 0.15 }[key] ?? 0);
  zoomBy({ "+": 1.25, "=": 1.25, "-": 0.8, 0: 1 / zoom }[key] ?? 1);
});
target.addEventListener("levels", draw);
target.addEventListener("webglcontextlost", () =>
  showError("the browser has taken WebGL away from the rendering. Load the page again"),
);
input("cut").addEventListener("input", draw);
button("mode-solid").addEventListener("click", () => chooseMode(false));
button("mode-maximum").addEventListener("click", () => chooseMode(true));
new ResizeObserver(draw).observe(target);
listen("settings", () => (copyKey = ""));
listen("subject", () => {
  copy = null;
  copyKey = "";
  chooseMode(false);
});
