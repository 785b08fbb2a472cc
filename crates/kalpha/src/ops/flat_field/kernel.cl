// A group takes one line. The thread at the start of a run of unsound pixels repairs all of it, from the counts
// alone, so no thread waits for another's repair.

#define SMALLEST 1.17549435e-38f
enum { INTERPOLATED, OPAQUE, COPIED_LINES, LOST_LINES, KINDS };
enum { UNLIT, UNKNOWN, STARVED, BRIGHT_ONES, TALLIES };

typedef struct {
    __global const COUNT* counts;
    __global const float* dark;
    // Those of the series before the view, and of the one after it.
    __global const float* before;
    __global const float* after;
    float share, factor;
} Line;

// A row's lines in all views.
typedef struct {
    __global const COUNT* counts;
    __global const float* reference;
    __global const float* among_flats;
    __global const float* factors;
    __global const uint* order;
    uint has_factors, views, rows, columns;
} Sinogram;

#define SINOGRAM(row, order, views) \
    {counts + (ulong)(row) * columns, reference + (ulong)(skipped + (row)) * planes * columns, among_flats, factors + (row), order, has_factors, views, rows, columns}

INLINE Line line_of(Sinogram sinogram, uint view) {
    const float place = sinogram.among_flats[view];
    const ulong number = (ulong)view * sinogram.rows;
    __global const float* gains = sinogram.reference + sinogram.columns;
    const Line line = {sinogram.counts + number * sinogram.columns, sinogram.reference, gains + (uint)place * sinogram.columns,
                       gains + (uint)ceil(place) * sinogram.columns, place - floor(place), sinogram.has_factors ? sinogram.factors[number] : 1.0f};
    return line;
}

INLINE Line line_at(Sinogram sinogram, uint rank) { return line_of(sinogram, sinogram.order[rank]); }

INLINE float gain(Line line, uint column) {
    const float before = line.factor * line.before[column];
    return line.share == 0.0f ? before : before / (1.0f + line.share * (line.before[column] / line.after[column] - 1.0f));
}

INLINE float transmission(Line line, uint column) {
    const COUNT count = line.counts[column];
    if (IS_DIVIDED) return count;
    return MASKED && count == (COUNT)-1 ? NAN : ((float)count - line.dark[column]) * gain(line, column);
}

INLINE bool is_sound(float value) { return value >= SMALLEST && value < INFINITY; }
INLINE bool is_starved(float value) { return value < SMALLEST && value > -INFINITY; }

INLINE bool has_run(Line line, uint start, uint end) {
    uint length = 0;
    for (uint column = start; column < end && length < OPAQUE_PIXELS; column++)
        length = is_starved(transmission(line, column)) ? length + 1 : 0;
    return length == OPAQUE_PIXELS;
}

INLINE bool is_opaque(Sinogram sinogram, uint rank, uint start, uint end, uint drift, uint axis) {
    const Line line = line_at(sinogram, rank);
    if (!has_run(line, start, end)) return false;
    const uint from = start - min(start, drift), to = min(end + drift, sinogram.columns);
    if (!(rank > 0 && has_run(line_at(sinogram, rank - 1), from, to)) &&
        !(rank + 1 < sinogram.views && has_run(line_at(sinogram, rank + 1), from, to)))
        return false;
    const bool reads_zero = line.dark[start] > 0.0f && transmission(line, start) <= -line.dark[start] * gain(line, start);
    bool is_fixed = true;
    for (uint thirds = 1; thirds <= 2; thirds++) {
        const Line other = line_at(sinogram, (rank + thirds * sinogram.views / 3) % sinogram.views);
        if (reads_zero && !has_run(other, 0, sinogram.columns)) return false;
        for (uint column = start - min(start, 1u); column < min(end + 1, sinogram.columns); column++)
            is_fixed &= is_starved(transmission(other, column)) == is_starved(transmission(line, column));
    }
    return !is_fixed || (start <= axis && axis < end);
}

__kernel GROUP_SIZE(THREADS) void divide(
    __global float* restrict out, uint rows, uint height, uint columns, __global const COUNT* restrict counts,
    __global const float* restrict reference, __global const float* restrict among_flats,
    __global const float* restrict factors, uint has_factors, uint planes, uint skipped) {
    const uint number = get_group_id(0);
    const Sinogram sinogram = SINOGRAM(number % rows, 0, 0);
    const Line line = line_of(sinogram, number / rows);
    for (uint column = get_local_id(0); column < columns; column += THREADS)
        out[((ulong)(number / rows) * height + number % rows) * columns + column] = transmission(line, column);
}

__kernel GROUP_SIZE(THREADS) void convert(
    __global float* restrict attenuation, __global uchar* restrict blank, __global uint* repairs,
    __global const uint* restrict order, __global const uint* restrict ranks, uint views, uint rows, uint height,
    uint columns, uint drift, uint axis, __global const COUNT* restrict counts, __global const float* restrict reference,
    __global const float* restrict among_flats, __global const float* restrict factors, uint has_factors, uint planes,
    uint skipped) {
    __local uint tallies[TALLIES];
    const uint id = get_local_id(0), number = get_group_id(0), view = number / rows, row = number % rows;
    const Sinogram sinogram = SINOGRAM(row, order, views);
    const Line line = line_of(sinogram, view);
    __global float* to = attenuation + ((ulong)view * height + row) * columns;
    if (id < TALLIES) tallies[id] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    bool all_sound = true, any_bright = false;
#pragma unroll 4
    for (uint column = id; column < columns; column += THREADS) {
        const float value = transmission(line, column);
        if (is_sound(value)) {
            to[column] = -log(value);
            any_bright |= value > BRIGHT;
        } else {
            all_sound = false;
            atomic_add(tallies + (!(gain(line, column) > 0.0f) ? UNLIT : is_starved(value) ? STARVED : UNKNOWN), 1u);
        }
    }
    if (any_bright) atomic_max(tallies + BRIGHT_ONES, 1u);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint lit = columns - tallies[UNLIT], known = lit - tallies[UNKNOWN];
    const bool is_blank = known == tallies[STARVED] || 4 * known < lit || (8 * tallies[STARVED] > lit && !tallies[BRIGHT_ONES]);
    if (id == 0) blank[number] = is_blank;

    for (uint start = id; !all_sound && !is_blank && start < columns; start += THREADS) {
        if (is_sound(transmission(line, start)) || (start > 0 && !is_sound(transmission(line, start - 1)))) continue;
        uint end = start + 1;
        while (end < columns && !is_sound(transmission(line, end))) end++;
        const bool opaque = is_opaque(sinogram, ranks[view], start, end, drift, axis);
        const float before = -log(transmission(line, start > 0 ? start - 1 : end));
        const float after = end < columns ? -log(transmission(line, end)) : before;
        for (uint column = start; column < end; column++) {
            const float between = before + (after - before) * (column + 1 - start) / (end + 1 - start);
            const float half_count = fmax(fmin(0.5f * gain(line, column), MOST_OPAQUE), LEAST_OPAQUE);
            to[column] = opaque ? fmax(between, -log(half_count)) : between;
        }
        atomic_add(repairs + KINDS * row + (opaque ? OPAQUE : INTERPOLATED), end - start);
    }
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
