// A group takes one line. The thread at the start of a run of unsound pixels repairs all of it, from the counts
// alone, so no thread waits for another.

#define SMALLEST 1.17549435e-38f
enum { INTERPOLATED, OPAQUE, COPIED_LINES, LOST_LINES, KINDS };

typedef struct {
    __global const COUNT* counts;
    __global const float* dark;
    __global const float* gain;
} Line;

INLINE float transmission(Line line, uint column) {
    return ((float)line.counts[column] - line.dark[column]) * line.gain[column];
}

INLINE bool is_sound(float value) { return value >= SMALLEST && value < INFINITY; }

INLINE uint starved(Line line, uint start, uint end) {
    uint count = 0;
    for (uint column = start; column < end; column++) {
        const float value = transmission(line, column);
        count += value < SMALLEST && value > -INFINITY;
    }
    return count;
}

__kernel GROUP_SIZE(THREADS) void convert(
    __global float* restrict attenuation, __global uchar* restrict blank, __global uint* repairs,
    __global const uint* restrict order, __global const uint* restrict ranks, uint views, uint rows, uint height,
    uint columns, __global const COUNT* restrict counts, __global const float* restrict reference, uint drift) {
    const uint number = get_group_id(0), view = number / rows, row = number % rows;
    const Line line = {counts + (ulong)number * columns, reference + 2 * row * columns, reference + (2 * row + 1) * columns};
    __global float* to = attenuation + ((ulong)view * height + row) * columns;

    bool all_sound = true, is_blank = false;
#pragma unroll 4
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        const float value = transmission(line, column);
        if (is_sound(value)) to[column] = -log(value);
        else all_sound = false;
    }

    for (uint start = get_local_id(0); !all_sound && start < columns; start += THREADS) {
        if (is_sound(transmission(line, start)) || (start > 0 && !is_sound(transmission(line, start - 1)))) continue;
        uint end = start + 1;
        while (end < columns && !is_sound(transmission(line, end))) end++;
        is_blank = end - start == columns;
        if (is_blank) break;

        bool opaque = false;
        if (starved(line, start, end) >= OPAQUE_PIXELS) {
            for (int away = -1; away <= 1; away += 2) {
                const uint rank = ranks[view] + away;
                if (rank >= views) continue;
                const Line other = {counts + ((ulong)order[rank] * rows + row) * columns, line.dark, line.gain};
                opaque |= starved(other, start - min(start, drift), min(end + drift, columns)) > 0;
            }
        }
        const float before = -log(transmission(line, start > 0 ? start - 1 : end));
        const float after = end < columns ? -log(transmission(line, end)) : before;
        for (uint column = start; column < end; column++) {
            const float between = before + (after - before) * (column + 1 - start) / (end + 1 - start);
            const float half_count = fmax(fmin(0.5f * line.gain[column], MOST_OPAQUE), LEAST_OPAQUE);
            to[column] = opaque ? fmax(between, -log(half_count)) : between;
        }
        atomic_add(repairs + KINDS * row + (opaque ? OPAQUE : INTERPOLATED), end - start);
    }
    if (get_local_id(0) == 0) blank[number] = is_blank;
}

__kernel GROUP_SIZE(THREADS) void copy_blank_lines(
    __global float* attenuation, __global const uchar* restrict blank, __global uint* repairs,
    __global const uint* restrict order, __global const uint* restrict ranks, uint views, uint rows, uint height,
    uint columns) {
    const uint number = get_group_id(0), view = number / rows, row = number % rows;
    if (!blank[number]) return;
    uint source = view;
    for (uint k = 2; k < 2 * FURTHEST_VIEW + 2 && source == view; k++) {
        const uint rank = k % 2 ? ranks[view] + k / 2 : ranks[view] - k / 2;
        if (rank < views && !blank[order[rank] * rows + row]) source = order[rank];
    }
    for (uint column = get_local_id(0); column < columns; column += THREADS)
        attenuation[((ulong)view * height + row) * columns + column] = attenuation[((ulong)source * height + row) * columns + column];
    if (get_local_id(0) == 0) atomic_add(repairs + KINDS * row + (source == view ? LOST_LINES : COPIED_LINES), 1u);
}
