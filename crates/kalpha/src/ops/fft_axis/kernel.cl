// The inverse is the forward transform between two conjugations, so one kernel serves both, by its `sign`.
// A real line is transformed as a complex one. The source may be the target.

FFT_KERNEL void transform(FFT_PARAMETERS, __global const SOURCE* source, __global TARGET* target, uint inner,
                          ulong source_block, ulong target_block, real sign, real scale) {
    FFT_BEGIN
    __global const SOURCE* from = source + line / INNER * source_block + line % INNER;
    __global TARGET* to = target + line / INNER * target_block + line % INNER;
#define AT(i) ((ulong)(i) * INNER)
#if FROM_REAL
#define LOAD(i) make_cplx(from[AT(i)], 0)
#define STORE(i, value) if (i <= FFT_LENGTH / 2) to[AT(i)] = value * scale
#elif TO_REAL
// The two values that are their own mirror image have no imaginary part, whatever is stored.
#define LOAD(i) \
    (from[AT(min(i, FFT_LENGTH - i))] * make_cplx(1, i == 0 || 2 * i == FFT_LENGTH ? 0 : 2 * i < FFT_LENGTH ? -1 : 1))
#define STORE(i, value) to[AT(i)] = value.x * scale
#else
#define LOAD(i) (from[AT(i)] * make_cplx(1, sign))
#define STORE(i, value) to[AT(i)] = value * make_cplx(scale, scale * sign)
#endif
    FFT_RUN
}
