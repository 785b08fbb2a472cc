// Narrows `planes` to those in which start + slope plane is above `low`.
INLINE float2 above(float2 planes, float start, float slope, float low) {
    const float crossing = (low - start) / slope;
    if (slope > 0.0f) return make_float2(fmax(planes.x, crossing), planes.y);
    if (slope < 0.0f) return make_float2(planes.x, fmin(planes.y, crossing));
    return start > low ? planes : make_float2(1.0f, -1.0f);
}

// The voxel before a place that is half a voxel short, as an index into the packed volume, where all beyond is zero.
#define BEFORE(rounded, first, count) min((uint)as_int(rounded) - (ROUNDER_BITS + (first) - 1), (count) + 1)

// In an upright view, all rays of a column have one way across the slices.
__kernel RESIDENT_GROUPS(32 * COLUMNS, 3) void forward(
    __global const float* restrict packed, __global float* restrict projections, __global const Pose* restrict poses,
    float aspect_y, float aspect_z, uint first_view, uint stride, uint views, uint first_held, uint rows, uint columns,
    uint width, uint height, uint depth, uint first_slice, uint slices, uint pitch, uint is_added) {
    const uint id = get_local_id(0), group = get_group_id(0), across = (columns + COLUMNS - 1) / COLUMNS, runs = (views + VIEW_RUN - 1) / VIEW_RUN;
    const uint number = group / VIEW_RUN / across % runs * VIEW_RUN + group % VIEW_RUN, column = group / VIEW_RUN % across * COLUMNS + id / 32;
    const uint top = group / VIEW_RUN / across / runs * 32 * ROWS_EACH, first_row = top + id % 32, view = first_view + number * stride;
    if (number >= views || column >= columns || first_row >= rows) return;
    __global const Pose* pose = poses + view;
    const float place = column - 0.5f * (columns - 1), level = first_row - 0.5f * (rows - 1);
    const float4 point = ray_point(pose, place, UPRIGHT ? 0.0f : level), direction = ray_direction(pose, point);
#if UPRIGHT
#define OWN(v) LEVEL(v, direction)
#else
#define OWN(v) TURNED(v, direction)
#endif
    const float4 all_sides = make_float4(width, height, depth, 0.0f), all_counts = make_float4(width, height, slices, 0.0f);
    const float4 all_firsts = make_float4(0.0f, 0.0f, first_slice, 0.0f), all_axes = make_float4(0.0f, 1.0f, 2.0f, 0.0f);
    const float4 p = OWN(point), d = OWN(direction), counts = OWN(all_counts), firsts = OWN(all_firsts), axes = OWN(all_axes);
    const float4 middle = (OWN(all_sides) - 1.0f) * 0.5f;
#define STRIDE(axis) (axis == 2.0f ? 1u : axis == 0.0f ? pitch : pitch * (width + 3))
    const uint plane_step = STRIDE(axes.x), line_step = STRIDE(axes.y), point_step = UPRIGHT ? 1u : STRIDE(axes.z);
    const float inverse = 1.0f / d.x, spread = pose->middle.w, climb = pose->down.z;

    // A warp keeps to the same planes, so that it reads the same lines.
    float2 planes = make_float2(firsts.x, firsts.x + counts.x - 1.0f);
    const float back = -(middle.x + p.x) * inverse, start = fma(back, d.y, p.y) + middle.y;
    planes = above(above(planes, start, d.y * inverse, -1.5f), -start, -d.y * inverse, -counts.y - 0.5f);
    const float one_end = top - 0.5f * (rows - 1), other_end = one_end + (32 * ROWS_EACH - 1);
    const float lowest = UPRIGHT ? fmin(one_end * climb, other_end * climb) : 0.0f, highest = UPRIGHT ? fmax(one_end * climb, other_end * climb) : 0.0f;
    const float base = fma(back, d.z, p.z) + middle.z - firsts.z, gain = fma(back, spread, 1.0f);
    planes = above(planes, fma(highest, gain, base), fma(highest, spread, d.z) * inverse, -1.5f);
    planes = above(planes, -fma(lowest, gain, base), -fma(lowest, spread, d.z) * inverse, -counts.z - 0.5f);

    float sums[ROWS_EACH];
#pragma unroll
    for (int turn = 0; turn < ROWS_EACH; turn++) sums[turn] = 0.0f;
    const int first = planes.x > planes.y ? 0 : (int)planes.x - (int)firsts.x, last = planes.x > planes.y ? -1 : (int)planes.y - (int)firsts.x;
    // Two planes at once keep enough loads in flight.
#pragma unroll 2
    for (int plane = UPRIGHT ? first : first / 32 * 32; plane <= last; plane++) {
        const float along = (plane + firsts.x - middle.x - p.x) * inverse;
        const float side = fma(along, d.y, p.y), rounded_side = side + (middle.y - 0.5f) + ROUNDER;
        const float far = side - (rounded_side - ROUNDER - middle.y), near = 1.0f - far;
        const uint line = (plane + 1) * plane_step + BEFORE(rounded_side, 0, (uint)counts.y) * line_step;
        const float row_step = climb * fma(spread, along, 1.0f), rise = fma(along, d.z, p.z) + (middle.z - 0.5f);
#pragma unroll
        for (int turn = 0; turn < ROWS_EACH; turn++) {
            const float at = UPRIGHT ? fma(level + 32 * turn, row_step, rise) : rise, rounded = at + ROUNDER;
            const uint before = line + BEFORE(rounded, (uint)firsts.z, (uint)counts.z) * point_step;
            __global const float *own = packed + before, *next = packed + (before + line_step);
            const float low = fma(near, own[0], far * next[0]), high = fma(near, own[point_step], far * next[point_step]);
            sums[turn] += fma(at - (rounded - ROUNDER) + 0.5f, high - low, low);
        }
    }
#pragma unroll
    for (int turn = 0; turn < ROWS_EACH; turn++) {
        if (first_row + 32 * turn >= rows) continue;
        const ulong at = ((ulong)(view - first_held) * rows + first_row + 32 * turn) * columns + column;
        const float sum = sums[turn] * step_length(ray_direction(pose, ray_point(pose, place, level + 32 * turn)), aspect_y, aspect_z);
        projections[at] = is_added ? projections[at] + sum : sum;
    }
}
