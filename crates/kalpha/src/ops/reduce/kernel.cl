// Each group leaves a pair: a sum and its rounding error, or the least and the greatest value.

typedef struct {
    real first, second;
} Pair;

INLINE Pair pair(real first, real second) {
    const Pair both = {first, second};
    return both;
}

// Knuth's two-sum finds exactly what the addition lost.
INLINE Pair add(Pair a, Pair b) {
    const real sum = a.first + b.first, taken = sum - a.first;
    return pair(sum, (a.second + b.second) + ((a.first - (sum - taken)) + (b.first - taken)));
}

// A NaN stays in the least.
INLINE Pair widen(Pair a, Pair b) {
    return pair(b.first < a.first || b.first != b.first ? b.first : a.first, fmax(a.second, b.second));
}

#define REDUCE(join, start, term)                                                                                      \
    __local Pair pairs[THREADS];                                                                                       \
    const uint id = get_local_id(0);                                                                                   \
    Pair own = start;                                                                                                  \
    _Pragma("unroll 8") for (ulong at = get_global_id(0); at < count; at += get_global_size(0)) own = join(own, term); \
    pairs[id] = own;                                                                                                   \
    for (uint apart = THREADS / 2; apart > 0; apart /= 2) {                                                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                                                  \
        if (id < apart) pairs[id] = join(pairs[id], pairs[id + apart]);                                                \
    }                                                                                                                  \
    if (id == 0) results[get_group_id(0)] = pairs[0];

__kernel GROUP_SIZE(THREADS) void sum_values(__global const VALUE* values, __global const VALUE* other,
                                             __global Pair* restrict results, ulong count, real scale, real other_scale) {
    REDUCE(add, pair(0, 0), pair(values[at] * scale, 0))
}

__kernel GROUP_SIZE(THREADS) void sum_products(__global const VALUE* values, __global const VALUE* other,
                                               __global Pair* restrict results, ulong count, real scale, real other_scale) {
    REDUCE(add, pair(0, 0), pair((values[at] * scale) * (other[at] * other_scale), 0))
}

__kernel GROUP_SIZE(THREADS) void find_extremes(__global const VALUE* values, __global const VALUE* other,
                                                __global Pair* restrict results, ulong count, real scale, real other_scale) {
    REDUCE(widen, pair(INFINITY, -INFINITY), pair(values[at], values[at]))
}
