// A group takes one row of one frame. Without pixel weights, `weighted_rows` is 0.
__kernel GROUP_SIZE(THREADS) void unpad(
    __global float* restrict projections, __global const float* restrict lines, __global const uint* restrict views,
    __global const uint* restrict starts, __global const float* restrict ray_weights, __global const float* restrict pixel_weights,
    ulong start, ulong view_stride, uint row_stride, uint column_stride, uint height, uint first_row, uint rows, uint columns, uint padded,
    uint has_edges, uint has_ray_weights, uint weighted_rows) {
    const uint frame = (uint)get_group_id(0) / rows, row = (uint)get_group_id(0) % rows;
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        float sum = 0.0f;
        for (uint entry = starts[frame]; entry < starts[frame + 1]; entry++) {
            const ulong view = views[entry];
            __global const float* line = lines + start + view * view_stride + (ulong)row * row_stride;
            float value = line[column * column_stride];
            if (has_edges && column + 1 == columns)
                for (uint place = columns; place < (columns + padded) / 2; place++) value += line[place * column_stride];
            if (has_edges && column == 0)
                for (uint place = (columns + padded) / 2; place < padded; place++) value += line[place * column_stride];
            if (has_ray_weights) value *= ray_weights[view * columns + column];
            if (weighted_rows > 0) value *= pixel_weights[(view * weighted_rows + row) * columns + column];
            sum += value;
        }
        projections[((ulong)frame * height + first_row + row) * columns + column] = sum;
    }
}
