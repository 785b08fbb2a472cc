typedef struct {
    uint views[2];
    float weights[2];
} Opposite;

// A group makes one line.
__kernel GROUP_SIZE(THREADS) void mirror(
    __global const float* restrict source, __global float* restrict target, __global const Opposite* restrict opposites,
    uint rows, uint height, uint columns, uint left, uint added, float first_axis_column, float axis_slope) {
    const uint view = get_group_id(0) / rows, row = get_group_id(0) % rows;
    __global const float* own = source + ((ulong)view * height + row) * columns;
    __global float* line = target + ((ulong)view * height + row) * (columns + added);
    for (uint column = get_local_id(0); column < columns; column += THREADS) line[left + column] = own[column];

    const float edge = own[left > 0 ? 0 : columns - 1];
    const float axis_column = first_axis_column + axis_slope * row;
    for (uint number = get_local_id(0); number < added; number += THREADS) {
        const uint place = left > 0 ? number : columns + number;
        const float mirrored = fmin(fmax(2.0f * axis_column + left - place, 0.0f), (float)(columns - 1));
        const uint before = (uint)mirrored;
        const uint after = before + 1 < columns ? before + 1 : before;
        const Opposite opposite = opposites[(ulong)view * added + number];
        float sum = edge;
#pragma unroll
        for (int side = 0; side < 2; side++) {
            __global const float* other = source + ((ulong)opposite.views[side] * height + row) * columns;
            sum += opposite.weights[side] * (mix(other[before], other[after], mirrored - before) - edge);
        }
        line[place] = sum;
    }
}
