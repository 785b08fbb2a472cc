// A group owns a tile of SIDE x SIDE x DEPTH voxels, and a thread one vertical line of it. For one view after another, the group
// finds the weights of each quarter of the tile, and stages a window of COLUMNS x ROWS pixels around the tile's middle.
// A line that is not within that window, since voxels are large or the source is near, reads its pixels through the cache.

#define THREADS (SIDE * SIDE)
#define QUARTERS 4
// A thread stages four neighbouring pixels in each turn.
#define ROWS_A_TURN (THREADS / (COLUMNS / 4))
#define TURNS (ROWS / ROWS_A_TURN)
// A run reads up to this many rows beyond its samples.
#define SPARE_ROWS 3.0f

typedef struct { float cos, sin, source_slice; int first_half_turn, last_half_turn; } RebinnedView;
typedef struct { float curvature, yaw_slope, rows_per_slice, climb, level_row, middle_row, share_of_row; } Cone;
// The first column and row that are staged. A view that adds nothing to the tile is not seen.
typedef struct { int left, top, is_seen; } Window;

// For the vertical line at an `offset` from a view's central ray and a distance `beyond` the axis: the rows from one slice to
// the next, and the slices by which the source of its rays is above that of the central ray.
INLINE float2 sight(Cone cone, float offset, float beyond) {
    const float sine = fmin(fmax(offset * cone.curvature, -WIDEST_SINE), WIDEST_SINE), cosine = sqrt(1.0f - sine * sine);
    const float depth = fmax(fma(beyond, cone.curvature, cosine), LEAST_DEPTH);
    return make_float2(cone.rows_per_slice / (fma(-sine, cone.yaw_slope, cosine) * depth), cone.climb * asin(sine));
}

// The offset of a vertical line from a view's central ray, and its distance beyond the axis.
INLINE float2 turned(RebinnedView view, float2 line) {
    return make_float2(line.x * view.cos + line.y * view.sin, line.y * view.cos - line.x * view.sin);
}

// The row of a voxel that is some slices `above` the source of the central ray, as a share of the way from the middle to the edge.
INLINE float share_to_edge(Cone cone, float2 seen, float above) {
    return (fma(seen.x, above - seen.y, cone.level_row) - cone.middle_row) * cone.share_of_row;
}

INLINE float weight(float share_to_edge) {
    const float part = unit_clamp((1.0f - fabs(share_to_edge)) * (1.0f / TAPER));
    return part * part * (3.0f - 2.0f * part);
}

// A view's weight for a voxel, over the sum of those of all views that are whole half turns from it.
INLINE float share_of_view(Cone cone, RebinnedView view, float2 line, float slice) {
    const float2 place = turned(view, line), own = sight(cone, place.x, place.y);
    const float above = slice - view.source_slice, own_weight = weight(share_to_edge(cone, own, above));
    if (own_weight <= 0.0f) return 0.0f;
    const float2 opposite = sight(cone, -place.x, -place.y);
    float total = 0.0f;
    for (int half_turn = view.first_half_turn; half_turn <= view.last_half_turn; half_turn++)
        total += weight(share_to_edge(cone, (half_turn & 1) ? opposite : own, above - M_PI_F * cone.climb * half_turn));
    return own_weight / fmax(total, own_weight);
}

// The vertical line at the middle of a quarter of the tile, whose first line is at `corner`.
INLINE float2 middle_of_quarter(float2 corner, float2 steps, uint quarter) {
    return corner + steps * (make_float2(quarter % 2, quarter / 2) * (SIDE / 2.0f) + (SIDE / 4.0f - 0.5f));
}

INLINE Window window_of(Cone cone, RebinnedView view, float2 corner, float2 steps, float first_slice, float axis_column) {
    const float above = first_slice - view.source_slice;
    Window window;
    window.is_seen = 0;
#pragma unroll 1
    for (uint quarter = 0; quarter < QUARTERS; quarter++) {
        const float2 place = turned(view, middle_of_quarter(corner, steps, quarter)), seen = sight(cone, place.x, place.y);
        const float first = share_to_edge(cone, seen, above), last = share_to_edge(cone, seen, above + (DEPTH - 1));
        window.is_seen |= fmin(first, last) < 1.0f && fmax(first, last) > -1.0f;
    }
    const float2 place = turned(view, corner + steps * (0.5f * (SIDE - 1))), seen = sight(cone, place.x, place.y);
    window.left = ((int)floor(place.x + axis_column) + 3 - COLUMNS / 2) & ~3;
    window.top = (int)floor(fma(seen.x, above + 0.5f * (DEPTH - 1) - seen.y, cone.level_row)) - ROWS / 2;
    return window;
}

__kernel RESIDENT_GROUPS(THREADS, 3) void helical_sum(
    __global const float* restrict frames, __global float* restrict volume, __global const RebinnedView* restrict table, uint views,
    uint frame_rows, uint columns, uint first_row, uint rows, uint height, uint width, uint first_slice, uint end_slice, uint is_added,
    float first_x, float first_y, float step_x, float step_y, float axis_column, float level_row,
    float curvature, float yaw_slope, float rows_per_slice, float climb, float middle_row, float half_rows) {
    // There are two sets of cells and of weights, so that one barrier for each view is enough.
    __local float4 cell_sets[2][ROWS * ROW_STRIDE / 4];
    __local float4 weight_sets[2][QUARTERS * DEPTH / 4];
    __local Window windows[THREADS];
    const Cone cone = {curvature, yaw_slope, rows_per_slice, climb, level_row, middle_row, 1.0f / half_rows};
    const uint id = get_local_id(0), tile = get_group_id(0), across = (width + SIDE - 1) / SIDE, down = (height + SIDE - 1) / SIDE;
    const uint tile_j = tile % across * SIDE, tile_i = tile / across % down * SIDE, tile_k = (first_slice / DEPTH + tile / across / down) * DEPTH;
    // Half a warp is 4 x 4 voxels, which keeps its shadow narrow.
    const uint own_j = id % 4 + id / 16 % 4 * 4, own_i = id / 4 % 4 + id / 64 * 4, own_quarter = own_j / (SIDE / 2) + own_i / (SIDE / 2) * 2;
    const uint j = tile_j + own_j, i = tile_i + own_i;
    const float2 steps = make_float2(step_x, step_y), corner = make_float2(fma((float)tile_j, step_x, first_x), fma((float)tile_i, step_y, first_y));
    const float2 line = make_float2(fma((float)j, step_x, first_x), fma((float)i, step_y, first_y));
    const int top_row = (int)(middle_row - half_rows + 0.5f), bottom_row = (int)(middle_row + half_rows - 0.5f);
    const int staged_column = id % (COLUMNS / 4) * 4, staged_row = id / (COLUMNS / 4);
    float sums[DEPTH];
#pragma unroll
    for (int level = 0; level < DEPTH; level++) sums[level] = 0.0f;

    uint set = 0;
    for (uint first_view = 0; first_view < views; first_view += THREADS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        windows[id] = window_of(cone, table[min(first_view + id, views - 1)], corner, steps, tile_k, axis_column);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint count = min(views - first_view, (uint)THREADS);
        uint number = 0;
        while (number < count && !windows[number].is_seen) number++;
        uint end = count;
        while (end > number && !windows[end - 1].is_seen) end--;
        for (; number < end; number++) {
            const Window window = windows[number];
            const RebinnedView view = table[first_view + number];
            __global const float* frame = frames + (ulong)(first_view + number) * frame_rows * columns;
            set ^= 1;
            LOCAL_POINTER float* cells = (LOCAL_POINTER float*)cell_sets[set];
            LOCAL_POINTER float* weights = (LOCAL_POINTER float*)weight_sets[set];
#define HELD(row) clamp(row, top_row, bottom_row) - first_row
            float4 pixels[TURNS];
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++)
                pixels[turn] = four_pixels(frame, window.left + staged_column, columns, HELD(window.top + staged_row + turn * ROWS_A_TURN), rows);
            if (id < QUARTERS * DEPTH) weights[id] = share_of_view(cone, view, middle_of_quarter(corner, steps, id / DEPTH), tile_k + id % DEPTH);
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++)
                *(LOCAL_POINTER float4*)(cells + (staged_row + turn * ROWS_A_TURN) * ROW_STRIDE + staged_column) = pixels[turn];
            barrier(CLK_LOCAL_MEM_FENCE);

            const float2 place = turned(view, line), seen = sight(cone, place.x, place.y);
            const float far = place.x + axis_column - floor(place.x + axis_column);
            const int column = (int)floor(place.x + axis_column);
            const float first_place = fma(seen.x, (float)tile_k - view.source_slice - seen.y, level_row);
            const float first = first_place - window.top, last = fma(seen.x, DEPTH - 1.0f, first);
            weights += own_quarter * DEPTH;
            if ((uint)(column - window.left) < COLUMNS - 1 && fmin(first, last) >= SPARE_ROWS && fmax(first, last) <= ROWS - 1 - SPARE_ROWS) {
                add_line(sums, cells, column - window.left, make_float2(1.0f - far, far), weights, first, seen.x, longest_run(seen.x, seen.x, false));
            } else {
#define MIXED(row) mix(pixel(frame, column, columns, HELD(row), rows), pixel(frame, column + 1, columns, HELD(row), rows), far)
#pragma unroll
                for (int level = 0; level < DEPTH; level++) {
                    const float at = clamp(fma(seen.x, (float)level, first_place), (float)top_row, (float)bottom_row);
                    sums[level] = fma(weights[level], mix(MIXED((int)at), MIXED((int)at + 1), at - floor(at)), sums[level]);
                }
            }
        }
    }
#pragma unroll
    for (int level = 0; level < DEPTH; level++) {
        const uint k = tile_k + level;
        if (j < width && i < height && k >= first_slice && k < end_slice) {
            const ulong at = ((ulong)(k - first_slice) * height + i) * width + j;
            volume[at] = is_added ? volume[at] + sums[level] : sums[level];
        }
    }
}
