// A line is one view of one pair of slices.
// Spectra are stored as [view, k / RUN, pair, k % RUN], so that the pairs are close together
// and a line still writes whole memory sectors. So are rows for the matrix units. Other rows are stored as
// [view, pair / 2, column, pair % 2], and cells as [view, column, pair].

INLINE cplx padded(__global const float* restrict row, __global const float* restrict weights, uint columns, uint rows, uint edge, uint i) {
    cplx value = make_cplx(0.0f, 0.0f);
    const uint column = i < columns ? i : i < (FFT_LENGTH + columns) / 2 ? columns - 1 : 0;
    if (rows > 0 && (edge || i < columns)) value.x = row[column];
    if (rows > 1 && (edge || i < columns)) value.y = row[columns + column];
    return WEIGHTED ? value * weights[column] : value;
}

FFT_KERNEL void transform(FFT_PARAMETERS, __global const float* restrict projections, __global cplx* restrict output,
                          __global const cplx* restrict response, __global const View* restrict views,
                          uint height, uint columns, uint first_row, uint end_row, uint edge,
                          __global const float* restrict ray_weights, uint first_view, uint stride) {
    FFT_BEGIN
    const View view = views[line / PAIRS];
    const uint pair = line % PAIRS, row = view.source % stride == first_view ? min(first_row + 2 * pair, end_row) : end_row;
    __global const float* from = projections + ((ulong)view.source * height + row) * columns;
    __global cplx* to = output + (ulong)(line / PAIRS) * FFT_LENGTH * PAIRS;
#define LOAD(i) padded(from, ray_weights + (ulong)view.number * columns, columns, end_row - row, edge, i)
#define BETWEEN(i, value) times(value, response[i] * view.weight)
#if SPECTRA
#define STORE(i, value) \
    to[(i / RUN * PAIRS + pair) * RUN + i % RUN] = shifted(BETWEEN(i, value), view, i)
#elif RUNS
#define STORE(i, value) to[(i / RUN * PAIRS + pair) * RUN + i % RUN] = value
#elif CELLS
#define STORE(i, value) to[i * PAIRS + pair] = value
#else
#define STORE(i, value) to[(pair / 2 * FFT_LENGTH + i) * 2 + pair % 2] = value
#endif
    FFT_RUN
}
