// A step is a view, a tile is 4 x 4 voxels, and a group has WIDTH x HEIGHT voxels.

// Views whose windows are worked out at once.
#define AHEAD 128

// The fraction of a place within a window fills a float's mantissa.
#define PLACE_BITS 23

// 1 plus that fraction. The compiler would take two instructions for it.
INLINE float one_to_two(uint place) {
    float sum;
    asm("lop3.b32 %0, %1, 0x7fffff, 0x3f800000, 0xea;" : "=f"(sum) : "r"(place));
    return sum;
}

// The drop of a voxel in a bin is linear in its row and column in its tile, the bin, and the tile's place.
struct __align__(16) Drops {
    float first, along_j, along_i, along_bin;
};

struct __align__(16) View {
    Drops drops;
    long long place, place_j, place_i;
    float height;
    uint unused;
};

// A view from the group's first voxel and its window's first bin.
struct __align__(16) Window {
    Drops drops;
    uint place, place_j, place_i;
    float height;
};

struct Backward {
    const uint4* cells;
    const View* all_views;
    Window* seen;
    int2* spans;
    uint stride, views, length, left, top, warp_j, warp_i;

    __forceinline__ void prepare(uint first_view) {
        const uint number = first_view + get_local_id(0);
        if (get_local_id(0) >= AHEAD) return;
        const View view = all_views[min(number, views - 1)];
        const auto rounded = [](long long place) { return place + (1 << (39 - PLACE_BITS)) >> (40 - PLACE_BITS); };
        const int place_j = rounded(view.place_j), place_i = rounded(view.place_i);
        const long long place = rounded(view.place + view.place_j * left + view.place_i * top);
        const int first = place + min(place_j * (WIDTH - 4), 0) + min(place_i * (HEIGHT - 4), 0) >> PLACE_BITS;
        const int count = (abs(place_j) * (WIDTH - 1u) + abs(place_i) * (HEIGHT - 1u) >> PLACE_BITS) + 5;
        seen[number % (2 * AHEAD)] = {view.drops, (uint)place - ((uint)first << PLACE_BITS), (uint)place_j, (uint)place_i, view.height};
        spans[number % (2 * AHEAD)] = make_int2(
            FILTERED ? (first % (int)length + (int)length) % length : first, number >= views ? 0 : FILTERED ? count : clamp(first + count, 0, (int)length));
    }

    // By the third barrier of a run of views, no warp still reads the run before.
    __forceinline__ void look_ahead(uint first_view) {
        if (first_view % AHEAD == 2 * STEPS) prepare(first_view - 2 * STEPS + AHEAD);
    }

    __forceinline__ Line line(uint view) const {
        const int2 span = spans[view % (2 * AHEAD)];
        return {cells + (ulong)view * length * CHUNKS, stride, (uint)span.x, FILTERED ? length : span.y, (uint)span.y};
    }

    // What the tiles of a warp share of a view.
    struct Step {
        uint place, right, down;
        float2 drops[2];
        float along_place, height;
    };

    __forceinline__ Step step(uint first_view, int step) const {
        const Window view = seen[first_view % (2 * AHEAD) + step];
        const uint lane = get_local_id(0) % 32;
        const Drops drops = view.drops;
        const float own = fma((float)(lane / 4 % 4), drops.along_j, fma((float)(lane / 16), drops.along_i, fma((float)(lane % 4 * 2), drops.along_bin, drops.first)));
        const float lower = fma(2.0f, drops.along_i, own);
        return {view.place + warp_j * view.place_j + warp_i * view.place_i, view.place_j, view.place_i,
                {make_float2(own, own + drops.along_bin), make_float2(lower, lower + drops.along_bin)}, -drops.along_bin, view.height};
    }

    __forceinline__ Taps taps(const Step& step, int tile) const {
        const uint place = step.place + 4 * (tile % 2) * step.right + 4 * (tile / 2) * step.down;
        const float within = one_to_two(place);
        const auto moved = [&](float2 drops) { return make_float2(fma(within, step.along_place, drops.x), fma(within, step.along_place, drops.y)); };
        return {place >> PLACE_BITS, {moved(step.drops[0]), moved(step.drops[1])}, {step.height, step.height}};
    }
};

// A view has `length` cells. Their `stride` is an argument, since the compiler turns a constant into slower shifts.
__kernel RESIDENT_GROUPS(THREADS, 1) void backward(
    const uint4* restrict cells, const uint* restrict largest, float* restrict volume, const View* restrict all_views, float unit,
    uint stride, uint first_view, uint views, uint length, uint height, uint width, uint first_slice, uint count) {
    __local Window seen[2 * AHEAD];
    __local int2 spans[2 * AHEAD];
    // Groups that run together form a square, whose shadow stays in the second-level cache.
    const uint down = (height + HEIGHT - 1) / HEIGHT, group = get_group_id(0), warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    const uint left = (group / STRIP / down * STRIP + group % STRIP) * WIDTH, top = group / STRIP % down * HEIGHT;
    if (left >= width) return;
    Backward course = {cells + (ulong)first_view * length * CHUNKS, all_views + first_view, seen, spans, stride, views, length, left, top, warp % (WIDTH / 8) * 8, warp / (WIDTH / 8) * (2 * TILES)};
    course.prepare(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    float sums[TILES][OCTETS][4] = {};
    sum_products(sums, course, views);

    const ulong area = (ulong)height * width;
    EACH(tile, TILES) EACH(which, 2) {
        const uint j = left + course.warp_j + 4 * (tile % 2) + lane / 4 % 4, i = top + course.warp_i + 4 * (tile / 2) + 2 * which + lane / 16;
        float* voxel = volume + first_slice * area + (ulong)i * width + j;
        if (j < width && i < height) deliver(sums[tile], which, largest, unit, count, [&](uint slice, float value) {
            if (first_view == 0) voxel[slice * area] = value;
            else atomic_add(voxel + slice * area, value);
        });
    }
}
