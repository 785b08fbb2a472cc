typedef struct {
    float corner[3], fast[3], slow[3];
    uint start, strides[2];
} Panel;

__kernel GROUP_SIZE(THREADS) void solid_angles(
    __global float* restrict weights, __global float* restrict background, __global const uint* restrict panels,
    __global const Panel* restrict geometry, __global const float* restrict rings, uint count, uint ring_count, float share_x,
    float share_y, float everywhere, float ring_scale, float entries_per_turn) {
    const uint place = get_global_id(0);
    if (place >= count || panels[place] == GAP) return;
    const Panel panel = geometry[panels[place]];
    const uint within = place - panel.start;
    const float column = (float)(within % panel.strides[1] / panel.strides[0]) + 0.5f;
    const float row = (float)(within / panel.strides[1]) + 0.5f;
    float position[3];
    float squared_distance = 0.0f, volume = 0.0f;
#pragma unroll
    for (uint axis = 0; axis < 3; axis++) {
        const uint next = (axis + 1) % 3, last = (axis + 2) % 3;
        position[axis] = panel.corner[axis] + column * panel.fast[axis] + row * panel.slow[axis];
        squared_distance += position[axis] * position[axis];
        volume += position[axis] * (panel.fast[next] * panel.slow[last] - panel.fast[last] * panel.slow[next]);
    }
    const float inverse = 1.0f / sqrt(squared_distance);
    const float x = position[0] * inverse, y = position[1] * inverse, z = position[2] * inverse;
    const float weight = fabs(volume) * inverse / squared_distance * fmax(1.0f - share_x * x * x - share_y * y * y, 0.0f);
    weights[place] = weight;

    const float entry = sqrt(x * x + y * y + (z - 1.0f) * (z - 1.0f)) * entries_per_turn;
    const uint below = min((uint)entry, ring_count - 2);
    const float ring = rings[below] + (entry - (float)below) * (rings[below + 1] - rings[below]);
    background[place] = everywhere + weight * ring_scale * ring;
}
