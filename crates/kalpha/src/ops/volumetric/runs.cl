// Adds a vertical line of DEPTH samples to the sums of a thread, by bilinear interpolation in local memory.
//
// The line lies between two columns of cells, and its samples are `step` rows apart. If that is near 1, a *run* of samples
// stays within one row of as many consecutive rows. Then the columns are mixed once for each row, and one address serves the run.
// The cells of a row are COLUMN_STRIDE apart, and those of a column ROW_STRIDE.

// The longest run whose samples drift by at most half a row from its middle to its ends, for steps from `least` to `most`.
// Weights that reach a whole step to each side, and not one row, leave less room for drift.
INLINE int longest_run(float least, float most, bool reaches_a_step) {
#define FITS(run) ((1.0f - least) * (run - 1) <= 1.0f && (most - 1.0f) * (run - 1 + 2 * reaches_a_step) <= 1.0f)
    return FITS(16) ? 16 : FITS(8) ? 8 : FITS(4) ? 4 : 1;
}

// The cell of a `column` in a row that is still a sum with ROUNDER. In bytes, that takes one instruction.
INLINE LOCAL_POINTER const float* cell_at(LOCAL_POINTER const float* cells, uint column, float rounded_row) {
    const uint start = (column * COLUMN_STRIDE - ROUNDER_BITS * ROW_STRIDE) * 4u;
    return (LOCAL_POINTER const float*)((LOCAL_POINTER const char*)cells + ((uint)as_int(rounded_row) * (ROW_STRIDE * 4u) + start));
}

INLINE float mixed(LOCAL_POINTER const float* cell, int row, float2 weights) {
    return fma(weights.x, cell[row * ROW_STRIDE], weights.y * cell[row * ROW_STRIDE + COLUMN_STRIDE]);
}

// `row` is half a row short of the sample.
INLINE float interpolated(LOCAL_POINTER const float* cells, uint column, float2 weights, float row) {
    const float rounded = row + ROUNDER;
    LOCAL_POINTER const float* cell = cell_at(cells, column, rounded);
    const float upper = mixed(cell, 0, weights), lower = mixed(cell, 1, weights);
    return fma(row - (rounded - ROUNDER) + 0.5f, lower - upper, upper);
}

INLINE void add_in_runs(float* sums, LOCAL_POINTER const float* cells, uint column, float2 weights, LOCAL_POINTER const float* level_weights,
                        float first_row, float step, const int run) {
    const float middle = 0.5f * (run - 1), drift = step - 1.0f;
#pragma unroll
    for (int first = 0; first < DEPTH; first += run) {
        const float row = fma(first + middle, step, first_row - middle), rounded = row + ROUNDER, away = row - (rounded - ROUNDER);
        LOCAL_POINTER const float* cell = cell_at(cells, column, rounded);
        float own = mixed(cell, 0, weights), rise_before = own - mixed(cell, -1, weights);
#pragma unroll
        for (int level = 0; level < run; level++) {
            const float next = mixed(cell, level + 1, weights), rise = next - own;
            const float after = unit_clamp(fma(level - middle, drift, away)), before = unit_clamp(fma(middle - level, drift, -away));
            const float sum = sums[first + level], sample = fma(after, rise, fma(-before, rise_before, WEIGHS_LEVELS ? own : sum + own));
            sums[first + level] = WEIGHS_LEVELS ? fma(level_weights[first + level], sample, sum) : sample;
            own = next;
            rise_before = rise;
        }
    }
}

// `weights` are those of the two columns, and `run` is from `longest_run`. It reads one row more on each side than the samples lie between.
// With WEIGHS_LEVELS, each sample is also multiplied by one of the `level_weights`.
INLINE void add_line(float* sums, LOCAL_POINTER const float* cells, uint column, float2 weights, LOCAL_POINTER const float* level_weights,
                     float first_row, float step, int run) {
    if (run == 16) add_in_runs(sums, cells, column, weights, level_weights, first_row, step, 16);
    else if (run == 8) add_in_runs(sums, cells, column, weights, level_weights, first_row, step, 8);
    else if (run == 4) add_in_runs(sums, cells, column, weights, level_weights, first_row, step, 4);
    else {
#pragma unroll
        for (int level = 0; level < DEPTH; level++) {
            const float sample = interpolated(cells, column, weights, fma((float)level, step, first_row - 0.5f));
            sums[level] += WEIGHS_LEVELS ? level_weights[level] * sample : sample;
        }
    }
}

