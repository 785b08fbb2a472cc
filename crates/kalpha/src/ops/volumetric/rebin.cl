typedef struct { float column, views_later, slope_of_row; } RebinnedColumn;
typedef struct { int view; float fraction, to_next; } Step;

// A group makes the rows of one rebinned view.
__kernel void rebin(__global const float* restrict source, __global float* restrict target,
                    __global const RebinnedColumn* restrict table, __global const Step* restrict steps,
                    uint views, uint source_rows, uint source_columns, uint target_rows, uint columns,
                    uint first, uint rows, uint margin, float top) {
    const uint view = get_group_id(0);
    const ulong frame_length = (ulong)source_rows * source_columns;
    for (uint column = get_local_id(0); column < columns; column += get_local_size(0)) {
        const RebinnedColumn own = table[column];
        const float whole_steps = floor(own.views_later);
        const Step step = steps[(int)(view + margin) + (int)whole_steps];
        const float beyond = fma(step.to_next, own.views_later - whole_steps, step.fraction);
        const int before = clamp(step.view + (int)floor(beyond), 0, (int)views - 2);
        const float share = beyond - (before - step.view);
        const float place = fmin(fmax(own.column, 0.0f), source_columns - 1.0f);
        for (uint row = 0; row < rows; row++) {
            __global const float* line = source + before * frame_length + (ulong)(first + row) * source_columns;
            float sum = 0.0f;
            for (int tap = 0; tap < 4; tap++) {
                const int at = clamp((int)place + tap - 1, 0, (int)source_columns - 1);
                sum += cubic(tap, place - floor(place)) * mix(line[at], line[frame_length + at], share);
            }
            const float slope = (top + row) * own.slope_of_row;
            target[((ulong)view * target_rows + row) * columns + column] = sum * rsqrt(fma(slope, slope, 1.0f));
        }
    }
}
