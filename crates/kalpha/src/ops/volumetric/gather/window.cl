// What a tile needs of one view. The pixels of that *window* are staged in local memory, as *cells*.
typedef struct __attribute__((aligned(16))) {
    // The first column, counted from that of the array and a multiple of 4, and the first row, counted from the detector's.
    int left, top;
    int rows;
    // From `longest_run`. It is 0 if the view adds nothing to the tile.
    int run;
    // As those of a pose, but columns and rows count from the window's first, and z from the tile's first slice.
    float4 column, row, depth;
} Window;

// The window of the box from `low` to `high`, with room for the rounding of any point within it.
INLINE Window window_of(__global const Pose* pose, float4 low, float4 high, float half_columns, float half_rows, int first_column) {
    float left = INFINITY, top = INFINITY, bottom = -INFINITY, least_step = INFINITY, most_step = -INFINITY;
    // Joseph's rays touch a voxel from one voxel away.
    const float4 from = low - (float)JOSEPH, to = high + (float)JOSEPH;
#pragma unroll 1
    for (int corner = 0; corner < 8; corner++) {
        const float x = corner & 1 ? to.x : from.x, y = corner & 2 ? to.y : from.y, z = corner & 4 ? to.z : from.z;
        const float scale = quick_reciprocal(seen(pose->depth, x, y, z)), row = seen(pose->row, x, y, z) * scale;
        left = fmin(left, seen(pose->column, x, y, z) * scale);
        top = fmin(top, row), bottom = fmax(bottom, row);
        least_step = fmin(least_step, pose->row.z * scale), most_step = fmax(most_step, pose->row.z * scale);
    }
    const float slack = 0.05f + 1e-6f * fmax(fabs(left), fabs(top));
    Window window;
    window.left = ((int)floor(left + half_columns - slack) - first_column) & ~3;
    window.top = (int)floor(top + half_rows - slack) - 1 - TAPS / 2;
    window.rows = min((int)floor(bottom + half_rows + slack) + 3 + TAPS / 2 - window.top, ROWS);
    window.run = longest_run(least_step, most_step, JOSEPH);
    window.column = pose->column + pose->depth * (half_columns - (first_column + window.left));
    window.row = pose->row + pose->depth * (half_rows - window.top);
    window.depth = pose->depth;
    window.column.w = fma(window.column.z, low.z, window.column.w);
    window.row.w = fma(window.row.z, low.z, window.row.w);
    window.depth.w = fma(window.depth.z, low.z, window.depth.w);
    return window;
}

// A line of a window at a voxel of the tile's first slice.
INLINE float seen_level(float4 line, float x, float y) {
    return fma(line.x, x, fma(line.y, y, line.w));
}

