// A group takes one row of one view.
__kernel void cosines(__global const float* restrict source, __global float* restrict target, __global const Pose* restrict poses,
                      __global const float4* restrict vectors, uint first, uint rows, uint source_rows, uint target_rows,
                      uint columns, float top, float left, float aspect_y, float aspect_z) {
    const uint view = (uint)get_group_id(0) / rows, row = (uint)get_group_id(0) % rows;
    const ulong from = ((ulong)view * source_rows + first + row) * columns, to = ((ulong)view * target_rows + row) * columns;
    for (uint column = get_local_id(0); column < columns; column += get_local_size(0)) {
        const float4 direction = ray_direction(poses + view, ray_point(poses + view, left + column, top + row));
        target[to + column] = source[from + column] * seen(vectors[view], direction.x, direction.y, direction.z)
                            / true_length(direction, aspect_y, aspect_z);
    }
}
