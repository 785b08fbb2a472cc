// For any geometry. A thread has one voxel, and reads its pixels through the cache.

#define PIXEL(column, row) \
    pixel(frame, (column) - first_column, columns, clamp(row, top_row, bottom_row) - (int)first_row, end_row - first_row)

__kernel RESIDENT_GROUPS(THREADS, 3) void gather($PARAMETERS) {
    BEGIN_TILE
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
    STORE_SUMS
}
