// A group takes one line. A witness that does not exist is NaN.

// `step` beyond `at`, or else as far before it, or else -1.
INLINE int beside(int at, int step, int length) {
    return at + step >= 0 && at + step < length ? at + step : at - step >= 0 && at - step < length ? at - step : -1;
}

INLINE float at_or_nan(__global const float* values, int place, ulong pitch) { return place < 0 ? NAN : values[place * pitch]; }

INLINE float median(const float* witnesses, int count) {
    float sorted[6];
    int known = 0;
    for (int next = 0; next < count; next++) {
        if (isnan(witnesses[next])) continue;
        int place = known++;
        for (; place > 0 && sorted[place - 1] > witnesses[next]; place--) sorted[place] = sorted[place - 1];
        sorted[place] = witnesses[next];
    }
    return known < FEWEST_WITNESSES ? NAN : 0.5f * (sorted[(known - 1) / 2] + sorted[known / 2]);
}

__kernel GROUP_SIZE(THREADS) void remove_zingers(
    __global const float* restrict source, __global float* restrict target, __global uint* replaced,
    __global const uint* restrict order, __global const uint* restrict ranks, uint views, uint held, uint first,
    uint rows, uint columns, float threshold) {
    __local float sums[THREADS];
    const uint id = get_local_id(0), number = get_group_id(0), view = number / rows, row = first + number % rows, rank = ranks[view];
    const ulong frame = (ulong)held * columns;
    __global const float* line = source + view * frame + (ulong)row * columns;

    float sum = 0.0f;
    for (uint column = id + REACH; column + REACH < columns; column += THREADS) {
        const float bend = fabs(line[column] - 0.5f * (line[column - REACH] + line[column + REACH]));
        sum += isnan(bend) ? 0.0f : fmin(bend, MOST_NOISE);
    }
    sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = THREADS / 2; step > 0; step /= 2) {
        if (id < step) sums[id] += sums[id + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float bound = threshold + DEVIATIONS * sums[0] / columns;

    const int earlier = beside(rank, -1, views), later = beside(rank, 1, views);
    const int before = earlier < 0 ? -1 : (int)order[earlier], after = later < 0 ? -1 : (int)order[later];
    for (uint column = id; column < columns; column += THREADS) {
        __global const float* down = source + view * frame + column;
        __global const float* along = source + (ulong)row * columns + column;
        const float value = line[column];
        const float witnesses[6] = {
            at_or_nan(line, beside(column, -REACH, columns), 1), at_or_nan(line, beside(column, REACH, columns), 1),
            at_or_nan(down, beside(row, -REACH, held), columns), at_or_nan(down, beside(row, REACH, held), columns),
            at_or_nan(along, before, frame), at_or_nan(along, after, frame)};
        int as_bright = 0, as_dark = 0;
#pragma unroll
        for (int which = 0; which < 4; which++) {
            as_bright += witnesses[which] >= value - bound;
            as_dark += witnesses[which] <= value + bound;
        }
        float better = NAN;
        if (isfinite(value) && as_bright + (witnesses[4] >= value - bound) + (witnesses[5] >= value - bound) <= 1) {
            better = median(witnesses, 6);
        } else if (as_bright == 0 || as_dark == 0) {
            const float one = along[order[(rank + views / 3) % views] * frame], other = along[order[(rank + 2 * views / 3) % views] * frame];
            if (fabs(one - value) <= threshold && fabs(other - value) <= threshold) better = median(witnesses, 4);
        }
        target[(ulong)number * columns + column] = isnan(better) ? value : better;
        if (!isnan(better)) atomic_add(replaced + row - first, 1u);
    }
}
