// A group sums a tile of SLICES slices, from the bins under it in local memory, whose speed is the limit.
// So a thread takes 2 x 2 voxels: they lie within four bins, which halves the loads for each voxel.

#define FOURS (SLICES / 4)
#define VIEWS (THREADS / 32)
// A tile's diagonal and the four bins.
#define BINS 48

// `offset` is a voxel's distance above the second bin. A voxel above the thread's middle cannot reach the first
// bin, nor one below it the last.
#define ADD_VOXELS(upper, lower, offset)                                                                    \
    {                                                                                                       \
        const float up = fraction + (offset), down = fraction - (offset);                                   \
        const float up1 = unit_clamp(1.0f - up), up3 = unit_clamp(up - 1.0f), up2 = 1.0f - up1 - up3;       \
        const float down0 = unit_clamp(-down), down2 = unit_clamp(down), down1 = 1.0f - down0 - down2;      \
        _Pragma("unroll") for (int z = 0; z < FOURS; z++) {                                                 \
            sums[upper][z] = sums[upper][z] + up1 * bins[1][z] + up2 * bins[2][z] + up3 * bins[3][z];       \
            sums[lower][z] = sums[lower][z] + down0 * bins[0][z] + down1 * bins[1][z] + down2 * bins[2][z]; \
        }                                                                                                   \
    }

__kernel RESIDENT_GROUPS(THREADS, 2) void backproject(
    __global const float4* restrict filtered, __global float* restrict volume, __global const float2* restrict slopes,
    float center, uint views, uint padded, uint size, uint first_slice, uint end_slice) {
    __local float4 window[VIEWS][FOURS][BINS];
    __local float4 rays[VIEWS];

    const uint id = get_local_id(0), across = (size + TILE - 1) / TILE, group = get_group_id(0);
    const uint left = group % across * TILE, top = group / across % across * TILE;
    const uint first_four = group / across / across * FOURS;
    const float tile_j = left + 0.5f * (TILE - (int)size), tile_i = top + 0.5f * (TILE - (int)size);
    // Eight neighbouring threads load at once. As 4 x 2 they span under eight bins, and so share no bank.
    const uint j = 2 * (id % 4 + id / 8 % 4 * 4), i = 2 * (id / 4 % 2 + id / 32 * 2);
    const float own_j = j + 1.0f - TILE / 2, own_i = i + 1.0f - TILE / 2;

    float4 sums[4][FOURS];
#pragma unroll
    for (int k = 0; k < 4 * FOURS; k++) sums[k / FOURS][k % FOURS] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);

    for (uint first_view = 0; first_view < views; first_view += VIEWS) {
        const uint slot = id / 32, view = min(first_view + slot, views - 1);
        const float2 slope = slopes[view];
        const float middle = tile_j * slope.x + (tile_i * slope.y + center);
        const int first_bin = (int)floor(middle) - (BINS / 2 - 1);
        const uint start = first_bin < 0 ? first_bin + padded : first_bin;
        __global const float4* row = filtered + ((ulong)view * (BATCH / 4) + first_four) * padded;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id % 32 == 0) rays[slot] = make_float4(slope.x, slope.y, middle - first_bin, 0.0f);
#pragma unroll
        for (uint round = 0; round < (FOURS * BINS + 31) / 32; round++) {
            const uint k = min(id % 32 + 32 * round, (uint)(FOURS * BINS - 1)), bin = start + k % BINS;
            window[slot][k / BINS][k % BINS] = row[k / BINS * padded + (bin < padded ? bin : bin - padded)];
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        const uint count = min((uint)VIEWS, views - first_view);
#pragma unroll 1
        for (uint k = 0; k < count; k++) {
            const float4 ray = rays[k];
            const float column = own_j * ray.x + (own_i * ray.y + ray.z), whole = floor(column);
            const float fraction = column - whole;
            float4 bins[4][FOURS];
#pragma unroll
            for (int n = 0; n < 4 * FOURS; n++) bins[n % 4][n / 4] = window[k][n / 4][(int)whole - 1 + n % 4];
            const float falling = 0.5f * (ray.x + ray.y), rising = 0.5f * (ray.x - ray.y);
            if (falling >= 0.0f) ADD_VOXELS(3, 0, falling) else ADD_VOXELS(0, 3, -falling)
            if (rising >= 0.0f) ADD_VOXELS(1, 2, rising) else ADD_VOXELS(2, 1, -rising)
        }
    }

    const ulong area = (ulong)size * size;
#pragma unroll
    for (int k = 0; k < 4 * FOURS; k++) {
        const uint row = top + i + k % 4 / 2, column = left + j + k % 2, slice = first_slice + 4 * (first_four + k / 4);
        if (row < size && column < size) {
            __global float* voxel = volume + slice * area + (ulong)row * size + column;
            const float4 sum = sums[k % 4][k / 4];
            if (slice < end_slice) voxel[0] = sum.x;
            if (slice + 1 < end_slice) voxel[area] = sum.y;
            if (slice + 2 < end_slice) voxel[2 * area] = sum.z;
            if (slice + 3 < end_slice) voxel[3 * area] = sum.w;
        }
    }
}
