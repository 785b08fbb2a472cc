__kernel GROUP_SIZE(THREADS) void power(__global const cplx* restrict values, __global real* restrict powers, ulong count) {
    const ulong at = get_global_id(0);
    if (at < count) powers[at] = values[at].x * values[at].x + values[at].y * values[at].y;
}
