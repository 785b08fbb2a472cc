// A group takes one row. Neighbouring groups take that row of neighbouring slices, which they need of one another.

// Unlike `mix`, this is defined for a share above 1.
#define BEYOND(from, to, share) ((from) + (share) * ((to) - (from)))

__kernel GROUP_SIZE(THREADS) void ascend(
    __global float* restrict field, __global const float* volume, __global const float* next, uint has_next,
    uint slices, uint height, uint width, float step, float radius, float relaxation) {
    const uint z = (uint)get_group_id(0) % slices, y = (uint)get_group_id(0) / slices;
    const ulong area = (ulong)height * width, start = (ulong)y * width;
    __global const float* row = volume + z * area + start;
    __global const float* behind = z + 1 < slices ? row + area : has_next ? next + start : row;
    __global const float* below = y + 1 < height ? row + width : row;
    __global float* own = field + 3 * z * area + start;
    for (uint x = get_local_id(0); x < width; x += THREADS) {
        const float along_z = own[x] + step * (behind[x] - row[x]), along_y = own[area + x] + step * (below[x] - row[x]);
        const float along_x = own[2 * area + x] + step * (row[min(x + 1, width - 1)] - row[x]);
        const float length = sqrt(along_z * along_z + along_y * along_y + along_x * along_x);
        const float scale = length > radius ? radius / length : 1.0f;
        own[x] = BEYOND(own[x], along_z * scale, relaxation);
        own[area + x] = BEYOND(own[area + x], along_y * scale, relaxation);
        own[2 * area + x] = BEYOND(own[2 * area + x], along_x * scale, relaxation);
    }
}

__kernel GROUP_SIZE(THREADS) void add_transposed(
    __global float* restrict volume, __global const float* field, __global const float* previous, uint has_previous,
    uint slices, uint height, uint width, float factor, float unused, float also_unused) {
    const uint z = (uint)get_group_id(0) % slices, y = (uint)get_group_id(0) / slices;
    const ulong area = (ulong)height * width, start = (ulong)y * width;
    __global const float* own = field + 3 * z * area + start;
    __global const float* before = z > 0 ? own - 3 * area : previous + start;
    for (uint x = get_local_id(0); x < width; x += THREADS) {
        const float along_z = (z > 0 || has_previous ? before[x] : 0.0f) - own[x];
        const float along_y = (y > 0 ? own[area + x - width] : 0.0f) - own[area + x];
        const float along_x = (x > 0 ? own[2 * area + x - 1] : 0.0f) - own[2 * area + x];
        volume[z * area + start + x] += factor * (along_z + along_y + along_x);
    }
}

// Unlike `clamp`, this keeps a NaN.
INLINE float within(float value, float low, float high) { return value < low ? low : value > high ? high : value; }

__kernel GROUP_SIZE(THREADS) void descend(
    __global float* restrict volume, __global float* restrict slope, __global const float* restrict mask, uint mask_rows,
    uint width, float step, float relaxation, float low, float high) {
    const ulong start = (ulong)get_group_id(0) * width, mask_start = (ulong)((uint)get_group_id(0) % mask_rows) * width;
    for (uint x = get_local_id(0); x < width; x += THREADS) {
        const float value = volume[start + x];
        const bool is_solved = mask[mask_start + x] != 0.0f;
        const float change = is_solved ? within(value - step * slope[start + x], low, high) - value : 0.0f;
        slope[start + x] = change;
        volume[start + x] = is_solved ? within(value + relaxation * change, low, high) : value;
    }
}
