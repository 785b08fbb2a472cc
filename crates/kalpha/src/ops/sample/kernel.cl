__kernel GROUP_SIZE(THREADS) void sample(__global const float* restrict image, __global const float* restrict points,
                                         __global float* restrict values, ulong count, uint first, uint second,
                                         uint third, uint clamped) {
    const ulong point = get_global_id(0);
    if (point >= count) return;
    const uint shape[3] = {first, second, third};
    const float beyond = clamped ? 0.0f : 1.0f;
    float at[AXES], sum = 0.0f;
#pragma unroll
    for (int axis = 0; axis < AXES; axis++) {
        const float given = points[point * AXES + axis];
        if (given != given) sum = NAN;
        at[axis] = fmin(fmax(given, -beyond), shape[axis] - 1 + beyond);
    }
#pragma unroll
    for (int corner = 0; corner < 1 << AXES; corner++) {
        ulong place = 0;
        float weight = 1.0f;
#pragma unroll
        for (int axis = 0; axis < AXES; axis++) {
            const int upper = corner >> axis & 1;
            const float fraction = at[axis] - floor(at[axis]);
            const uint pixel = (int)floor(at[axis]) + upper;
            weight *= pixel >= shape[axis] ? 0.0f : upper ? fraction : 1.0f - fraction;
            place = place * shape[axis] + pixel;
        }
        // A pixel without weight is not read, so that a NaN does not spread.
        if (weight != 0.0f) sum += weight * image[place];
    }
    values[point] = sum;
}
