// A group makes one line.
__kernel GROUP_SIZE(THREADS) void bin(
    __global const float* restrict source, __global float* restrict target, uint tall, uint wide, uint height, uint columns,
    uint rows, uint side) {
    const uint view = get_group_id(0) / rows, row = get_group_id(0) % rows;
    __global const float* lines = source + ((ulong)view * tall + row * side) * wide;
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        float sum = 0.0f;
        for (uint i = 0; i < side; i++)
            for (uint j = 0; j < side; j++) sum += lines[(ulong)i * wide + column * side + j];
        target[((ulong)view * height + row) * columns + column] = sum / ((float)side * side);
    }
}
