// Each group leaves four numbers: how many values it clipped, how many were not finite, and the extremes of the others.
__kernel GROUP_SIZE(THREADS) void quantise(
    __global const float* restrict values, __global uchar* restrict bytes, __global int* restrict summaries, ulong count,
    uint integer_bytes, real low, real scale, real end) {
    __local int clipped_counts[THREADS], not_finite_counts[THREADS];
    __local float leasts[THREADS], mosts[THREADS];
    int clipped = 0, not_finite = 0;
    float least = INFINITY, most = -INFINITY;
    for (ulong at = get_global_id(0); at < count; at += get_global_size(0)) {
        const float value = values[at];
        const bool is_finite = fabs(value) < INFINITY;
        const real level = ((real)value - low) * scale + (real)0.5f;
        const uint integer = level >= end ? (uint)end - 1 : level > 0 ? (uint)level : 0;
        if (integer_bytes == 1) bytes[at] = integer;
        if (integer_bytes == 2) ((__global ushort*)bytes)[at] = integer;
        clipped += is_finite && (level < 0 || level >= end);
        not_finite += !is_finite;
        least = is_finite ? fmin(least, value) : least;
        most = is_finite ? fmax(most, value) : most;
    }
    const uint id = get_local_id(0);
    clipped_counts[id] = clipped;
    not_finite_counts[id] = not_finite;
    leasts[id] = least;
    mosts[id] = most;
    for (uint apart = THREADS / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < apart) {
            clipped_counts[id] += clipped_counts[id + apart];
            not_finite_counts[id] += not_finite_counts[id + apart];
            leasts[id] = fmin(leasts[id], leasts[id + apart]);
            mosts[id] = fmax(mosts[id], mosts[id + apart]);
        }
    }
    if (id == 0) {
        __global int* own = summaries + 4 * get_group_id(0);
        own[0] = clipped_counts[0];
        own[1] = not_finite_counts[0];
        own[2] = as_int(leasts[0]);
        own[3] = as_int(mosts[0]);
    }
}
