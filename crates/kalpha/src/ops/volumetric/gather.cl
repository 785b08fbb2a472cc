#define THREADS (SIDE * SIDE)
#define STAGERS (THREADS / COLUMNS)
#define RUN (ROWS / STAGERS)

// The pixels that a tile needs of one view. With no rows, the view adds nothing.
typedef struct {
    int left, top, columns, rows;
} Window;

#define PIXEL(column, row) \
    pixel(frame, (column) - first_column, columns, clamp(row, top_row, bottom_row) - (int)first_row, end_row - first_row)

INLINE float pixel(__global const float* restrict frame, uint column, uint columns, uint row, uint rows) {
    return column < columns && row < rows ? frame[(ulong)row * columns + column] : 0.0f;
}

// The shadow of a box, with room for the rounding of any point within it.
INLINE Window shadow(__global const Pose* pose, float4 low, float4 high, float half_columns, float half_rows) {
    float left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY;
    for (int corner = 0; corner < 8; corner++) {
        const float x = corner & 1 ? high.x : low.x, y = corner & 2 ? high.y : low.y, z = corner & 4 ? high.z : low.z;
        const float scale = 1.0f / seen(pose->depth, x, y, z);
        const float column = seen(pose->column, x, y, z) * scale, row = seen(pose->row, x, y, z) * scale;
        left = fmin(left, column), right = fmax(right, column), top = fmin(top, row), bottom = fmax(bottom, row);
    }
    const float slack = 0.05f + 1e-6f * fmax(fabs(left), fabs(top));
    Window window;
    window.left = (int)floor(left + half_columns - slack);
    window.top = (int)floor(top + half_rows - slack) - JOSEPH * (TAPS / 2);
    window.columns = min((int)floor(right + half_columns + slack) + 2 - window.left, COLUMNS);
    window.rows = min((int)floor(bottom + half_rows + slack) + 1 + JOSEPH * (TAPS / 2 + 1) - window.top, ROWS);
    return window;
}

// The most pixels between a voxel's and a ray that touches it. The ray's own axis is among those that `may_lead`.
INLINE float reach(float4 line, float4 depths, float place, float4 may_lead, float least_depth) {
    const float x = fabs(fma(-place, depths.x, line.x)), y = fabs(fma(-place, depths.y, line.y)), z = fabs(fma(-place, depths.z, line.z));
    return fmax(fmax(may_lead.x * (y + z), may_lead.y * (x + z)), may_lead.z * (x + y)) / least_depth + 1e-3f;
}

#if JOSEPH
typedef float Cell;
#else
// The line through two rows, as its value at the window's top and its slope.
typedef float2 Cell;
#endif

// In bytes, the place of a cell takes one instruction. Its row is still a sum with ROUNDER.
#define COLUMN_START(column) (((uint)(column) - ROUNDER_BITS * PITCH) * (uint)sizeof(Cell))
#define CELLS_FROM(row, start) ((__local const Cell*)((__local const char*)cells + ((uint)as_int(row) * (PITCH * (uint)sizeof(Cell)) + (start))))

// The rows of one detector column around each voxel of a thread. Of an even number, as many are before it as after.
#define ADD_TAPS(count) \
    _Pragma("unroll") for (int level = 0; level < DEPTH; level++) { \
        const float from = fma((float)level, rows_a_voxel, first - 0.5f * (count - 1)), rounded = from + ROUNDER; \
        const float away = rounded - ROUNDER - from; \
        float sum = 0.0f; \
        _Pragma("unroll") for (int tap = 0; tap < count; tap++) { \
            const float off = tap - 0.5f * (count - 1), rest = fma(-fabs(off), height_of_row, 1.0f); \
            const float share = unit_clamp(fma(off < 0.0f ? away : off > 0.0f ? -away : -fabs(away), height_of_row, rest)); \
            sum = fma(share, CELLS_FROM(rounded, start)[tap * PITCH], sum); \
        } \
        sums[level] = fma(weight, sum, sums[level]); \
    }

__kernel RESIDENT_GROUPS(THREADS, 3 + UPRIGHT) void gather(
    __global const float* restrict frames, __global float* restrict volume, __global const Pose* restrict poses,
    int first_column, int top_row, int bottom_row, float half_columns, float half_rows, float aspect_y, float aspect_z,
    uint first_view, uint stride, uint first_held, uint end_view, uint frame_rows, uint columns, uint first_row, uint end_row,
    uint width, uint height, uint depth, uint first_slice, uint end_slice, uint is_added) {
    const uint id = get_local_id(0), across = (width + SIDE - 1) / SIDE, down = (height + SIDE - 1) / SIDE, tile = get_group_id(0);
    const uint tile_j = tile % across * SIDE, tile_i = tile / across % down * SIDE, tile_k = (first_slice / DEPTH + tile / across / down) * DEPTH;
    // Half a warp is 4 x 4 voxels, which keeps its shadow narrow.
    const uint j = tile_j + id % 4 + id / 16 % 4 * 4, i = tile_i + id / 4 % 4 + id / 64 * 4;
    const float4 middle = make_float4(width - 1.0f, height - 1.0f, depth - 1.0f, 0.0f) * 0.5f;
    const float x = min(j, width - 1) - middle.x, y = min(i, height - 1) - middle.y, z = tile_k - middle.z;
    float sums[DEPTH];
#pragma unroll
    for (int level = 0; level < DEPTH; level++) sums[level] = 0.0f;

#if STAGED
    __local Cell cells[ROWS * PITCH];
    __local Window windows[THREADS];
    const float last_z = UPRIGHT ? z + (DEPTH - 1) : fmin(z + (DEPTH - 1), middle.z);
    for (uint first_of_run = first_view; first_of_run < end_view; first_of_run += THREADS * stride) {
        const uint count = min((end_view - first_of_run - 1) / stride + 1, (uint)THREADS);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < count) {
            const float4 low = make_float4(tile_j - middle.x, tile_i - middle.y, z, 0.0f);
            const float4 high = make_float4(fmin(low.x + (SIDE - 1), middle.x), fmin(low.y + (SIDE - 1), middle.y), last_z, 0.0f);
            Window own = shadow(poses + first_of_run + id * stride, low - (float)JOSEPH, high + (float)JOSEPH, half_columns, half_rows);
            if (own.left + own.columns <= first_column || own.left >= first_column + (int)columns
                || clamp(own.top + own.rows, top_row, bottom_row) < (int)first_row || clamp(own.top, top_row, bottom_row) >= (int)end_row) own.rows = 0;
            windows[id] = own;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint number = 0; number < count; number++) {
            const Window window = windows[number];
            const uint view = first_of_run + number * stride;
            __global const Pose* pose = poses + view;
            __global const float* frame = frames + (ulong)(view - first_held) * frame_rows * columns;

            // Each thread stages a run of one column. With bytes, the compiler forms its address only once.
            const int staged = id % COLUMNS, first_staged = id / COLUMNS * RUN;
            const bool is_stager = first_staged < window.rows && staged < window.columns;
            const uint source = window.left + staged - first_column, held_rows = source < columns ? end_row - first_row : 0;
            __global const char* line = (__global const char*)(frame + source);
            float values[RUN + 1];
            if (is_stager) {
#pragma unroll
                for (int row = 0; row < RUN + 1 - JOSEPH; row++) {
                    const uint held = clamp(window.top + first_staged + row, top_row, bottom_row) - first_row;
                    values[row] = held < held_rows ? *(__global const float*)(line + (ulong)held * (columns * 4u)) : 0.0f;
                }
            }
#if JOSEPH
            // Down a column, only the climb of a ray changes its step's length.
            const float4 ray = ray_direction(pose, ray_point(pose, window.left + staged - half_columns, window.top + first_staged - half_rows));
            const float inverse = quick_divide(1.0f, fmax(fabs(ray.x), fabs(ray.y))), step_x = ray.x * inverse, step_y = ray.y * aspect_y * inverse;
            const float level_square = fma(step_x, step_x, step_y * step_y), first_climb = ray.z * aspect_z * inverse;
            const float climb_a_row = pose->middle.w * pose->down.z * aspect_z * inverse;
#endif
            barrier(CLK_LOCAL_MEM_FENCE);
            if (is_stager) {
#pragma unroll
                for (int row = 0; row < RUN; row++) {
#if JOSEPH
                    const float climb = fma((float)row, climb_a_row, first_climb);
                    cells[(first_staged + row) * PITCH + staged] = values[row] * quick_sqrt(fma(climb, climb, level_square));
#else
                    const float slope = values[row + 1] - values[row];
                    cells[(first_staged + row) * PITCH + staged] = make_float2(fma(0.5f - first_staged - row, slope, values[row]), slope);
#endif
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            if (window.rows > 0) {
#if JOSEPH
                const float4 depths = pose->depth;
                const float own_depth = seen(depths, x, y, 0.0f), place = seen(pose->column, x, y, 0.0f) / own_depth;
                const float wide = reach(pose->column, depths, place, make_float4(1.0f, 1.0f, 0.0f, 0.0f), own_depth - fmax(fabs(depths.x), fabs(depths.y)));
                const int last = min((int)floor(place + half_columns + wide) - window.left, window.columns - 1);
                for (int column = max((int)ceil(place + half_columns - wide) - window.left, 0); column <= last; column++) {
                    const float4 point = ray_point(pose, window.left + column - half_columns, 0.0f), direction = ray_direction(pose, point);
                    const float4 own = make_float4(x, y, z, 0.0f);
                    const float4 p = LEVEL(point, direction), d = LEVEL(direction, direction), voxel = LEVEL(own, direction);
                    const float along = (voxel.x - p.x) * (1.0f / d.x), weight = 1.0f - fabs(fma(along, d.y, p.y) - voxel.y);
                    if (weight <= 0.0f) continue;
                    const float row_step = pose->down.z * fma(pose->middle.w, along, 1.0f), rows_a_voxel = 1.0f / row_step;
                    const float height_of_row = fabs(row_step);
                    const float first = fma(z - fma(along, d.z, p.z), rows_a_voxel, half_rows - window.top);
                    const uint start = COLUMN_START(column);
                    if (TAPS == 2 || height_of_row >= 1.0f) {
                        ADD_TAPS(2)
                    } else {
                        ADD_TAPS(TAPS)
                    }
                }
#else
                const float left = half_columns - window.left, top = half_rows - window.top - 0.5f;
                const float first_depth = seen(pose->depth, x, y, z), depth_step = UPRIGHT ? 0.0f : pose->depth.z;
                const float first_place = seen(pose->column, x, y, z), place_step = UPRIGHT ? 0.0f : pose->column.z;
                const float first_height = seen(pose->row, x, y, z), height_step = pose->row.z;
                float scale, row_at_z, near, far;
                uint start;
#pragma unroll
                for (int level = 0; level < DEPTH; level++) {
                    const float above = UPRIGHT ? level : fmin((float)level, last_z - z);
                    if (!UPRIGHT || level == 0) {
                        scale = quick_divide(1.0f, fma(above, depth_step, first_depth));
                        const float place = fma(fma(above, place_step, first_place), scale, left), rounded = place - 0.5f + ROUNDER;
                        far = (place - (rounded - ROUNDER)) * scale * scale;
                        near = fma(scale, scale, -far);
                        start = COLUMN_START((uint)as_int(rounded) - ROUNDER_BITS);
                        row_at_z = fma(first_height, scale, top);
                    }
                    const float row = fma(above, height_step * scale, row_at_z);
                    const float2 one = CELLS_FROM(row + ROUNDER, start)[0], next = CELLS_FROM(row + ROUNDER, start)[1];
                    sums[level] = fma(near, fma(row, one.y, one.x), fma(far, fma(row, next.y, next.x), sums[level]));
                }
#endif
            }
        }
    }
#else
    for (uint view = first_view; view < end_view; view += stride) {
        __global const Pose* pose = poses + view;
        __global const float* frame = frames + (ulong)(view - first_held) * frame_rows * columns;
        const float4 depths = pose->depth;
        const float own_depth = seen(depths, x, y, z), scale = 1.0f / own_depth;
        const float place = seen(pose->column, x, y, z) * scale, level = seen(pose->row, x, y, z) * scale;
#if JOSEPH
        const float4 own = make_float4(x, y, z, 0.0f), to_voxel = ray_direction(pose, own);
        const float lead = fmax(fmax(fabs(to_voxel.x), fabs(to_voxel.y)), fabs(to_voxel.z)) - 2.0f * pose->middle.w - 1e-5f;
        const float4 may_lead = make_float4(fabs(to_voxel.x) < lead ? 0.0f : 1.0f, fabs(to_voxel.y) < lead ? 0.0f : 1.0f, fabs(to_voxel.z) < lead ? 0.0f : 1.0f, 0.0f);
        const float least_depth = own_depth - fabs(depths.x) - fabs(depths.y) - fabs(depths.z);
        const float wide = reach(pose->column, depths, place, may_lead, least_depth), high = reach(pose->row, depths, level, may_lead, least_depth);
        const int left = max((int)ceil(place + half_columns - wide), 0), right = min((int)floor(place + half_columns + wide), (int)columns - 1);
        const int bottom = min((int)floor(level + half_rows + high), (int)end_row - 1);
        for (int row = max((int)ceil(level + half_rows - high), 0); row <= bottom; row++)
            for (int column = left; column <= right; column++) {
                const float4 point = ray_point(pose, column - half_columns, row - half_rows), direction = ray_direction(pose, point);
                const float4 off = point - own, p = TURNED(off, direction), d = TURNED(direction, direction);
                const float inverse = quick_divide(1.0f, d.x), along = -p.x * inverse;
                const float weight = unit_clamp(1.0f - fabs(fma(along, d.y, p.y))) * unit_clamp(1.0f - fabs(fma(along, d.z, p.z)));
                if (weight > 0.0f) sums[0] += weight * fabs(inverse) * true_length(direction, aspect_y, aspect_z) * frame[(ulong)row * columns + column];
            }
#else
        const int column = (int)floor(place + half_columns), row = (int)floor(level + half_rows);
        const float right = place + (half_columns - column), lower = level + (half_rows - row);
        const float above = mix(PIXEL(column, row), PIXEL(column + 1, row), right), below = mix(PIXEL(column, row + 1), PIXEL(column + 1, row + 1), right);
        sums[0] += mix(above, below, lower) * scale * scale;
#endif
    }
#endif

#pragma unroll
    for (int level = 0; level < DEPTH; level++) {
        const uint k = tile_k + level;
        if (j < width && i < height && k >= first_slice && k < end_slice) {
            const ulong at = ((ulong)(k - first_slice) * height + i) * width + j;
            volume[at] = is_added ? volume[at] + sums[level] : sums[level];
        }
    }
}
