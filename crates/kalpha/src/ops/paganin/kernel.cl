// Pass 0 transforms the held rows of some pairs of views. Pass 1 filters each frequency down the rows, and leaves the
// wanted ones first. Pass 2 transforms those back.

typedef struct __attribute__((aligned(8))) { float damping, blur; } Terms;

INLINE cplx less_one(__global const float* one, __global const float* other, uint columns, uint i) {
    const uint column = i < columns ? i : i < (WIDTH + columns) / 2 ? columns - 1 : 0;
    return make_cplx(exp(-one[column]) - 1.0f, exp(-other[column]) - 1.0f);
}

INLINE void put(float value, __global const float* before, __global float* to, __global uint* kept) {
    const bool is_sound = 1.0f + value > LEAST_TRANSMISSION && value < INFINITY;
    *to = is_sound ? -log(1.0f + value) : *before;
    if (!is_sound) atomic_add(kept, 1u);
}

FFT_KERNEL void transform(FFT_PARAMETERS, __global const float* restrict source, __global float* restrict target,
                          __global cplx* spectra, __global const Terms* restrict terms, __global uint* kept,
                          uint first_view, uint views, uint source_rows, uint target_rows, uint columns,
                          uint first_held, uint held, uint first_row, uint rows, uint lead) {
    FFT_BEGIN
#if PASS == 1
    __global cplx* own = spectra + (ulong)(line / WIDTH) * held * WIDTH + line % WIDTH;
    const Terms along = terms[line % WIDTH];
    const float sharpening = terms[0].blur * terms[0].blur;
    const uint skipped = lead + first_row - first_held;
#define LOAD(i) own[(ulong)clamp((int)(i) - (int)lead, 0, (int)held - 1) * WIDTH]
#define BETWEEN(i, value) \
    ((value) * ((1.0f + (sharpening - along.blur * terms[WIDTH + (i)].blur)) * (1.0f / FFT_LENGTH / WIDTH) / (1.0f + along.damping + terms[WIDTH + (i)].damping)))
#define STORE(i, value) { if ((uint)((i) - skipped) < rows) own[(ulong)((i) - skipped) * WIDTH] = value; }
#else
    const uint count = PASS == 0 ? held : rows, view = first_view + 2 * (line / count);
    const uint row = (PASS == 0 ? first_held : first_row) + line % count;
    __global cplx* own = spectra + ((ulong)(line / count) * held + line % count) * WIDTH;
    __global const float* one = source + ((ulong)view * source_rows + row % source_rows) * columns;
    // An odd last view is its own partner.
    __global const float* other = view + 1 < views ? one + (ulong)source_rows * columns : one;
#if PASS == 0
#define LOAD(i) less_one(one, other, columns, i)
#define STORE(i, value) own[i] = value
#else
    __global float* to = target + ((ulong)view * target_rows + row % target_rows) * columns;
#define LOAD(i) own[i]
#define STORE(i, value) { \
    const cplx both = value; \
    if ((i) < columns) put(both.x, one + (i), to + (i), kept); \
    if ((i) < columns && view + 1 < views) put(both.y, other + (i), to + (ulong)target_rows * columns + (i), kept); }
#endif
#endif
    FFT_RUN
}
