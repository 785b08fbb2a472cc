// A group takes one line.
__kernel GROUP_SIZE(THREADS) void turn(
    __global const float* restrict source, __global float* restrict target, __global const float2* restrict shifts, uint first_view,
    uint capacity, uint top, uint bottom, uint first,
    uint rows, uint height, uint columns, float sine, float cosine_less_one, float pivot_row, float pivot_column) {
    const uint view = get_group_id(0) / rows, row = first + get_group_id(0) % rows;
    __global const float* frame = source + (ulong)view * capacity * columns;
    const float2 shift = shifts[first_view + view];
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        const float down = (row - pivot_row) * cosine_less_one - (column - pivot_column) * sine + shift.x;
        const float along = (column - pivot_column) * cosine_less_one + (row - pivot_row) * sine + shift.y;
        float sum = 0.0f;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const uint from = clamp((int)row + (int)floor(down) + i - 1, (int)top, (int)bottom - 1);
            __global const float* line = frame + (ulong)(from % capacity) * columns;
            float across = 0.0f;
#pragma unroll
            for (int j = 0; j < 4; j++)
                across += cubic(j, along - floor(along)) * line[clamp((int)column + (int)floor(along) + j - 1, 0, (int)columns - 1)];
            sum += cubic(i, down - floor(down)) * across;
        }
        target[((ulong)view * height + row - first) * columns + column] = sum;
    }
}
