// The sum of the voxels that are seen within one pixel of `column` and `row`, which count from the detector's middle. In each plane
// across the ray, those voxels lie between the four rays that are one pixel away along both axes.
INLINE float gather_pixel(__global const float* restrict volume, __global const Pose* pose, float column, float row, uint depth,
                          uint height, uint width, float lowest, float highest) {
    const float4 lead = ray_direction(pose, ray_point(pose, column, row));
    const float4 sides = make_float4((float)width, (float)height, (float)depth, 0.0f);
    const float4 counts = TURNED(sides, lead);
    const float4 middle = make_float4(0.5f * (counts.x - 1.0f), 0.5f * (counts.y - 1.0f), 0.5f * (counts.z - 1.0f), 0.0f);
    const float4 axes = make_float4(0.0f, 1.0f, 2.0f, 0.0f), order = TURNED(axes, lead);
#define STRIDE(axis) (axis == 0.0f ? (ulong)1 : axis == 1.0f ? (ulong)width : (ulong)width * height)
    const ulong plane_stride = STRIDE(order.x), one_stride = STRIDE(order.y), other_stride = STRIDE(order.z);
    const float4 columns = TURNED(pose->column, lead), rows = TURNED(pose->row, lead), depths = TURNED(pose->depth, lead);

    // Where each outer ray meets the middle plane, and how far it moves from one plane to the next.
    float2 starts[4], slopes[4];
#pragma unroll
    for (int corner = 0; corner < 4; corner++) {
        const float4 point = ray_point(pose, column + (corner % 2 ? 1.0f : -1.0f), row + (corner / 2 ? 1.0f : -1.0f));
        const float4 direction = ray_direction(pose, point), p = TURNED(point, lead), d = TURNED(direction, lead);
        slopes[corner] = make_float2(d.y / d.x, d.z / d.x);
        starts[corner] = make_float2(p.y - p.x * slopes[corner].x + middle.y, p.z - p.x * slopes[corner].y + middle.z);
    }
    float sum = 0.0f;
    for (uint plane = 0; plane < (uint)counts.x; plane++) {
        const float x = (float)plane - middle.x;
        float2 least = make_float2(INFINITY, INFINITY), most = make_float2(-INFINITY, -INFINITY);
#pragma unroll
        for (int corner = 0; corner < 4; corner++) {
            const float one = fma(x, slopes[corner].x, starts[corner].x), other = fma(x, slopes[corner].y, starts[corner].y);
            least = make_float2(fmin(least.x, one), fmin(least.y, other));
            most = make_float2(fmax(most.x, one), fmax(most.y, other));
        }
        const float first_other = OWN_ROWS ? 0.0f : fmax(ceil(least.y), 0.0f), last_other = OWN_ROWS ? 0.0f : fmin(most.y, counts.z - 1.0f);
        const float first_one = fmax(ceil(least.x), 0.0f), last_one = fmin(most.x, counts.y - 1.0f);
        for (float other = first_other; other <= last_other; other += 1.0f)
            for (float one = first_one; one <= last_one; one += 1.0f) {
                const float y = one - middle.y, z = other - middle.z;
                const float scale = quick_reciprocal(seen(depths, x, y, z) + pose->depth.w);
                const float place = (seen(columns, x, y, z) + pose->column.w) * scale;
                const float level = (seen(rows, x, y, z) + pose->row.w) * scale;
                const float weight = fmax(1.0f - fabs(place - column), 0.0f) * (OWN_ROWS ? 1.0f : fmax(1.0f - fabs(level - row), 0.0f));
                if (place >= lowest && place <= highest)
                    sum += weight * scale * scale * volume[plane * plane_stride + (uint)one * one_stride + (uint)other * other_stride];
            }
    }
    return sum;
}

// A thread takes one pixel. The first and the last row also take the rows beyond them, from `least_row` to before `end_row`.
__kernel GROUP_SIZE(THREADS) void splat(
    __global float* restrict lines, __global const float* restrict volume, __global const Pose* restrict poses, uint depth, uint height,
    uint width, uint rows, uint padded, int first_column, uint column_count, int least_row, int end_row, float middle_column,
    float lowest, float highest) {
    const uint groups_a_line = (column_count + THREADS - 1) / THREADS;
    const uint line = (uint)get_group_id(0) / groups_a_line, within = (uint)get_group_id(0) % groups_a_line * THREADS + (uint)get_local_id(0);
    if (within >= column_count) return;
    const int column = first_column + (int)within, row = line % rows;
    __global const Pose* pose = poses + line / rows;
    const float place = (float)column - middle_column;
    float sum = 0.0f;
#if OWN_ROWS
    sum = gather_pixel(volume + (ulong)row * height * width, pose, place, 0.0f, 1, height, width, lowest - middle_column, highest - middle_column);
#else
    for (int own = row == 0 ? least_row : row; own < (row + 1 == (int)rows ? end_row : row + 1); own++)
        sum += gather_pixel(volume, pose, place, (float)own - 0.5f * (float)(rows - 1), depth, height, width, lowest - middle_column, highest - middle_column);
#endif
    lines[(ulong)line * padded + (column < 0 ? column + (int)padded : column)] = sum;
}
