__kernel GROUP_SIZE(THREADS) void polynomial(__global float* restrict values, ulong count, __global const float* restrict terms, uint degree) {
    const ulong first = (ulong)get_group_id(0) * RUN;
    for (ulong at = first + get_local_id(0); at < min(first + RUN, count); at += THREADS) {
        const float value = values[at];
        float sum = 0.0f;
        for (uint term = degree; term > 0; term--) sum = (sum + terms[term - 1]) * value;
        values[at] = sum;
    }
}
