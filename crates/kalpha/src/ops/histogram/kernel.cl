// A group counts in local memory where the bins fit. The edges follow `bins` words of 64 bits.

__kernel GROUP_SIZE(THREADS) void histogram(__global const VALUE* restrict values, __global uint* counts, ulong first,
                                            ulong end, uint bins, real high, real per_unit) {
    __local uint own[LOCAL_BINS];
    __global const real* edges = (__global const real*)(counts + 2 * bins);
    const uint own_bins = bins <= LOCAL_BINS ? bins : 0;
    const real low = edges[0];
    for (uint bin = get_local_id(0); bin < own_bins; bin += THREADS) own[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (ulong at = first + get_global_id(0); at < end; at += get_global_size(0)) {
        const real value = values[at];
        if (!(value >= low && value <= high)) continue;
        uint bin = (uint)fmin((value - low) * per_unit, (real)(bins - 1));
        while (value < edges[bin]) bin--;
        while (bin + 1 < bins && value >= edges[bin + 1]) bin++;
        if (own_bins) atomic_add(own + bin, 1u);
        else atomic_add(counts + bin, 1u);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint bin = get_local_id(0); bin < own_bins; bin += THREADS)
        if (own[bin]) atomic_add(counts + bin, own[bin]);
}
