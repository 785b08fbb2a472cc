// The loop that both directions share. At each *step*, a group stages a window of BINS cells, and each *tile* of 16 sums
// takes a weighted sum of eight of them. A warp has TILES tiles. In a tile, a lane holds sums `lane / 4` and eight beyond
// it, and makes their weights for cell `lane % 4 * 2` and the next.

#define ONE (1 << FRACTION_BITS)
// Odd, so that eight cells in a row share no bank.
#define PITCH (CHUNKS | 1)
#define WINDOW (BINS * PITCH * 16)
#define STAGERS (THREADS / STEPS)

// [2][STEPS][BINS][PITCH]
extern __local uint4 windows[];

// A step's cells, `stride` bytes apart. The window begins at `first`, and is zero below 0 and from `end` on. Or else the
// cells repeat after `end`, and `count` of them are needed.
struct Line {
    const uint4* cells;
    uint stride, first, end, count;
};

// What a lane needs of one step for one tile. The weight of a cell in a sum is its height less its drop, or zero.
struct Taps {
    uint first_cell;
    float2 drops[2];
    float heights[2];
};

INLINE void weigh(uint& first, uint& second, float2 drops, float height) {
    const float one = unit_clamp(height - fabs(drops.x)), next = unit_clamp(height - fabs(drops.y));
    first = halves(one, next);
    second = halves(fma(floats(first).x, -63.0f / 64.0f, one), fma(floats(first).y, -63.0f / 64.0f, next));
}

INLINE void add_product(float* sums, const uint* weights, const uint* cells) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(weights[0]), "r"(weights[1]), "r"(weights[2]), "r"(weights[3]), "r"(cells[0]), "r"(cells[1]));
}

// Both halves of eight cells, for two octets of slices or as many as there are.
INLINE void load_cells(uint* cells, uint address) {
    if (CHUNKS >= 4) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
            : "=r"(cells[0]), "=r"(cells[1]), "=r"(cells[2]), "=r"(cells[3]) : "r"(address));
    } else if (CHUNKS == 2) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(cells[0]), "=r"(cells[1]) : "r"(address));
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%0}, [%1];" : "=r"(cells[0]) : "r"(address));
        cells[1] = __shfl_xor_sync(~0u, cells[0], 16);
    }
}

// The threads that stage a window start to copy some of its cells in each round.
INLINE void stage(Line line, uint window, int round) {
    constexpr int AT_ONCE = STAGERS / CHUNKS;
    const uint chunk = get_local_id(0) % CHUNKS, bin = get_local_id(0) % STAGERS / CHUNKS + round * AT_ONCE;
    if (round * AT_ONCE >= BINS || BINS % AT_ONCE && bin >= BINS) return;
    const uint at = FILTERED ? min(line.first + bin, line.first + bin - line.end) : line.first + bin;
    // Copying no bytes fills with zeros.
    asm volatile("{.reg .u64 from; mad.wide.u32 from, %2, %3, %1; cp.async.cg.shared.global [%0], [from], 16, %4;}"
        :: "r"(window + (bin * PITCH + chunk) * 16), "l"(line.cells + chunk), "r"(at), "r"(line.stride), "r"((FILTERED ? bin < line.count : at < line.end) ? 16 : 0));
}

template <class Course> INLINE void sum_products(float (&sums)[TILES][OCTETS][4], Course& course, int steps) {
    constexpr int TURNS = TILES * STEPS;
    const uint lane = get_local_id(0) % 32, start = __cvta_generic_to_shared(windows), staged = get_local_id(0) / STAGERS;
    const uint own = (lane % 8 * PITCH + lane / 8 % CHUNKS) * 16;
    uint side = start;
    EACH(round, BINS) stage(course.line(staged), side + staged * WINDOW, round);
#pragma unroll 1
    for (int first = 0; first < steps; first += STEPS) {
        uint weights[2][4], cells[2][2 * OCTETS];
        typename Course::Step shared[STEPS];
        float parts[OCTETS][4];
        const uint other_side = 2 * start + STEPS * WINDOW - side;
        const auto fetch = [&](int turn) {
            const int step = FILTERED ? turn / TILES : turn % STEPS, tile = FILTERED ? turn % TILES : turn / STEPS;
            if (tile == 0) shared[step] = course.step(first, step);
            const Taps taps = course.taps(shared[step], tile);
            if (turn == 0) {
                asm volatile("cp.async.wait_all;" ::: "memory");
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            EACH(pair, (OCTETS + 1) / 2) load_cells(cells[turn % 2] + 4 * pair, side + own + step * WINDOW + taps.first_cell * (PITCH * 16) + 64 * pair);
            EACH(n, 2) weigh(weights[turn % 2][n], weights[turn % 2][2 + n], taps.drops[n], taps.heights[n]);
        };
        course.look_ahead(first);
        const Line line = course.line(first + STEPS + staged);
        fetch(0);
        EACH(turn, TURNS) {
            const int step = FILTERED ? turn / TILES : turn % STEPS, tile = FILTERED ? turn % TILES : turn / STEPS;
            if (turn + 1 < TURNS) fetch(turn + 1);
            EACH(n, 2) stage(line, other_side + staged * WINDOW, 2 * turn + n);
            EACH(octet, OCTETS) {
                // The matrix units round towards zero, which would shrink a long sum. So they add only a few steps.
                if (!FILTERED && step == 0) EACH(k, 4) parts[octet][k] = 0.0f;
                add_product(FILTERED ? sums[tile][octet] : parts[octet], weights[turn % 2], cells[turn % 2] + 2 * octet);
                if (!FILTERED && step == STEPS - 1) EACH(k, 4) sums[tile][octet][k] += parts[octet][k];
            }
            // With a single octet, the compiler would otherwise merge the two loops, and not unroll them.
            asm volatile("");
        }
        side = other_side;
    }
    asm volatile("cp.async.wait_all;" ::: "memory");
}

// Calls `keep(slice, value)` for what a lane has of one of its two sums.
template <class Keep> INLINE void deliver(const float (&sums)[OCTETS][4], int which, const uint* largest, float unit, uint count, Keep keep) {
    EACH(octet, OCTETS) EACH(n, 2) {
        const uint slice = 8 * octet + get_local_id(0) % 4 * 2 + n;
        if (slice < count) keep(slice, sums[octet][2 * which + n] * unit * scale_down(largest[slice]));
    }
}
