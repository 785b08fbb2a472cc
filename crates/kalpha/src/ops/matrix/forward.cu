// A step is a line of voxels, and a launch takes the lines of one segment. A tile is those rays of four views that cross
// one *gate* in the segment's middle line, at most four of each. A group has GATES gates side by side, for one bundle of views.

#define QUARTETS (THREADS / 32 * TILES / GATES)

struct __align__(16) Comb {
    long long start, step;
    int slope;
    float height;
    uint view, is_reversed;
};

struct __align__(16) Gates {
    long long left;
    uint width, bundle_and_steepness;
};

struct Forward {
    const uint4* cells;
    long long left;
    int middle, reach, lines, length;
    uint line_pitch, next, width, own_left;
    int bundle_slopes[2], own_slopes[2], slopes[2];
    uint positions[TILES][2];
    float heights[2];

    __forceinline__ void look_ahead(int) {}

    __forceinline__ Line line(int step) const {
        const int away = step - reach, number = middle + away;
        const int first = left + (long long)(away < 0 ? bundle_slopes[1] : bundle_slopes[0]) * away >> FRACTION_BITS;
        const int count = (GATES * width + (uint)(bundle_slopes[1] - bundle_slopes[0]) * abs(away) >> FRACTION_BITS) + 3;
        return {cells + (ulong)(number + 1) * line_pitch * CHUNKS, next * (16 * CHUNKS), (uint)first, number < lines && away < reach ? (uint)clamp(first + count, 0, length + 1) : 0};
    }

    // Differences of positions are small, so their low 32 bits are enough.
    struct Step {
        uint away, window, lowest;
    };

    __forceinline__ Step step(int first_step, int step) const {
        const bool is_before = first_step < reach;
        const uint away = first_step - reach + step;
        return {away, (uint)left + (is_before ? bundle_slopes[1] : bundle_slopes[0]) * away & -ONE, own_left + (is_before ? own_slopes[1] : own_slopes[0]) * away};
    }

    __forceinline__ Taps taps(const Step& step, int tile) const {
        const uint first = step.lowest + tile * width & -ONE;
        Taps taps = {first - step.window >> FRACTION_BITS};
        EACH(which, 2) {
            const float distance = (int)(positions[tile][which] + slopes[which] * step.away - first), fall = heights[which] * (1.0f / ONE);
            taps.drops[which] = make_float2(distance * fall, fma(distance, fall, -heights[which]));
            taps.heights[which] = heights[which];
        }
        return taps;
    }
};

// The number in its comb of a lane's ray through the gate that begins at `left`, and where it crosses.
INLINE longlong2 ray_through(Comb comb, long long left, int middle) {
    const long long first = comb.start + (long long)comb.slope * middle, ahead = left - first;
    const long long number = (ahead > 0 ? ahead + comb.step - 1 : ahead) / comb.step + get_local_id(0) / 4 % 4;
    return make_longlong2(number, first + number * comb.step);
}

// Each ray is in one tile of a launch, so the order of its additions is fixed.
__kernel RESIDENT_GROUPS(THREADS, 1) void forward(
    const uint4* restrict cells, const uint* restrict largest, float* projections, const Comb* restrict all_combs, const Gates* restrict all_gates,
    float unit, uint columns, uint height, uint width, uint pitch, uint rows, uint first_row, uint count, uint middle, uint reach) {
    const Gates gates = all_gates[get_group_id(0)];
    const bool is_steep = gates.bundle_and_steepness % 2;
    const int lines = is_steep ? height : width, steps = min(lines - (int)(middle - reach), 2 * (int)reach);
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    const Comb *bundle = all_combs + gates.bundle_and_steepness / 2 * (4 * QUARTETS), *quartet = bundle + warp / (GATES / TILES) * 4;
    const long long own_left = gates.left + warp % (GATES / TILES) * TILES * gates.width;
    Forward course = {
        cells, gates.left, (int)middle, (int)reach, lines, (int)(is_steep ? width : height), is_steep ? pitch : 1, is_steep ? 1 : pitch, gates.width,
        (uint)own_left, {bundle[0].slope, bundle[4 * QUARTETS - 1].slope}, {quartet[0].slope, quartet[3].slope}};

    // The columns of a lane's rays. One that is not there has a column beyond the detector.
    __local uint own_columns[TILES][2][THREADS / 4];
    bool has_rays = false;
    EACH(which, 2) {
        const Comb comb = quartet[2 * which + lane / 16];
        course.slopes[which] = comb.slope;
        course.heights[which] = comb.height;
        EACH(tile, TILES) {
            const longlong2 ray = ray_through(comb, own_left + tile * gates.width, middle);
            const bool is_there = comb.height > 0.0f && (ulong)ray.x < columns && ray.y < own_left + (tile + 1) * gates.width;
            course.positions[tile][which] = (uint)ray.y - lane % 4 * 2 * ONE;
            if (lane % 4 == 0) own_columns[tile][which][get_local_id(0) / 4] = !is_there ? columns : comb.is_reversed ? columns - 1 - ray.x : ray.x;
            has_rays |= is_there;
        }
    }
    if (!__syncthreads_or(has_rays) || steps <= 0) return;

    float sums[TILES][OCTETS][4] = {};
    sum_products(sums, course, steps);

    EACH(which, 2) EACH(tile, TILES) {
        const uint column = own_columns[tile][which][get_local_id(0) / 4];
        float* ray = projections + ((ulong)quartet[2 * which + lane / 16].view * rows + first_row) * columns + column;
        if (column < columns) deliver(sums[tile], which, largest, unit, count, [&](uint slice, float value) { atomic_add(ray + slice * columns, value); });
    }
}

// A group clears the rows of one view.
__kernel GROUP_SIZE(THREADS) void clear(float* projections, uint columns, uint rows, uint first_row, uint count) {
    float* first = projections + ((ulong)get_group_id(0) * rows + first_row) * columns;
    for (uint at = get_local_id(0); at < count * columns; at += THREADS) first[at] = 0.0f;
}
