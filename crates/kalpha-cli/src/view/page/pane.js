// One picture that can be zoomed and panned, with a crosshair, a scale bar, and a line or a box on it.

import { clamp, cleared, colour, make } from "./dom.js";
import { lengthInWords } from "./profile.js";
import { setDragging } from "./state.js";

/**
 * @typedef {{x: number, y: number}} Point A voxel of the picture, counted from its top left.
 * @typedef {{kind: "profile" | "crop", from: Point, to: Point}} Stroke
 *
 * What a pane tells its owner, and asks of it.
 * @typedef {object} Owner
 * @property {import("./levels.js").Levels} levels
 * @property {() => "crosshair" | "profile" | "crop"} tool
 * @property {(point: Point) => void} moveCrosshair
 * @property {(slices: number) => void} step
 * @property {(point: Point) => void} point The pointer or the crosshair has come to this voxel.
 * @property {(stroke: Stroke | null, hasEnded: boolean) => void} stroke
 */

/** The most pixels of the screen that one voxel takes. */
const MOST_ZOOM = 96;
/** The crosshair leaves this many pixels free around its voxel. */
const CROSSHAIR_GAP = 12;
/** @type {Record<string, Point>} */
const ARROWS = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

export class Pane {
  /** @type {import("./picture.js").Picture | null} */
  picture = null;
  /** The width and the height of what the picture shows, in unbinned voxels. */
  size = { x: 1, y: 1 };
  /** The side of a voxel in metres, if it is known. @type {number | null} */
  voxelSize = null;
  /** What one step along the picture is called where its length is not known. */
  unit = "voxels";
  crosshair = { x: 0, y: 0 };
  hasCrosshair = true;
  /** @type {Stroke | null} */
  stroke = null;
  /** The pixels for each voxel, and the place in the middle of the pane. Null fits the picture. @type {{scale: number, middle: Point} | null} */
  #view = null;
  /** @type {{image: OffscreenCanvas, picture: unknown, black: number, white: number} | null} */
  #greys = null;
  /** @type {"tool" | "pan" | null} */
  #drag = null;
  /** Whether a stroke that the keyboard has started still follows the crosshair. */
  #isStrokeOpen = false;
  #isDrawPending = false;

  /**
   * @param {HTMLElement} parent
   * @param {string} name
   * @param {Owner} owner
   */
  constructor(parent, name, owner) {
    this.owner = owner;
    this.canvas = make("canvas", { tabIndex: 0, ariaLabel: name });
    this.caption = make("figcaption");
    this.figure = make("figure", { className: "pane" }, this.canvas, this.caption);
    parent.append(this.figure);
    new ResizeObserver(() => this.draw()).observe(this.figure);
    this.canvas.addEventListener("pointerdown", (event) => this.#startDrag(event));
    this.canvas.addEventListener("pointermove", (event) => this.#movePointer(event));
    this.canvas.addEventListener("lostpointercapture", () => this.#endDrag());
    this.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    this.canvas.addEventListener("wheel", (event) => this.#turnWheel(event), { passive: false });
    this.canvas.addEventListener("keydown", (event) => this.#takeKey(event));
  }

  /**
   * A picture of another size is fitted anew, unless it differs only a little.
   * @param {import("./picture.js").Picture | null} picture
   * @param {Point} size
   */
  show(picture, size) {
    const change = Math.max(Math.abs(size.x / this.size.x - 1), Math.abs(size.y / this.size.y - 1));
    if (picture === null || change > 0.1) this.#view = null;
    this.picture = picture;
    this.size = size;
    this.draw();
  }

  /** Dims the picture, after a moment, while it is not that of the present settings. */
  markOutdated(/** @type {boolean} */ isOutdated) {
    this.figure.classList.toggle("is-outdated", isOutdated);
  }

  #fittedScale() {
    return Math.min(this.canvas.clientWidth / this.size.x, this.canvas.clientHeight / this.size.y);
  }

  #currentView() {
    return this.#view ?? { scale: this.#fittedScale(), middle: { x: this.size.x / 2, y: this.size.y / 2 } };
  }

  #onScreen(/** @type {number} */ x, /** @type {number} */ y) {
    const { scale, middle } = this.#currentView();
    return {
      x: this.canvas.clientWidth / 2 + (x - middle.x) * scale,
      y: this.canvas.clientHeight / 2 + (y - middle.y) * scale,
    };
  }

  #placeUnder(/** @type {MouseEvent} */ event) {
    const corner = this.#onScreen(0, 0);
    const { scale } = this.#currentView();
    return { x: (event.offsetX - corner.x) / scale, y: (event.offsetY - corner.y) / scale };
  }

  #voxelNear(/** @type {Point} */ place) {
    return {
      x: clamp(Math.floor(place.x), 0, this.size.x - 1),
      y: clamp(Math.floor(place.y), 0, this.size.y - 1),
    };
  }

  /** Zooms by a `factor`, and leaves one `place` of the picture where it is. */
  #zoom(/** @type {number} */ factor, /** @type {Point} */ place) {
    const { scale, middle } = this.#currentView();
    const next = Math.min(scale * factor, Math.max(MOST_ZOOM, scale));
    const share = scale / next;
    const moved = { x: place.x + (middle.x - place.x) * share, y: place.y + (middle.y - place.y) * share };
    this.#view = next > this.#fittedScale() ? { scale: next, middle: moved } : null;
    this.draw();
  }

  #startDrag(/** @type {PointerEvent} */ event) {
    if (this.picture === null) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.#drag = event.button === 0 && !event.shiftKey ? "tool" : "pan";
    if (this.#drag === "pan") return;
    const kind = this.owner.tool();
    const voxel = this.#voxelNear(this.#placeUnder(event));
    this.#isStrokeOpen = false;
    if (kind === "crosshair") {
      setDragging(true);
      this.owner.moveCrosshair(voxel);
    } else {
      this.#setStroke({ kind, from: voxel, to: voxel }, false);
    }
  }

  #movePointer(/** @type {PointerEvent} */ event) {
    const voxel = this.#voxelNear(this.#placeUnder(event));
    if (this.#drag === "pan") {
      const { scale, middle } = this.#currentView();
      const x = clamp(middle.x - event.movementX / scale, 0, this.size.x);
      const y = clamp(middle.y - event.movementY / scale, 0, this.size.y);
      this.#view = { scale, middle: { x, y } };
      this.draw();
    } else if (this.#drag === "tool" && this.owner.tool() === "crosshair") {
      this.owner.moveCrosshair(voxel);
    } else if (this.#drag === "tool" && this.stroke !== null) {
      this.#setStroke({ ...this.stroke, to: voxel }, false);
    }
    this.owner.point(voxel);
  }

  #endDrag() {
    if (this.#drag === "tool" && this.owner.tool() !== "crosshair") this.#endStroke();
    this.#drag = null;
    setDragging(false);
  }

  #setStroke(/** @type {Stroke | null} */ stroke, /** @type {boolean} */ hasEnded) {
    this.stroke = stroke;
    this.owner.stroke(stroke, hasEnded);
    this.draw();
  }

  /** A stroke that has not left its first voxel was only a click, and is dropped. */
  #endStroke() {
    const { stroke } = this;
    this.#isStrokeOpen = false;
    this.#setStroke(
      stroke !== null && (stroke.from.x !== stroke.to.x || stroke.from.y !== stroke.to.y) ? stroke : null,
      true,
    );
  }

  #turnWheel(/** @type {WheelEvent} */ event) {
    event.preventDefault();
    // With Shift, most browsers report the wheel as sideways.
    if (event.shiftKey) this.owner.step(Math.sign(event.deltaY || event.deltaX));
    else this.#zoom(2 ** (-clamp(event.deltaY, -100, 100) / 300), this.#placeUnder(event));
  }

  #takeKey(/** @type {KeyboardEvent} */ event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const stride = event.shiftKey ? 10 : 1;
    const middleOfVoxel = { x: this.crosshair.x + 0.5, y: this.crosshair.y + 0.5 };
    const kind = this.owner.tool();
    if (event.key in ARROWS) {
      const { x, y } = ARROWS[event.key];
      this.#moveByKey(
        this.#voxelNear({ x: this.crosshair.x + stride * x, y: this.crosshair.y + stride * y }),
      );
    } else if (event.key === "PageUp" || event.key === "PageDown") {
      this.owner.step(event.key === "PageUp" ? -stride : stride);
    } else if (["+", "=", "-", "0"].includes(event.key)) {
      this.#zoom({ "-": 2 / 3, 0: 0 }[event.key] ?? 1.5, middleOfVoxel);
    } else if (event.key === "Enter" && this.#isStrokeOpen) {
      this.#endStroke();
    } else if (event.key === "Enter" && kind !== "crosshair") {
      this.#isStrokeOpen = true;
      this.#setStroke({ kind, from: this.crosshair, to: this.crosshair }, false);
    } else if (event.key === "Escape") {
      this.#isStrokeOpen = false;
      this.#setStroke(null, true);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** The view follows a crosshair that would leave it. */
  #moveByKey(/** @type {Point} */ voxel) {
    const { x, y } = this.#onScreen(voxel.x + 0.5, voxel.y + 0.5);
    const isOut = x < 0 || y < 0 || x > this.canvas.clientWidth || y > this.canvas.clientHeight;
    if (isOut && this.#view !== null) this.#view.middle = voxel;
    this.owner.moveCrosshair(voxel);
    this.owner.point(voxel);
    if (this.#isStrokeOpen && this.stroke !== null) this.#setStroke({ ...this.stroke, to: voxel }, false);
  }

  /** Draws the pane before the screen's next frame. */
  draw() {
    if (this.#isDrawPending) return;
    this.#isDrawPending = true;
    requestAnimationFrame(() => {
      this.#isDrawPending = false;
      const context = cleared(this.canvas);
      if (this.picture === null || this.canvas.clientWidth === 0) return;
      this.#drawPicture(context, this.picture);
      if (this.hasCrosshair) this.#drawCrosshair(context);
      if (this.stroke !== null) this.#drawStroke(context, this.stroke);
      this.#drawScaleBar(context);
    });
  }

  #drawPicture(
    /** @type {CanvasRenderingContext2D} */ context,
    /** @type {import("./picture.js").Picture} */ picture,
  ) {
    const { black, white } = this.owner.levels;
    if (this.#greys?.picture !== picture || this.#greys.black !== black || this.#greys.white !== white) {
      this.#greys = { image: picture.inGreys(black, white), picture, black, white };
    }
    const pixelsInValue = this.#currentView().scale * picture.bin;
    const corner = this.#onScreen(0, 0);
    // Enlarged voxels are squares, so that nothing is shown which the volume does not have.
    context.imageSmoothingEnabled = pixelsInValue * devicePixelRatio < 2;
    context.imageSmoothingQuality = "high";
    context.drawImage(
      this.#greys.image,
      corner.x,
      corner.y,
      picture.columns * pixelsInValue,
      picture.rows * pixelsInValue,
    );
  }

  #drawCrosshair(/** @type {CanvasRenderingContext2D} */ context) {
    const { x, y } = this.#onScreen(this.crosshair.x + 0.5, this.crosshair.y + 0.5);
    const gap = Math.max(CROSSHAIR_GAP, this.#currentView().scale / 2);
    const first = this.#onScreen(0, 0);
    const last = this.#onScreen(this.size.x, this.size.y);
    context.fillStyle = `${colour("accent")}66`;
    context.fillRect(first.x, y - 0.5, Math.max(0, x - gap - first.x), 1);
    context.fillRect(x + gap, y - 0.5, Math.max(0, last.x - x - gap), 1);
    context.fillRect(x - 0.5, first.y, 1, Math.max(0, y - gap - first.y));
    context.fillRect(x - 0.5, y + gap, 1, Math.max(0, last.y - y - gap));
  }

  #drawStroke(/** @type {CanvasRenderingContext2D} */ context, /** @type {Stroke} */ { kind, from, to }) {
    context.strokeStyle = colour("warning");
    context.lineWidth = 1.5;
    context.beginPath();
    if (kind === "crop") {
      const first = this.#onScreen(Math.min(from.x, to.x), Math.min(from.y, to.y));
      const last = this.#onScreen(Math.max(from.x, to.x) + 1, Math.max(from.y, to.y) + 1);
      context.rect(first.x, first.y, last.x - first.x, last.y - first.y);
    } else {
      for (const end of [from, to]) {
        const { x, y } = this.#onScreen(end.x + 0.5, end.y + 0.5);
        context.lineTo(x, y);
      }
    }
    context.stroke();
  }

  /** The bar is 1, 2 or 5 times a power of ten long, and takes at most a fifth of the pane's width. */
  #drawScaleBar(/** @type {CanvasRenderingContext2D} */ context) {
    const pixelsInUnit = this.#currentView().scale / (this.voxelSize ?? 1);
    const longest = Math.max(this.canvas.clientWidth / 5 / pixelsInUnit, this.voxelSize === null ? 1 : 0);
    const power = 10 ** Math.floor(Math.log10(longest));
    const length = power * ([5, 2].find((digit) => digit * power <= longest) ?? 1);
    const label = this.voxelSize === null ? `${length} ${this.unit}` : lengthInWords(length);
    const bottom = this.canvas.clientHeight - 10;
    context.fillStyle = "#000a";
    context.fillRect(
      7,
      bottom - 20,
      Math.max(length * pixelsInUnit, context.measureText(label).width) + 10,
      26,
    );
    context.fillStyle = colour("ink");
    context.fillRect(12, bottom, length * pixelsInUnit, 2);
    context.fillText(label, 12, bottom - 6);
    this.canvas.dataset.scaleBar = label;
  }
}
