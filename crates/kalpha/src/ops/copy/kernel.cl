// A group copies TILE x TILE values. Axis 0 is the target's fastest.

__kernel GROUP_SIZE(THREADS) void copy_in_order(
    __global const WORD* restrict source, __global WORD* restrict target, long from, long to,
    ulong length0, long from0, long to0, ulong length1, long from1, long to1,
    ulong length2, long from2, long to2, ulong length3, long from3, long to3) {
#pragma unroll
    for (uint round = 0; round < TILE * TILE / THREADS; round++) {
        const ulong at = (ulong)get_group_id(0) * (TILE * TILE) + round * THREADS + get_local_id(0);
        const ulong line = at / length0, plane = line / length1;
        const long i0 = at - line * length0, i1 = line - plane * length1, i3 = plane / length2, i2 = plane - i3 * length2;
        if ((ulong)i3 < length3)
            target[to + i0 * to0 + i1 * to1 + i2 * to2 + i3 * to3] =
                source[from + i0 * from0 + i1 * from1 + i2 * from2 + i3 * from3];
    }
}

// Axis 1 is the source's fastest, so both sides move along their memory.
__kernel GROUP_SIZE(THREADS) void copy_in_tiles(
    __global const WORD* restrict source, __global WORD* restrict target, long from, long to,
    ulong length0, long from0, long to0, ulong length1, long from1, long to1,
    ulong length2, long from2, long to2, ulong length3, long from3, long to3) {
    __local WORD tile[TILE][TILE + 1];
    const uint tiles0 = (length0 + TILE - 1) / TILE, tiles1 = (length1 + TILE - 1) / TILE, group = get_group_id(0);
    const ulong first0 = (ulong)(group % tiles0) * TILE, first1 = (ulong)(group / tiles0 % tiles1) * TILE;
    const long i2 = group / tiles0 / tiles1 % (uint)length2, i3 = group / tiles0 / tiles1 / (uint)length2;
    const uint fast = get_local_id(0) % TILE;
#pragma unroll
    for (uint round = 0; round < TILE * TILE / THREADS; round++) {
        const uint slow = (round * THREADS + get_local_id(0)) / TILE;
        const long i0 = first0 + slow, i1 = first1 + fast;
        if ((ulong)i0 < length0 && (ulong)i1 < length1)
            tile[slow][fast] = source[from + i0 * from0 + i1 * from1 + i2 * from2 + i3 * from3];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint round = 0; round < TILE * TILE / THREADS; round++) {
        const uint slow = (round * THREADS + get_local_id(0)) / TILE;
        const long i0 = first0 + fast, i1 = first1 + slow;
        if ((ulong)i0 < length0 && (ulong)i1 < length1)
            target[to + i0 * to0 + i1 * to1 + i2 * to2 + i3 * to3] = tile[fast][slow];
    }
}
