// For one view after another, a group stages its tile's window, and each thread adds that to its voxels.
// If there is room for two sets of cells, one barrier for each view is enough.

// A thread stages four neighbouring pixels in each turn.
#define ROWS_A_TURN (THREADS / (COLUMNS / 4))
#define TURNS ((ROWS + ROWS_A_TURN - 1) / ROWS_A_TURN)
// Joseph's transpose has no registers to spare for loading the next view's pixels while it adds the present one's.
#define LOADS_AHEAD !JOSEPH

// Loads a thread's pixels of a window from `frame`.
#define LOAD_PIXELS(window) \
    _Pragma("unroll") for (int turn = 0; turn < TURNS; turn++) { \
        const int row = staged_row + turn * ROWS_A_TURN; \
        const uint held_rows = turn == 0 || row < window.rows ? end_row - first_row : 0; \
        pixels[turn] = four_pixels(frame, window.left + staged_column, columns, clamp(window.top + row, top_row, bottom_row) - first_row, held_rows); \
    }

#define FIND_RAYS(number) \
    if (id < COLUMNS && (number) < count) \
        rays[(number) % RAY_SETS][id] = rays_of(poses + first_of_group + (number) * stride, windows[number].left + (int)id - half_columns, \
                                                windows[number].top - half_rows, aspect_y, aspect_z);

__kernel RESIDENT_GROUPS(THREADS, DEPTH > 32 ? 2 : 3) void gather($PARAMETERS) {
    BEGIN_TILE
    __local float4 cell_sets[CELL_SETS][ROWS * ROW_STRIDE / 4];
    // The last is empty, and is loaded ahead of nothing.
    __local Window windows[VIEWS_AT_ONCE + 1];
#if JOSEPH
    // The rays of a view are found one view ahead, while slower threads may still add the view before.
    __local Rays rays[RAY_SETS][COLUMNS];
#endif
    // Threads that are left over repeat the work of others.
    const int staged_column = id % (COLUMNS / 4) * 4, staged_row = min(id / (COLUMNS / 4), ROWS_A_TURN - 1u);
    const float last_level = UPRIGHT ? DEPTH - 1.0f : fmin(DEPTH - 1.0f, middle.z - z);
    const ulong frame_step = (ulong)frame_rows * columns * stride;
    __global const float* frame = frames + (ulong)(first_view - first_held) * frame_rows * columns;

    for (uint first_of_group = first_view; first_of_group < end_view; first_of_group += VIEWS_AT_ONCE * stride) {
        const uint count = min((end_view - first_of_group - 1) / stride + 1, (uint)VIEWS_AT_ONCE);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < count) {
            const float4 low = make_float4(tile_j - middle.x, tile_i - middle.y, z, 0.0f);
            const float4 high = make_float4(fmin(low.x + (SIDE - 1), middle.x), fmin(low.y + (SIDE - 1), middle.y), z + last_level, 0.0f);
            Window own = window_of(poses + first_of_group + id * stride, low, high, half_columns, half_rows, first_column);
            const bool is_beside = own.left + COLUMNS <= 0 || own.left >= (int)columns;
            const bool is_above = clamp(own.top + own.rows, top_row, bottom_row) < (int)first_row;
            const bool is_below = clamp(own.top, top_row, bottom_row) >= (int)end_row;
            if (is_beside || is_above || is_below) own.run = 0;
            windows[id] = own;
            own.left = columns;
            if (id == 0) windows[count] = own;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#if JOSEPH
        FIND_RAYS(0)
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        float4 pixels[TURNS];
        if (LOADS_AHEAD) LOAD_PIXELS(windows[0])
        for (uint number = 0; number < count; number++) {
            LOCAL_POINTER float* cells = (LOCAL_POINTER float*)cell_sets[number % CELL_SETS];
            if (!LOADS_AHEAD) LOAD_PIXELS(windows[number])
            frame += frame_step;
            if (CELL_SETS == 1) barrier(CLK_LOCAL_MEM_FENCE);
#if JOSEPH
            FIND_RAYS(number + 1)
#endif
#pragma unroll
            for (int turn = 0; turn < TURNS; turn++) {
                const int row = staged_row + turn * ROWS_A_TURN;
                if ((turn + 1) * ROWS_A_TURN > ROWS && row >= windows[number].rows) continue;
#if JOSEPH
                pixels[turn] *= steps_in_row(rays[number % RAY_SETS] + staged_column, row);
#endif
                *(LOCAL_POINTER float4*)(cells + row * ROW_STRIDE + staged_column) = pixels[turn];
            }
            if (LOADS_AHEAD) LOAD_PIXELS(windows[number + 1])
            barrier(CLK_LOCAL_MEM_FENCE);
#if JOSEPH
            if (windows[number].run > 0) add_view(sums, cells, rays[number % RAY_SETS], windows[number], x, y, z, half_rows);
#else
            if (windows[number].run > 0) add_view(sums, cells, windows[number], x, y, last_level);
#endif
        }
    }
    STORE_SUMS
}
