// The transpose of columns.cl. It fills the whole grid.

FFT_KERNEL void transform(FFT_PARAMETERS, __global cplx* restrict grid, __global const cplx* restrict half_way, uint size) {
    FFT_BEGIN
    const uint column = line / PAIRS, pair = line % PAIRS, runs = (size + RUN - 1) / RUN;
    __global cplx* to = grid + (ulong)column * FFT_LENGTH * PAIRS + pair * RUN;
    __global const cplx* from = half_way + ((ulong)pair * runs * FFT_LENGTH + column) * RUN;
#define KEPT(i) (i < size ? from[(ulong)(i / RUN) * (FFT_LENGTH * RUN) + i % RUN] : make_cplx(0.0f, 0.0f))
#define LOAD(y) KEPT(min(y + size / 2, y + size / 2 - FFT_LENGTH))
#define STORE(y, value) to[y / RUN * RUN * PAIRS + y % RUN] = value
    FFT_RUN
}
