// An image of values, as the server has sent it.

/** About this many values stand for a whole picture in its histogram. */
const SAMPLES = 100_000;

export class Picture {
  /** @param {{header: any, bytes: Uint8Array}} reply */
  constructor({ header, bytes }) {
    /** @type {number} */
    this.rows = header.image.shape[0];
    /** @type {number} */
    this.columns = header.image.shape[1];
    /** The voxels or pixels along each side of one value. @type {number} */
    this.bin = header.image.bin;
    /** @type {import("./state.js").Layout | undefined} */
    this.layout = header.layout;
    /** @type {string[]} */
    this.warnings = header.warnings ?? [];
    this.values = new Float32Array(bytes.buffer, bytes.byteOffset, this.rows * this.columns);
  }

  /** The value at a place that counts in unbinned voxels. It is NaN outside the picture. */
  valueAt(/** @type {number} */ x, /** @type {number} */ y) {
    const column = Math.floor(x / this.bin);
    const row = Math.floor(y / this.bin);
    const isInside = column >= 0 && column < this.columns && row >= 0 && row < this.rows;
    return isInside ? this.values[row * this.columns + column] : NaN;
  }

  /** Some finite values from all over the picture, in rising order. */
  sample() {
    const step = Math.floor(this.values.length / SAMPLES) | 1;
    const taken = new Float32Array(Math.ceil(this.values.length / step)).map(
      (_, at) => this.values[at * step],
    );
    return taken.filter(Number.isFinite).toSorted();
  }

  /** The picture in greys, from the value `black` to the value `white`. */
  inGreys(/** @type {number} */ black, /** @type {number} */ white) {
    const image = new ImageData(this.columns, this.rows);
    const pixels = new Uint32Array(image.data.buffer);
    const scale = 255 / (white - black);
    for (let at = 0; at < pixels.length; at++) {
      const grey = Math.max(0, Math.min(255, (this.values[at] - black) * scale)) | 0;
      pixels[at] = 0xff000000 | (grey * 0x010101);
    }
    const drawn = new OffscreenCanvas(this.columns, this.rows);
    drawn.getContext("2d")?.putImageData(image, 0, 0);
    return drawn;
  }
}
