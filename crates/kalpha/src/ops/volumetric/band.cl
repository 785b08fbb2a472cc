// A thread moves one column of one view up by `dropped` rows.
__kernel void move_up(__global float* band, uint capacity, uint columns, uint dropped, uint kept) {
    const uint threads = get_local_size(0), across = (columns + threads - 1) / threads, group = get_group_id(0);
    const uint column = group % across * threads + get_local_id(0);
    if (column >= columns) return;
    __global float* own = band + (ulong)(group / across) * capacity * columns + column;
    for (uint row = 0; row < kept; row++) own[(ulong)row * columns] = own[(ulong)(row + dropped) * columns];
}
