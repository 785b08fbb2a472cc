// A line is one row of one pair of slices. Rows that only fill up the last run are not stored.

FFT_KERNEL void transform(FFT_PARAMETERS, __global const cplx* restrict half_way, __global float* restrict volume,
                          __global const float* restrict correction, uint size, uint first_slice, uint end_slice) {
    FFT_BEGIN
    const uint rows = (size + RUN - 1) / RUN * RUN, i = line % rows, slice = first_slice + line / rows * 2;
    const uint columns = i < size ? size : 0;
    const float row_correction = correction[min(i, size - 1)];
    __global const cplx* from = half_way + (ulong)(line / RUN) * (FFT_LENGTH * RUN) + line % RUN;
    __global float* to = volume + ((ulong)slice * size + i) * size;
    __global float* to_next = to + (ulong)size * size;
#define LOAD(x) from[x * RUN]
#define STORE(at, value)                                              \
    const uint j = min(at + size / 2, at + size / 2 - FFT_LENGTH);    \
    if (j < columns) {                                                \
        const cplx voxels = value * (row_correction * correction[j]); \
        to[j] = voxels.x;                                             \
        if (slice + 1 < end_slice) to_next[j] = voxels.y;             \
    }
    FFT_RUN
}
