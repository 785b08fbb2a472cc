// A group takes one row of one view.
__kernel void cosines(__global const float* restrict source, __global float* restrict target, __global const Pose* restrict poses,
                      __global const uint* restrict frames, __global const float4* restrict vectors,
                      __global const float* restrict tables, uint first, uint rows,
                      uint source_rows, uint target_rows, uint columns, float top, float left, float aspect_y, float aspect_z,
                      float axis_x, float axis_y, float density, float last, uint table_stride) {
    const uint view = (uint)get_group_id(0) / rows, row = (uint)get_group_id(0) % rows;
    const ulong from = ((ulong)frames[view] * source_rows + first + row) * columns, to = ((ulong)view * target_rows + row) * columns;
    __global const float* profile = tables + (ulong)view * table_stride;
    for (uint column = get_local_id(0); column < columns; column += get_local_size(0)) {
        const float4 point = ray_point(poses + view, left + column, top + row), d = ray_direction(poses + view, point);
        const float distance = ((point.x - axis_x) * d.y - (point.y - axis_y) * d.x) / true_length(d, aspect_y, 0.0f);
        const float at = fmin(fmax(fma(distance, density, 0.5f * last), 0.0f), last);
        const int before = (int)fmin(at, last - 1.0f);
        target[to + column] = source[from + column] * seen(vectors[view], d.x, d.y, d.z) / true_length(d, aspect_y, aspect_z)
                            * mix(profile[before], profile[before + 1], at - before);
    }
}
