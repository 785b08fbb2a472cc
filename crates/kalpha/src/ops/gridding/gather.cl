// A group sums one piece: the samples of some views onto a tile of 4 x 4 cells, for the whole batch.
// Its threads first take a view each to find the samples, then a sample each to compute the window, and then
// form teams. A team takes one sample at a time, and each of its threads two pairs of slices.
// The grid is stored as [x, y / RUN, pair, y % RUN], and a slot as [x, pair, y].

#define TEAM (PAIRS / 2)
#define TEAMS (THREADS / TEAM)
// Samples that a team loads before it uses the first, to hide the time that they take.
#define AHEAD (TEAM < 4 ? TEAM : 4)

typedef struct __attribute__((aligned(16))) {
    short x, y;
    uint runs[2], slot;
} Piece;

typedef struct {
    short x, y;
    uint first_slot, slots;
} Merge;

#define RUN_LENGTH(run) ((run) % (1u << LENGTH_BITS))

// The view that has `before` others before it in a piece.
INLINE uint view_of(Piece piece, uint before, uint views) {
    const uint in_first = RUN_LENGTH(piece.runs[0]);
    const uint view = before + (before < in_first ? piece.runs[0] >> LENGTH_BITS : (piece.runs[1] >> LENGTH_BITS) - in_first);
    return view < views ? view : view - views;
}

INLINE float4 windows(float from_first) {
    return make_float4(window(from_first), window(from_first - 1), window(from_first - 2), window(from_first - 3));
}

// The place in the grid of two cells of a tile, the `two`th of its column `x` in the order of a slot.
INLINE ulong grid_place(int tile_x, int tile_y, uint x, uint two, uint side) {
    const uint column = 4 * tile_x + (tile_x < 0 ? side : 0) + x, row = 4 * tile_y + (tile_y < 0 ? side : 0) + two % 2 * 2;
    return (ulong)column * side * (PAIRS / 2) + ((row / RUN * PAIRS + two / 2) * RUN + row % RUN) / 2;
}

#define MIDDLE_OF_LINE(view) (HAS_PLANES ? offsets[view] * plane : make_float2(0.0f, 0.0f))

#define ADD_COLUMN(at, weight)                                              \
    {                                                                       \
        const float4 weighted = values[n] * (weight);                       \
        sums[at][0] += weighted * down.x, sums[at][1] += weighted * down.y; \
        sums[at][2] += weighted * down.z, sums[at][3] += weighted * down.w; \
    }

__kernel RESIDENT_GROUPS(THREADS, 16) void gather(
    __global const float2* restrict spectra, __global float4* restrict grid, __global float4* restrict slots,
    __global const Piece* restrict pieces, __global const float4* restrict steps, __global const float2* restrict offsets,
    uint views, uint padded, uint side, float plane, float highest, ulong first_value, uint first_piece) {
    __local int first_samples[THREADS], sample_counts[THREADS];
    __local float4 weights_across[THREADS], weights_down[THREADS], team_sums[TEAMS][2 * PAIRS + 1];
    __local ulong places[THREADS];

    const uint id = get_local_id(0), team = id / TEAM, member = id % TEAM;
    const Piece piece = pieces[first_piece + get_group_id(0)];
    const float left = 4 * piece.x, top = 4 * piece.y;
    const uint piece_views = RUN_LENGTH(piece.runs[0]) + RUN_LENGTH(piece.runs[1]);
    __global const float2* own_pairs = spectra + first_value + member * RUN;

    float4 sums[4][4];
#pragma unroll
    for (int k = 0; k < 16; k++) sums[k / 4][k % 4] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);

    for (uint done = 0; done < piece_views; done += THREADS) {
        const uint count = min((uint)THREADS, piece_views - done);
        if (id < count) {
            const uint view = view_of(piece, done + id, views);
            const float4 step = steps[view];
            const float2 middle = MIDDLE_OF_LINE(view);
            const float x = (left + 1.5f - middle.x) * step.z, y = (top + 1.5f - middle.y) * step.w;
            const float reach_x = REACH * fabs(step.z), reach_y = REACH * fabs(step.w);
            const float low = ceil(fmax(fmax(x - reach_x, y - reach_y), -highest));
            const float high = floor(fmin(fmin(x + reach_x, y + reach_y), highest));
            first_samples[id] = (int)fmin(low, highest);
            sample_counts[id] = (int)fmax(high - low + 1.0f, 0.0f);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        int total = 0;
        for (uint k = 0; k < count; k++) total += sample_counts[k];

        uint run = 0;
        int before_run = 0;
        for (int first = 0; first < total; first += THREADS) {
            // A thread without a sample repeats the last one, with no weight.
            const int sample = min(first + (int)id, total - 1);
            while (sample >= before_run + sample_counts[run]) before_run += sample_counts[run++];
            const int k = first_samples[run] + sample - before_run;
            const uint view = view_of(piece, done + run, views), at = k < 0 ? k + padded : k;
            const float4 step = steps[view];
            const float2 middle = MIDDLE_OF_LINE(view);
            weights_across[id] = windows(fma((float)k, step.x, middle.x - left)) * (first + (int)id < total ? 1.0f : 0.0f);
            weights_down[id] = windows(fma((float)k, step.y, middle.y - top));
            places[id] = ((ulong)view * padded + at / RUN * RUN) * PAIRS + at % RUN;
            barrier(CLK_LOCAL_MEM_FENCE);

            for (int taken = 0; taken < min(THREADS, total - first); taken += AHEAD * TEAMS) {
                float4 values[AHEAD];
#pragma unroll
                for (int n = 0; n < AHEAD; n++) {
                    __global const float2* from = own_pairs + places[taken + n * TEAMS + team];
                    const float2 one = from[0], other = from[TEAM * RUN];
                    values[n] = make_float4(one.x, one.y, other.x, other.y);
                }
#pragma unroll
                for (int n = 0; n < AHEAD; n++) {
                    const float4 across = weights_across[taken + n * TEAMS + team];
                    const float4 down = weights_down[taken + n * TEAMS + team];
                    ADD_COLUMN(0, across.x) ADD_COLUMN(1, across.y) ADD_COLUMN(2, across.z) ADD_COLUMN(3, across.w)
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

#pragma unroll
    for (int x = 0; x < 4; x++) {
#pragma unroll
        for (int y = 0; y < 4; y += 2) {
            const float4 upper = sums[x][y], lower = sums[x][y + 1];
            team_sums[team][2 * member + y / 2] = make_float4(upper.x, upper.y, lower.x, lower.y);
            team_sums[team][2 * (TEAM + member) + y / 2] = make_float4(upper.z, upper.w, lower.z, lower.w);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint two = id; two < 2 * PAIRS; two += THREADS) {
            float4 sum = team_sums[0][two];
#pragma unroll
            for (int other = 1; other < TEAMS; other++) sum += team_sums[other][two];
            if (piece.slot == WHOLE) grid[grid_place(piece.x, piece.y, x, two, side)] = sum;
            else slots[((ulong)piece.slot * 4 + x) * 2 * PAIRS + two] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

__kernel GROUP_SIZE(MERGE_THREADS) void merge(__global const float4* restrict slots, __global float4* restrict grid,
                                              __global const Merge* restrict merges, uint side, uint first_merge) {
    const Merge tile = merges[first_merge + get_group_id(0)];
    for (uint two = get_local_id(0); two < 8 * PAIRS; two += MERGE_THREADS) {
        __global const float4* from = slots + (ulong)tile.first_slot * 8 * PAIRS + two;
        float4 sum = from[0];
        for (uint slot = 1; slot < tile.slots; slot++) sum += from[(ulong)slot * 8 * PAIRS];
        grid[grid_place(tile.x, tile.y, two / (2 * PAIRS), two % (2 * PAIRS), side)] = sum;
    }
}
