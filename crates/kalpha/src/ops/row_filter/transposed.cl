// The transpose of kernel.cl, for spectra of rows that were padded with zeros.

FFT_KERNEL void transform(FFT_PARAMETERS, __global float* restrict projections, __global const cplx* restrict spectra,
                          __global const cplx* restrict response, __global const View* restrict views,
                          uint height, uint columns, uint first_row, uint end_row) {
    FFT_BEGIN
    const View view = views[line / PAIRS];
    const uint pair = line % PAIRS, row = first_row + 2 * pair;
    __global float* to = projections + ((ulong)view.source * height + row) * columns;
    __global const cplx* from = spectra + (ulong)(line / PAIRS) * FFT_LENGTH * PAIRS;
#define LOAD(i) times(from[(i / RUN * PAIRS + pair) * RUN + i % RUN], conjugate(shifted(response[i] * view.weight, view, i)))
#define STORE(i, value)                                 \
    if (i < columns && row < end_row) {                 \
        const cplx both = value;                        \
        to[i] = both.x;                                 \
        if (row + 1 < end_row) to[columns + i] = both.y; \
    }
    FFT_RUN
}
