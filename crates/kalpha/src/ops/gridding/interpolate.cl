// The transpose of gather.cl. A thread takes one pair of slices at RUNS runs of samples of one view, and a group
// takes the same samples of neighbouring views, which share most of their cells.

__kernel GROUP_SIZE(INTERPOLATING) void interpolate(
    __global float4* restrict spectra, __global const float4* restrict grid, __global const float4* restrict steps,
    uint views, uint padded, uint side) {
    const uint pair = get_local_id(0) % PAIRS, stretches = padded / (RUNS * RUN);
    const uint view = (uint)get_group_id(0) / stretches * (INTERPOLATING / PAIRS) + get_local_id(0) / PAIRS;
    if (view >= views) return;
    const float4 step = steps[view];
    for (uint two = 0; two < RUNS * RUN; two += 2) {
        const uint at = (uint)get_group_id(0) % stretches * (RUNS * RUN) + two;
        float2 samples[2];
#pragma unroll
        for (int n = 0; n < 2; n++) {
            const float k = (int)(at + n) - (at < padded / 2 ? 0 : (int)padded);
            // Cells come in twos, of which three hold the five under the window.
            const float left = ceil(fma(k, step.x, -RADIUS)), top = 2.0f * floor(0.5f * ceil(fma(k, step.y, -RADIUS)));
            float down[6];
            uint places[3];
#pragma unroll
            for (int m = 0; m < 6; m++) down[m] = window(fma(k, step.y, -top) - m);
#pragma unroll
            for (int m = 0; m < 3; m++) {
                const int y = (int)top + 2 * m;
                const uint row = y < 0 ? y + side : y;
                places[m] = ((row / RUN * PAIRS + pair) * RUN + row % RUN) / 2;
            }
            samples[n] = make_float2(0.0f, 0.0f);
#pragma unroll
            for (int across = 0; across < 5; across++) {
                const int x = (int)left + across;
                __global const float4* column = grid + (ulong)(x < 0 ? x + side : x) * side * (PAIRS / 2);
                float2 sum = make_float2(0.0f, 0.0f);
#pragma unroll
                for (int m = 0; m < 3; m++) {
                    const float4 cells = column[places[m]];
                    sum += make_float2(cells.x, cells.y) * down[2 * m];
                    sum += make_float2(cells.z, cells.w) * down[2 * m + 1];
                }
                samples[n] += sum * window(fma(k, step.x, -left) - across);
            }
        }
        spectra[(((ulong)view * padded + at / RUN * RUN) * PAIRS + pair * RUN + at % RUN) / 2] =
            make_float4(samples[0].x, samples[0].y, samples[1].x, samples[1].y);
    }
}
