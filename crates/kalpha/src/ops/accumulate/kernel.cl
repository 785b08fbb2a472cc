__kernel GROUP_SIZE(THREADS) void accumulate(__global float* restrict total, __global const float* restrict part, uint count) {
    const uint place = get_global_id(0);
    if (place < count) total[place] += part[place];
}
