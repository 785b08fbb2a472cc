// A line is one column of the grid for one pair of slices. Cells outside the circle of the samples are not read.
// The rows that the slice keeps are stored as [pair, i / RUN, x, i % RUN], which transposes them.

FFT_KERNEL void transform(FFT_PARAMETERS, __global const cplx* restrict grid, __global cplx* restrict half_way, uint size) {
    FFT_BEGIN
    const uint column = line / PAIRS, pair = line % PAIRS, runs = (size + RUN - 1) / RUN;
    const float x = signed_index(column, FFT_LENGTH), radius = FFT_LENGTH / 2 + MARGIN;
    const uint reach = (uint)quick_sqrt((radius - x) * (radius + x));
    __global const cplx* from = grid + (ulong)column * FFT_LENGTH * PAIRS + pair * RUN;
    __global cplx* to = half_way + ((ulong)pair * runs * FFT_LENGTH + column) * RUN;
#define LOAD(y) \
    (y <= reach || y + reach >= FFT_LENGTH ? from[y / RUN * RUN * PAIRS + y % RUN] : make_cplx(0.0f, 0.0f))
#define STORE(y, value)                                          \
    const uint i = min(y + size / 2, y + size / 2 - FFT_LENGTH); \
    if (i < size) to[(ulong)(i / RUN) * (FFT_LENGTH * RUN) + i % RUN] = value
    FFT_RUN
}
