typedef struct {
    float slope;
    float lean;
    float first_shift;
} ViewShear;

// A group takes one line.
__kernel GROUP_SIZE(THREADS) void shear(
    __global const float* restrict source, __global float* restrict target, __global const ViewShear* restrict shears,
    uint capacity, uint top, uint bottom, uint first, uint rows, uint height, uint columns, float pivot) {
    const uint view = get_group_id(0) / rows, row = first + get_group_id(0) % rows;
    __global const float* frame = source + (ulong)view * capacity * columns;
    const ViewShear own = shears[view];
    const float along = own.first_shift + own.lean * row;
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        float sum = 0.0f;
        for (int j = 0; j < 4; j++) {
            const int from_column = clamp((int)column + (int)floor(along) + j - 1, 0, (int)columns - 1);
            const float down = own.slope * (from_column - pivot);
            float level = 0.0f;
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const uint from_row = clamp((int)row + (int)floor(down) + i - 1, (int)top, (int)bottom - 1);
                level += cubic(i, down - floor(down)) * frame[(ulong)(from_row % capacity) * columns + from_column];
            }
            sum += cubic(j, along - floor(along)) * level;
        }
        target[((ulong)view * height + row - first) * columns + column] = sum;
    }
}
