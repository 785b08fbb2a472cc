#define EACH_COLUMN for (int column = get_local_id(0); column < (int)columns; column += THREADS)

INLINE float ray_weight(
    __global const float* restrict weights, __global const float* restrict data, int column, int columns, float share, float typical) {
    if (share == 0.0f) return weights[column];
    const float smoothing[7] = {SMOOTHING};
    float expected = 0.0f;
#pragma unroll
    for (int tap = 0; tap < 7; tap++) expected += smoothing[tap] * data[clamp(column + tap - 3, 0, columns - 1)];
    return weights[column] / (share * exp(fmin(expected - typical, MOST_EXPONENT)) + (1.0f - share));
}

// A group takes one row at a time. It sums the filter's terms from the smoothest on, by Horner's rule.
__kernel GROUP_SIZE(THREADS) void step_duals(
    __global float* restrict all_duals, __global float* restrict all_residuals, __global const float* restrict all_data,
    __global const float* restrict all_weights, __global const float* restrict factors, __global float* long_rows, uint lines,
    uint rows, uint held_rows, uint weight_rows, uint columns, uint octaves, float relaxation, float share, float typical) {
#if LOCAL_ROW
    __local float copies[2 * LOCAL_ROW];
#else
    __global float* copies = long_rows + (ulong)get_group_id(0) * 2 * columns;
#endif
    for (uint line = get_group_id(0); line < lines; line += get_num_groups(0)) {
        const ulong view = line / rows, start = (view * held_rows + line % rows) * columns;
        __global float *duals = all_duals + start, *residual = all_residuals + start;
        __global const float *data = all_data + start, *weights = all_weights + (weight_rows == 1 ? view * columns : start);
        uint from = 0;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        EACH_COLUMN {
            const float weight = ray_weight(weights, data, column, columns, share, typical);
            const float value = -sqrt(fmin(weight, 1.0f)) * residual[column] - duals[column] / fmax(weight, 1.0f);
            residual[column] = value;
            copies[column] = factors[octaves - 1] * value;
        }
        for (int octave = (int)octaves - 2; octave >= 0; octave--) {
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            const uint to = columns - from;
            const int apart = 1 << octave;
            const float factor = factors[octave];
            EACH_COLUMN {
                const int left = max(column - apart, apart - 1 - column);
                const int right = min(column + apart, 2 * (int)columns - 1 - column - apart);
                const float smoothed = 0.5f * copies[from + column] + 0.25f * (copies[from + left] + copies[from + right]);
                copies[to + column] = factor * residual[column] + smoothed;
            }
            from = to;
        }
        EACH_COLUMN {
            const float scale = sqrt(fmin(ray_weight(weights, data, column, columns, share, typical), 1.0f));
            const float dual = duals[column], change = copies[from + column];
            residual[column] = scale * (dual + 2.0f * change);
            duals[column] = dual + relaxation * change;
        }
    }
}
