// A group traces a *bundle* of rays: DEPTH rows and COLUMNS columns of VIEWS neighbouring views. A thread has one column of one view.
// For one plane of voxels after another, the group stages the *patch* that its rays cross, as [line, level].
// A line of the plane is vertical, and its levels are its voxels. Both count in the packed volume, whose borders are zero.

#define THREADS (VIEWS * COLUMNS)
// A thread stages four levels of one line in each turn.
#define LINES_A_TURN (THREADS / (LEVELS / 4))
// The turns that are loaded together, before the cells are free. Few patches need more.
#define TURNS_AHEAD 4

typedef struct __attribute__((aligned(16))) {
    int first_line, first_level;
    // With no lines, the plane adds nothing.
    short lines, levels;
    // From `longest_run`.
    int run;
} Patch;

// The rays of one detector column. Vectors have first the axis that the planes are across.
typedef struct {
    float4 point, direction;
    float inverse, spread, climb;
} Sheet;

INLINE Sheet sheet_of(__global const Pose* pose, float column, bool is_along_x) {
    const float4 point = ray_point(pose, column, 0.0f), direction = ray_direction(pose, point);
    Sheet sheet;
    sheet.point = is_along_x ? point : make_float4(point.y, point.x, point.z, 0.0f);
    sheet.direction = is_along_x ? direction : make_float4(direction.y, direction.x, direction.z, 0.0f);
    sheet.inverse = 1.0f / sheet.direction.x;
    sheet.spread = pose->middle.w;
    sheet.climb = pose->down.z;
    return sheet;
}

// Where a sheet crosses a plane: its place along the plane, the z of the ray of `row`, and the step in z from row to row.
INLINE float4 crossing(Sheet sheet, float plane, float row) {
    const float along = (plane - sheet.point.x) * sheet.inverse, step = sheet.climb * fma(sheet.spread, along, 1.0f);
    return make_float4(fma(along, sheet.direction.y, sheet.point.y), fma(row, step, fma(along, sheet.direction.z, sheet.point.z)), step, 0.0f);
}

INLINE void put_four(LOCAL_POINTER float* cells, float4 four) {
    cells[0] = four.x, cells[1] = four.y, cells[2] = four.z, cells[3] = four.w;
}

__kernel RESIDENT_GROUPS(THREADS, 3) void forward(
    __global const float* restrict packed, __global float* restrict projections, __global const Pose* restrict poses,
    float aspect_y, float aspect_z, uint first_view, uint stride, uint views, uint first_held, uint rows, uint columns,
    uint width, uint height, uint depth, uint first_slice, uint slices, uint pitch, uint is_added) {
    // Groups with the same columns of BUNDLE_RUN neighbouring bundles start together, and find one another's voxels in the cache.
    const uint id = get_local_id(0), group = get_group_id(0), run = group / BUNDLE_RUN;
    const uint across = (columns + COLUMNS - 1) / COLUMNS, runs = (views + VIEWS * BUNDLE_RUN - 1) / (VIEWS * BUNDLE_RUN);
    const uint first_column = run % across * COLUMNS, top = run / across / runs * DEPTH;
    const uint first_number = (run / across % runs * BUNDLE_RUN + group % BUNDLE_RUN) * VIEWS;
    // A warp has 8 columns of 4 views, which keeps its lines close together.
    const uint column = first_column + id % 8 + id / (8 * VIEWS) * 8, number = first_number + id / 8 % VIEWS;
    const uint view = first_view + min(number, views - 1) * stride;
    const float half_columns = 0.5f * (columns - 1), place = min(column, columns - 1) - half_columns, first_row = top - 0.5f * (rows - 1);
    const float4 direction = ray_direction(poses + view, ray_point(poses + view, place, 0.0f));
    const bool is_own_along_x = fabs(direction.x) > fabs(direction.y);
    const Sheet own = sheet_of(poses + view, place, is_own_along_x);
    float sums[DEPTH];
#pragma unroll
    for (int row = 0; row < DEPTH; row++) sums[row] = 0.0f;

    __local float cells[LINES * COLUMN_STRIDE];
    __local Patch patches[THREADS];
    // Near a diagonal, some rays of a bundle step along x and some along y. The group then goes through the planes of both.
    __local int is_axis_used[2];
    if (id < 2) is_axis_used[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (number < views) atomic_max(&is_axis_used[is_own_along_x], 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    // A warp stages 32 levels of 4 lines, which fall into different banks.
    const int staged_level = (id % 8 + id / (8 * LINES_A_TURN) * 8) * 4, staged_line = id / 8 % LINES_A_TURN;
    LOCAL_POINTER float* staged_cells = cells + staged_line * COLUMN_STRIDE + staged_level;
    const float level_shift = 0.5f * (depth - 1) - first_slice + 1.0f;

    for (int is_along_x = 0; is_along_x < 2; is_along_x++) {
        const uint planes = !is_axis_used[is_along_x] ? 0 : is_along_x ? width : height, lines = is_along_x ? height : width;
        const uint plane_step = is_along_x ? pitch : pitch * (width + 3), line_step = is_along_x ? pitch * (width + 3) : pitch;
        const float middle_plane = 0.5f * (planes - 1), line_shift = 0.5f * (lines - 1) + 1.0f;
        for (uint first_plane = 0; first_plane < planes; first_plane += THREADS) {
            // Each thread finds the patch of one plane, from the outer columns of each view.
            float left = INFINITY, right = -INFINITY, low = INFINITY, high = -INFINITY, least_step = INFINITY, most_step = -INFINITY;
#pragma unroll 1
            for (uint end = 0; end < 2 * VIEWS; end++) {
                __global const Pose* pose = poses + first_view + min(first_number + end / 2, views - 1) * stride;
                const Sheet sheet = sheet_of(pose, min(first_column + end % 2 * (COLUMNS - 1), columns - 1) - half_columns, is_along_x);
                const float4 at = crossing(sheet, first_plane + id - middle_plane, first_row);
                const float last = fma(DEPTH - 1.0f, at.z, at.y);
                left = fmin(left, at.x), right = fmax(right, at.x);
                low = fmin(low, fmin(at.y, last)), high = fmax(high, fmax(at.y, last));
                least_step = fmin(least_step, at.z), most_step = fmax(most_step, at.z);
            }
            Patch found;
            found.first_line = (int)floor(left + line_shift - 0.05f);
            found.first_level = ((int)floor(low + level_shift - 0.05f) - 1) & ~3;
            const int end_line = (int)floor(right + line_shift + 0.05f) + 2, end_level = (int)floor(high + level_shift + 0.05f) + 3;
            const bool is_outside = found.first_line > (int)lines || end_line <= 1 || found.first_level > (int)slices || end_level <= 1;
            found.lines = is_outside ? 0 : min(end_line - found.first_line, LINES);
            found.levels = min(end_level - found.first_level, LEVELS);
            found.run = longest_run(least_step, most_step, false);
            barrier(CLK_LOCAL_MEM_FENCE);
            patches[id] = found;
            barrier(CLK_LOCAL_MEM_FENCE);

            for (uint plane = first_plane; plane < min(planes, first_plane + THREADS); plane++) {
                const Patch patch = patches[plane - first_plane];
                const int own_lines = staged_level < patch.levels ? patch.lines - staged_line : 0;
                // Whatever is beyond the volume is taken from its last line or its last four levels, which are zero.
                const uint start = (plane + 1) * plane_step + min((uint)(patch.first_level + staged_level), pitch - 4);
#define FOUR_LEVELS(line) \
    *(__global const float4*)(packed + (start + min((uint)(patch.first_line + staged_line + (line)), lines + 1) * line_step))
                float4 ahead[TURNS_AHEAD];
#pragma unroll
                for (int turn = 0; turn < TURNS_AHEAD; turn++)
                    ahead[turn] = turn * LINES_A_TURN < own_lines ? FOUR_LEVELS(turn * LINES_A_TURN) : make_float4(0.0f, 0.0f, 0.0f, 0.0f);
                barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
                for (int turn = 0; turn < TURNS_AHEAD; turn++)
                    if (turn * LINES_A_TURN < own_lines) put_four(staged_cells + turn * LINES_A_TURN * COLUMN_STRIDE, ahead[turn]);
#pragma unroll 1
                for (int line = TURNS_AHEAD * LINES_A_TURN; line < own_lines; line += LINES_A_TURN)
                    put_four(staged_cells + line * COLUMN_STRIDE, FOUR_LEVELS(line));
                barrier(CLK_LOCAL_MEM_FENCE);
                if (patch.lines > 0 && is_own_along_x == is_along_x) {
                    const float4 at = crossing(own, plane - middle_plane, first_row);
                    const float line = at.x + (line_shift - patch.first_line), rounded = line - 0.5f + ROUNDER, far = line - (rounded - ROUNDER);
                    const float first_level = at.y + (level_shift - patch.first_level);
                    add_line(sums, cells, (uint)as_int(rounded) - ROUNDER_BITS, make_float2(1.0f - far, far), 0, first_level, at.z, patch.run);
                }
            }
        }
    }

    if (number >= views || column >= columns) return;
#pragma unroll
    for (int row = 0; row < DEPTH; row++) {
        if (top + row >= rows) continue;
        const ulong at = ((ulong)(view - first_held) * rows + top + row) * columns + column;
        const float sum = sums[row] * level_step_length(ray_direction(poses + view, ray_point(poses + view, place, first_row + row)), aspect_y, aspect_z);
        projections[at] = is_added ? projections[at] + sum : sum;
    }
}
