// A group owns a tile of SIDE x SIDE x DEPTH voxels, and a thread one vertical line of it. The group finds the weights of
// VIEWS views at once, with one thread for each view and slice.

#define THREADS (SIDE * SIDE)
#define VIEWS (THREADS / DEPTH)

typedef struct { float cos, sin, source_slice; int first_half_turn, last_half_turn; } RebinnedView;
typedef struct { float curvature, yaw_slope, rows_per_slice, climb; } Cone;

// For the vertical line at an `offset` from a view's central ray and a distance `beyond` the axis: the rows from one slice to
// the next, and the slices by which the source of its rays is above that of the central ray.
INLINE float2 sight(Cone cone, float offset, float beyond) {
    const float sine = fmin(fmax(offset * cone.curvature, -WIDEST_SINE), WIDEST_SINE), cosine = sqrt(1.0f - sine * sine);
    const float depth = fmax(fma(beyond, cone.curvature, cosine), LEAST_DEPTH);
    return make_float2(cone.rows_per_slice / (fma(-sine, cone.yaw_slope, cosine) * depth), cone.climb * asin(sine));
}

// The weight of a row that is a `share` of the way from the middle to the edge.
INLINE float weight(float share) {
    const float part = unit_clamp((1.0f - fabs(share)) * (1.0f / TAPER));
    return part * part * (3.0f - 2.0f * part);
}

INLINE float pixel(__global const float* restrict frame, uint column, uint columns, uint row, uint rows) {
    return column < columns && row < rows ? frame[(ulong)row * columns + column] : 0.0f;
}

__kernel GROUP_SIZE(THREADS) void helical_sum(
    __global const float* restrict frames, __global float* restrict volume, __global const RebinnedView* restrict table, uint views,
    uint frame_rows, uint columns, uint first_row, uint rows, uint height, uint width, uint first_slice, uint end_slice, uint is_added,
    float first_x, float first_y, float step_x, float step_y, float axis_column, float level_row,
    float curvature, float yaw_slope, float rows_per_slice, float climb, float middle_row, float half_rows) {
    __local float weights[THREADS];
    const Cone cone = {curvature, yaw_slope, rows_per_slice, climb};
    const uint id = get_local_id(0), tile = get_group_id(0), across = (width + SIDE - 1) / SIDE, down = (height + SIDE - 1) / SIDE;
    const uint tile_j = tile % across * SIDE, tile_i = tile / across % down * SIDE, tile_k = first_slice + tile / across / down * DEPTH;
    const uint j = tile_j + id % SIDE, i = tile_i + id / SIDE;
    const float x = fma((float)j, step_x, first_x), y = fma((float)i, step_y, first_y);
    const float middle_x = fma(tile_j + 0.5f * (SIDE - 1), step_x, first_x), middle_y = fma(tile_i + 0.5f * (SIDE - 1), step_y, first_y);
    const float top_row = middle_row - half_rows + 0.5f, bottom_row = middle_row + half_rows - 0.5f;
    float sums[DEPTH];
#pragma unroll
    for (int level = 0; level < DEPTH; level++) sums[level] = 0.0f;

    for (uint first_view = 0; first_view < views; first_view += VIEWS) {
        {
            const RebinnedView view = table[min(first_view + id / DEPTH, views - 1)];
            const float offset = middle_x * view.cos + middle_y * view.sin, beyond = middle_y * view.cos - middle_x * view.sin;
            const float above = (float)(tile_k + id % DEPTH) - view.source_slice;
            const float2 own = sight(cone, offset, beyond);
            float share = weight((fma(own.x, above - own.y, level_row) - middle_row) / half_rows);
            if (share > 0.0f) {
                const float2 opposite = sight(cone, -offset, -beyond);
                float total = 0.0f;
                for (int half_turn = view.first_half_turn; half_turn <= view.last_half_turn; half_turn++) {
                    const float2 other = (half_turn & 1) ? opposite : own;
                    total += weight((fma(other.x, above - other.y - M_PI_F * climb * half_turn, level_row) - middle_row) / half_rows);
                }
                share /= fmax(total, share);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            weights[id] = share;
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        for (uint later = 0; later < VIEWS && first_view + later < views; later++) {
            LOCAL_POINTER const float* own_weights = weights + later * DEPTH;
            float any = 0.0f;
#pragma unroll
            for (int level = 0; level < DEPTH; level++) any += own_weights[level];
            if (any == 0.0f) continue;
            const RebinnedView view = table[first_view + later];
            __global const float* frame = frames + (ulong)(first_view + later) * frame_rows * columns;
            const float offset = x * view.cos + y * view.sin;
            const float2 own = sight(cone, offset, y * view.cos - x * view.sin);
            const float place = offset + axis_column, right = place - floor(place);
            const int column = (int)floor(place);
            const float first_place = fma(own.x, (float)tile_k - view.source_slice - own.y, level_row);
#pragma unroll
            for (int level = 0; level < DEPTH; level++) {
                const float at = fmin(fmax(fma(own.x, (float)level, first_place), top_row), bottom_row);
                const int row = (int)at - (int)first_row;
                const float upper = mix(pixel(frame, column, columns, row, rows), pixel(frame, column + 1, columns, row, rows), right);
                const float lower = mix(pixel(frame, column, columns, row + 1, rows), pixel(frame, column + 1, columns, row + 1, rows), right);
                sums[level] = fma(own_weights[level], mix(upper, lower, at - floor(at)), sums[level]);
            }
        }
    }
#pragma unroll
    for (int level = 0; level < DEPTH; level++) {
        if (j < width && i < height && tile_k + level < end_slice) {
            const ulong at = ((ulong)(tile_k + level - first_slice) * height + i) * width + j;
            volume[at] = is_added ? volume[at] + sums[level] : sums[level];
        }
    }
}
