// A group takes one line.
__kernel GROUP_SIZE(THREADS) void shear(
    __global const float* restrict source, __global float* restrict target, __global const float* restrict slopes,
    uint capacity, uint top, uint bottom, uint first, uint rows, uint height, uint columns, float pivot) {
    const uint view = get_group_id(0) / rows, row = first + get_group_id(0) % rows;
    __global const float* frame = source + (ulong)view * capacity * columns;
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        const float shift = slopes[view] * (column - pivot);
        float sum = 0.0f;
#pragma unroll
        for (int tap = 0; tap < 4; tap++) {
            const uint from = clamp((int)row + (int)floor(shift) + tap - 1, (int)top, (int)bottom - 1);
            sum += cubic(tap, shift - floor(shift)) * frame[(ulong)(from % capacity) * columns + column];
        }
        target[((ulong)view * height + row - first) * columns + column] = sum;
    }
}
