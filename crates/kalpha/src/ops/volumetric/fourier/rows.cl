// A line is one plane of one window. Spectra are stored as [plane, view, k / RUN, tile, k % RUN].

// Parts the transforms of two columns that were transformed as one, by their values at a frequency and at its negative.
INLINE cplx parted(cplx own, cplx negative, uint column) {
    return 0.5f * (column % 2 ? over_i(own - conjugate(negative)) : own + conjugate(negative));
}

INLINE cplx turned(cplx value, float angle) {
    return times(value, make_cplx(quick_cos(angle), quick_sin(angle)));
}

FFT_KERNEL void transform(FFT_PARAMETERS, __global const cplx* restrict half_way, __global cplx* restrict spectra,
                          __global const Window* restrict windows, __global const float* restrict response,
                          uint first_view, uint views, uint first_plane, uint planes) {
    FFT_BEGIN
    const uint tile = line % TILES, place = line / TILES % planes, view = line / TILES / planes, plane = first_plane + place;
    const Window window = windows[(first_view + view) * TILES + tile];
    const float first_angle = 6.2831853f * window.down * plane, angle_step = 6.2831853f * window.right;
    __global const cplx* from = half_way + (ulong)(view * TILES + tile) * (WINDOW_ROWS * FFT_LENGTH / 2);
    __global const cplx *own = from + plane * (FFT_LENGTH / 2), *negative = from + (WINDOW_ROWS - plane) % WINDOW_ROWS * (FFT_LENGTH / 2);
    __global cplx* to = spectra + ((ulong)place * views + first_view + view) * (FFT_LENGTH * TILES) + tile * RUN;
#define LOAD(i) parted(own[i / 2], negative[i / 2], i)
#define STORE(k, value) \
    to[k / RUN * (RUN * TILES) + k % RUN] = turned(value * response[k], fma((float)signed_index(k, FFT_LENGTH), angle_step, first_angle))
    FFT_RUN
}
