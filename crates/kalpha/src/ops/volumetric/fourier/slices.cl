// A thread makes LEVELS slices of two vertical lines of one tile. Groups that read the same values start one after another.
// `images` and `phases` have two terms for each plane: its real and its imaginary part.
__kernel GROUP_SIZE(THREADS) void sum_images(
    __global const float* restrict images, __global const float4* restrict phases, __global float* restrict volume,
    __global const uint* restrict corners, uint side, uint depth, uint phase_pitch, uint first_plane, uint planes,
    uint width, uint height, uint first_slice, uint end_slice, uint is_added) {
    const uint area = side * side, runs = (depth + LEVELS - 1) / LEVELS, parts = (area + 2 * THREADS - 1) / (2 * THREADS);
    const uint group = get_group_id(0), first_level = group % runs * LEVELS, tile = group / runs / parts;
    const uint first_line = group / runs % parts * 2 * THREADS + get_local_id(0), slice = corners[3 * tile] + first_level;
    if (slice >= end_slice || slice + LEVELS <= first_slice) return;

    __global const float* image = images + (ulong)tile * 2 * area;
    __global const float4* factors = phases + (2 * first_plane * phase_pitch + first_level) / 4;
    const uint one = min(first_line, area - 1), other = min(first_line + THREADS, area - 1);
    float2 sums[LEVELS];
#pragma unroll
    for (int level = 0; level < LEVELS; level++) sums[level] = make_float2(0.0f, 0.0f);
#pragma unroll 2
    for (uint plane = 0; plane < planes; plane++, image += 2 * TILES * area) {
#pragma unroll
        for (uint part = 0; part < 2; part++, factors += phase_pitch / 4) {
            const float2 values = make_float2(image[part * area + one], image[part * area + other]);
#pragma unroll
            for (int level = 0; level < LEVELS; level += 4) {
                const float4 four = factors[level / 4];
                sums[level] += values * four.x, sums[level + 1] += values * four.y;
                sums[level + 2] += values * four.z, sums[level + 3] += values * four.w;
            }
        }
    }

#pragma unroll
    for (int which = 0; which < 2; which++) {
        const uint line = first_line + which * THREADS, i = corners[3 * tile + 1] + line / side, j = corners[3 * tile + 2] + line % side;
        if (line >= area || i >= height || j >= width) continue;
#pragma unroll
        for (int level = 0; level < LEVELS; level++) {
            if (first_level + level >= depth || slice + level < first_slice || slice + level >= end_slice) continue;
            const ulong at = ((ulong)(slice + level - first_slice) * height + i) * width + j;
            const float sum = which ? sums[level].y : sums[level].x;
            volume[at] = is_added ? volume[at] + sum : sum;
        }
    }
}
