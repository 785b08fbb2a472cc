// What both kernels share. A group owns a tile of SIDE x SIDE x DEPTH voxels, and a thread one vertical line of it.

#define THREADS (SIDE * SIDE)

// Declares the tile's first voxel, the thread's own, and its sums. Half a warp is 4 x 4 voxels, which keeps its shadow narrow.
#define BEGIN_TILE \
    const uint id = get_local_id(0), across = (width + SIDE - 1) / SIDE, down = (height + SIDE - 1) / SIDE, tile = get_group_id(0); \
    const uint tile_j = tile % across * SIDE, tile_i = tile / across % down * SIDE, tile_k = (first_slice / DEPTH + tile / across / down) * DEPTH; \
    const uint j = tile_j + id % 4 + id / 16 % 4 * 4, i = tile_i + id / 4 % 4 + id / 64 * 4; \
    const float4 middle = make_float4(width - 1.0f, height - 1.0f, depth - 1.0f, 0.0f) * 0.5f; \
    const float x = min(j, width - 1) - middle.x, y = min(i, height - 1) - middle.y, z = tile_k - middle.z; \
    float sums[DEPTH]; \
    _Pragma("unroll") for (int level = 0; level < DEPTH; level++) sums[level] = 0.0f;

#define STORE_SUMS \
    _Pragma("unroll") for (int level = 0; level < DEPTH; level++) { \
        const uint k = tile_k + level; \
        if (j < width && i < height && k >= first_slice && k < end_slice) { \
            const ulong at = ((ulong)(k - first_slice) * height + i) * width + j; \
            volume[at] = is_added ? volume[at] + sums[level] : sums[level]; \
        } \
    }

// The most pixels between a voxel's and a ray that touches it. The ray's own axis is among those that `may_lead`.
INLINE float reach(float4 line, float4 depths, float place, float4 may_lead, float least_depth) {
    const float x = fabs(fma(-place, depths.x, line.x)), y = fabs(fma(-place, depths.y, line.y)), z = fabs(fma(-place, depths.z, line.z));
    return fmax(fmax(may_lead.x * (y + z), may_lead.y * (x + z)), may_lead.z * (x + y)) * quick_reciprocal(least_depth) + 1e-3f;
}

