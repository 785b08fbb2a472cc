// The transpose of rows.cl.

FFT_KERNEL void transform(FFT_PARAMETERS, __global cplx* restrict half_way, __global const float* restrict volume,
                          __global const float* restrict correction, uint size, uint first_slice, uint end_slice) {
    FFT_BEGIN
    const uint rows = (size + RUN - 1) / RUN * RUN, i = line % rows, slice = first_slice + line / rows * 2;
    const uint columns = i < size && slice < end_slice ? size : 0;
    const float row_correction = correction[min(i, size - 1)];
    __global cplx* to = half_way + (ulong)(line / RUN) * (FFT_LENGTH * RUN) + line % RUN;
    __global const float* from = volume + ((ulong)slice * size + i) * size;
    __global const float* from_next = from + (ulong)size * size;
#define VOXELS(j) \
    (j < columns ? make_cplx(from[j], slice + 1 < end_slice ? from_next[j] : 0.0f) * (row_correction * correction[j]) \
                 : make_cplx(0.0f, 0.0f))
#define LOAD(at) VOXELS(min(at + size / 2, at + size / 2 - FFT_LENGTH))
#define STORE(x, value) to[x * RUN] = value
    FFT_RUN
}
