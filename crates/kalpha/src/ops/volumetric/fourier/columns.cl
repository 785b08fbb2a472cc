// A line is two neighbouring columns of one window, as its real and imaginary part. It starts at the window's origin, and wraps.
// Only the frequencies of the planes that are wanted are stored, with their negatives, as [window, frequency, pair of columns].

INLINE cplx two_pixels(__global const float* restrict frame, uint column, uint columns, uint row, uint rows) {
    cplx value = make_cplx(0.0f, 0.0f);
    if (row < rows && column < columns) value.x = frame[(ulong)row * columns + column];
    if (row < rows && column + 1 < columns) value.y = frame[(ulong)row * columns + (column + 1)];
    return value;
}

FFT_KERNEL void transform(FFT_PARAMETERS, __global const float* restrict band, __global cplx* restrict half_way,
                          __global const Window* restrict windows, uint first_window, int first_column, int top_row, int bottom_row,
                          uint frame_rows, uint columns, uint first_row, uint rows, uint first_plane, uint planes) {
    FFT_BEGIN
    const uint pairs = WINDOW_COLUMNS / 2, pair = line % pairs;
    const Window window = windows[first_window + line / pairs];
    const uint column = window.column + signed_index(2 * pair, WINDOW_COLUMNS) - first_column;
    __global const float* frame = band + (ulong)window.view * frame_rows * columns;
    __global cplx* to = half_way + (ulong)(line / pairs) * (FFT_LENGTH * pairs) + pair;
#define LOAD(i) two_pixels(frame, column, columns, clamp(window.row + signed_index(i, FFT_LENGTH), top_row, bottom_row) - first_row, rows)
#define STORE(i, value) if (min(i, FFT_LENGTH - i) - first_plane < planes) to[i * pairs] = value
    FFT_RUN
}
