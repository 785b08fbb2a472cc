#define CHUNKS (BATCH / 4)
#define OCTETS ((BATCH + 7) / 8)
#define EACH(name, count) _Pragma("unroll") for (int name = 0; name < (count); name++)

INLINE uint halves(float low, float high) {
    uint both;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(both) : "f"(high), "f"(low));
    return both;
}

INLINE float2 floats(uint both) {
    float2 pair;
    asm("{.reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}" : "=f"(pair.x), "=f"(pair.y) : "r"(both));
    return pair;
}

// The power of two that brings a slice's largest value just below 2^15, and its inverse.
INLINE float scale_down(uint largest) { return as_float((max(largest >> 23, 15u) - 14) << 23); }
INLINE float scale_up(uint largest) { return as_float((268 - max(largest >> 23, 15u)) << 23); }

// In these two, a group takes a line, and a thread one octet of slices of some of its cells. A warp has whole runs of cells.
#define PAIRS (CHUNKS / OCTETS * 2)
#define OWN_OCTET (get_local_id(0) / RUN % OCTETS)
#define OWN_CELL (get_local_id(0) / RUN / OCTETS * RUN + get_local_id(0) % RUN)

// Filtered lines are [cell / RUN][pair of slices][cell % RUN], and others [cell][slice].
INLINE void load_own(float2 (&pairs)[PAIRS], const float2* line, uint cell) {
    EACH(n, PAIRS / 2) {
        const uint pair = OWN_OCTET * PAIRS + 2 * n;
        if (FILTERED) {
            EACH(k, 2) pairs[2 * n + k] = line[(cell / RUN * (BATCH / 2) + pair + k) * RUN + cell % RUN];
        } else {
            const float4 four = ((const float4*)line)[cell * CHUNKS + pair / 2];
            pairs[2 * n] = make_float2(four.x, four.y), pairs[2 * n + 1] = make_float2(four.z, four.w);
        }
    }
}

// The bits of each slice's largest finite magnitude.
__kernel GROUP_SIZE(THREADS) void measure(const float2* restrict cells, uint* largest, uint length) {
    float own[2 * PAIRS] = {};
#pragma unroll 4
    for (uint cell = OWN_CELL; cell < length; cell += THREADS / OCTETS) {
        float2 pairs[PAIRS];
        load_own(pairs, cells + (ulong)get_group_id(0) * length * (BATCH / 2), cell);
        EACH(n, 2 * PAIRS) {
            const float size = fabs(n % 2 ? pairs[n / 2].y : pairs[n / 2].x);
            if (size < INFINITY) own[n] = fmax(own[n], size);
        }
    }
    EACH(n, 2 * PAIRS) {
        for (int apart = 1; apart < RUN; apart *= 2) own[n] = fmax(own[n], __shfl_xor_sync(~0u, own[n], apart));
        uint* known = largest + OWN_OCTET * 2 * PAIRS + n;
        if (get_local_id(0) % RUN == 0 && as_int(own[n]) > __ldcg(known)) atomic_max(known, as_int(own[n]));
    }
}

// Leaves a cell as *chunks* of 16 bytes: for each octet its first halves, and then its second ones. In a batch of four they share a chunk.
__kernel GROUP_SIZE(THREADS) void split(float2* cells, const uint* restrict largest, uint length) {
    float2* line = cells + (ulong)get_group_id(0) * length * (BATCH / 2);
    const uint* own = largest + OWN_OCTET * 2 * PAIRS;
    for (uint first = 0; first < length; first += THREADS / OCTETS) {
        const uint cell = first + OWN_CELL;
        float2 pairs[PAIRS] = {};
        if (cell < length) load_own(pairs, line, cell);
        uint words[2 * PAIRS];
        EACH(n, PAIRS) {
            const float2 pair = pairs[n] * make_float2(scale_up(own[2 * n]), scale_up(own[2 * n + 1]));
            words[n] = halves(pair.x * (63.0f / 64.0f), pair.y * (63.0f / 64.0f));
            const float2 rest = (pair - floats(words[n])) * 64.0f;
            words[PAIRS + n] = halves(rest.x, rest.y);
        }
        __syncwarp();
        uint4* chunks = (uint4*)line + cell * CHUNKS + OWN_OCTET * (PAIRS / 2);
        if (cell < length) EACH(n, PAIRS / 2) chunks[n] = make_uint4(words[4 * n], words[4 * n + 1], words[4 * n + 2], words[4 * n + 3]);
    }
}
