// A *cell* is a value for each slice of the batch. A *team* of threads takes a cell as whole cache lines, and the
// first-level cache, whose speed is the limit, does the sharing between neighbouring rays or voxels.

#define FOURS (BATCH / 4)
#define PARTS (FOURS / TEAM)
#define TEAMS (BACKWARD_THREADS / TEAM)
// Lines that a ray, and rays that a team of `backward`, loads before it uses the first.
#define STEPS 4
#define TAPS 4
#define ONE (1 << FRACTION_BITS)
#define EACH(name, count) _Pragma("unroll") for (int name = 0; name < (count); name++)

typedef struct __attribute__((aligned(16))) {
    long start;
    int slope;
    float length;
} Ray;

typedef struct __attribute__((aligned(16))) {
    float numerator[3], growth, denominator[2], spread[2], nearness, slack;
    long step;
    Ray ray;
} View;

INLINE Ray ray_at(View view, __global const Ray* restrict rays, uint column) {
    if (FAN) return rays[column];
    view.ray.start += column * view.step;
    return view.ray;
}

// Stores what a thread has of a cell into the first `count` of the slices from `to` on.
INLINE void unpack(const float4* parts, float scale, __global float* to, ulong slice_pitch, uint count) {
    EACH(part, PARTS) {
        const uint slice = 4 * (get_local_id(0) % TEAM + part * TEAM);
        if (slice < count) to[slice * slice_pitch] = parts[part].x * scale;
        if (slice + 1 < count) to[(slice + 1) * slice_pitch] = parts[part].y * scale;
        if (slice + 2 < count) to[(slice + 2) * slice_pitch] = parts[part].z * scale;
        if (slice + 3 < count) to[(slice + 3) * slice_pitch] = parts[part].w * scale;
    }
}

// A group fills one line of cells.
__kernel GROUP_SIZE(THREADS) void pack(
    __global const float* restrict source, __global float4* restrict cells, ulong slice_pitch, ulong line_pitch,
    uint first_slice, uint count, uint first_line, uint stride, uint lines, uint length, uint border, uint pitch) {
    const uint number = first_line + get_group_id(0) * stride, line = number - border;
    __global const float* from = source + first_slice * slice_pitch + line * line_pitch;
    // Eight neighbouring threads read a whole sector, and two such eights write one.
    for (uint id = get_local_id(0); id < (pitch + 7) / 8 * 8 * FOURS; id += THREADS) {
        const uint cell = id / (8 * FOURS) * 8 + id % 8, four = id / 8 % FOURS, at = cell - border;
        float values[4];
        EACH(n, 4) values[n] = line < lines && at < length && 4 * four + n < count ? from[(4 * four + n) * slice_pitch + at] : 0.0f;
        if (cell < pitch) cells[((ulong)number * pitch + cell) * FOURS + four] = make_float4(values[0], values[1], values[2], values[3]);
    }
}

// A team takes a ray, and a group `across` columns of some neighbouring views, which cross the slice in step.
__kernel RESIDENT_GROUPS(FORWARD_THREADS, 2) void forward(
    __global const float4* restrict cells, __global float* restrict projections, __global const View* restrict all_views,
    __global const Ray* restrict table, uint views, uint columns, uint height, uint width, uint pitch, uint first_view,
    uint stride, uint rows, uint first_row, uint count, uint across) {
    const uint team = get_local_id(0) / TEAM, blocks = (columns + across - 1) / across;
    const uint column = (uint)get_group_id(0) % blocks * across + team % across;
    const ulong view = ((uint)get_group_id(0) / blocks * (FORWARD_THREADS / TEAM / across) + team / across) * (ulong)stride + first_view;
    const uint own_view = min(view, (ulong)(views - 1));
    const Ray ray = ray_at(all_views[own_view], table + (ulong)own_view * columns, min(column, columns - 1));
    const bool is_steep = ray.length > 0.0f;
    const uint lines = is_steep ? height : width, length = is_steep ? width : height;
    const uint line_pitch = is_steep ? pitch : 1, next = is_steep ? 1 : pitch;
    __global const float4* own = cells + get_local_id(0) % TEAM;

    // A position has 32 bits of fraction here, so that it parts into two registers.
    long position = ray.start * (1 << (32 - FRACTION_BITS));
    float4 sums[PARTS];
    EACH(part, PARTS) sums[part] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    for (uint first_line = 1; first_line <= max(height, width); first_line += STEPS) {
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(step, STEPS) {
            const uint line = first_line + step, before = (uint)(position >> 32);
            const float fraction = (float)(uint)position * (1.0f / 4294967296.0f);
            // The first cell and both of its neighbours are in the border.
            const uint cell = before <= length && line <= lines ? line * line_pitch + before * next : 0;
            EACH(part, PARTS) {
                sums[part] += own[(ulong)cell * FOURS + part * TEAM] * (1.0f - fraction);
                sums[part] += own[(ulong)(cell + next) * FOURS + part * TEAM] * fraction;
            }
            position += (long)ray.slope * (1 << (32 - FRACTION_BITS));
        }
    }
    if (view < views && column < columns)
        unpack(sums, fabs(ray.length), projections + (view * rows + first_row) * columns + column, columns, count);
}

// Adds a filtered row to a team's voxels. It is periodic, and counts as zero more than half its padding beyond the
// detector.
INLINE void add_filtered(float4 sums[4][PARTS], View view, __global const float4* own, float j, float i, uint columns, uint length) {
    EACH(n, 4) {
        const float own_j = j + (n % 2 - 0.5f), own_i = i + (n / 2 - 0.5f);
        const float inverse = 1.0f / (view.denominator[1] * own_i + (view.denominator[0] * own_j + 1.0f));
        const float seen = (view.numerator[2] * own_i + (view.numerator[1] * own_j + view.numerator[0])) * inverse;
        const float margin = (length - columns) / 2, within = clamp(seen, -margin, length - margin - 1.0f);
        const float before = floor(within), scale = within == seen ? inverse * inverse : 0.0f;
        const int bin = (int)before;
        EACH(part, PARTS) {
            sums[n][part] += own[(bin < 0 ? bin + length : bin) * FOURS + part * TEAM] * ((before + 1.0f - within) * scale);
            sums[n][part] += own[(bin < -1 ? bin + 1 + length : bin + 1) * FOURS + part * TEAM] * ((within - before) * scale);
        }
    }
}

// Adds one ray to a team's voxels, the first of which is in `row` and `column`.
INLINE void add_ray(float4 sums[4][PARTS], Ray ray, float scale, const float4* cell, uint row, uint column) {
    const bool is_steep = ray.length > 0.0f;
    const uint along = is_steep ? row : column, across = is_steep ? column : row;
    const float first = (int)((across + 1) * ONE - (uint)ray.start - (uint)ray.slope * along), slope = ray.slope;
    const float right = is_steep ? ONE : -slope, down = is_steep ? -slope : ONE, length = fabs(ray.length) * scale;
    EACH(n, 4) {
        const float distance = n == 0 ? first : first + (n == 1 ? right : n == 2 ? down : right + down);
        const float weight = unit_clamp(length - fabs(distance) * (length * (1.0f / ONE)));
        EACH(part, PARTS) sums[n][part] += cell[part] * weight;
    }
}

// A group takes a tile, and a team 2 x 2 voxels of it, which share most of their rays. A view has `length` cells.
__kernel RESIDENT_GROUPS(BACKWARD_THREADS, BACKWARD_GROUPS) void backward(
    __global const float4* restrict cells, __global float* restrict volume, __global const View* restrict all_views,
    __global const Ray* restrict table, uint views, uint columns, uint height, uint width, uint length, uint first_view,
    uint stride, uint first_slice, uint count) {
    // Weights are kept below 1, since to clamp them there costs nothing.
    const float SCALE = FILTERED ? 1.0f : 1.0f / (1 << 20);
    const uint team = get_local_id(0) / TEAM, blocks = (width + 2 * TEAMS_ABREAST - 1) / (2 * TEAMS_ABREAST);
    const uint left = 2 * (get_group_id(0) % blocks * TEAMS_ABREAST + team % TEAMS_ABREAST);
    const uint top = 2 * (get_group_id(0) / blocks * (TEAMS / TEAMS_ABREAST) + team / TEAMS_ABREAST);
    const uint column = min(left, width - 1), row = min(top, height - 1);
    const float j = column + 1.0f - 0.5f * width, i = row + 1.0f - 0.5f * height;

    float4 sums[4][PARTS];
    EACH(n, 4) EACH(part, PARTS) sums[n][part] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);

    for (uint number = first_view; number < views; number += stride) {
        const View view = all_views[number];
        __global const float4* own = cells + (ulong)number * length * FOURS + get_local_id(0) % TEAM;
        if (FILTERED) {
            add_filtered(sums, view, own, j, i, columns, length);
            continue;
        }
        const float distance = FAN ? view.denominator[1] * i + (view.denominator[0] * j + 1.0f) : 1.0f;
        const float inverse = FAN ? 1.0f / distance : 1.0f;
        const float seen = (view.numerator[2] * i + (view.numerator[1] * j + view.numerator[0])) * inverse;
        // Four voxels reach further than one by half their extent across the rays.
        const float spread_j = fabs(view.spread[0] + (FAN ? view.growth * j : 0.0f));
        const float spread_i = fabs(view.spread[1] + (FAN ? view.growth * i : 0.0f));
        const float spread = fmax(spread_j, spread_i) + 0.5f * (spread_j + spread_i);
        const float reach = (FAN ? spread * inverse / (distance - 2.0f * view.nearness) : spread) + view.slack;
        const int end = min((int)ceil(seen + reach), (int)columns);
        for (int first = max((int)ceil(seen - reach), 0); first < end; first += TAPS) {
            float4 loaded[TAPS][PARTS];
            Ray rays[TAPS];
            EACH(tap, TAPS) {
                const uint bin = min(first + tap, end - 1);
                rays[tap] = ray_at(view, table + (ulong)number * columns, bin);
                EACH(part, PARTS) loaded[tap][part] = own[bin * FOURS + part * TEAM];
            }
            // The last tap is seldom needed, and the others nearly always.
            EACH(tap, TAPS) if (tap < TAPS - 1 || first + tap < end)
                add_ray(sums, rays[tap], first + tap < end ? SCALE : 0.0f, loaded[tap], row, column);
        }
    }

    const ulong area = (ulong)height * width;
    EACH(n, 4) if (top + n / 2 < height && left + n % 2 < width)
        unpack(sums[n], 1.0f / SCALE, volume + first_slice * area + (ulong)(top + n / 2) * width + left + n % 2, area, count);
}
