enum { MIX, WEIGH, EXCESS, GROW };

// A group takes one line. Neighbouring groups take that line of different slices, and so share its weights,
// unless `has_weights` is 2.
__kernel GROUP_SIZE(THREADS) void update(
    __global float* values, __global const float* other, __global const float* weights, __global const float2* each,
    uint slices, uint first_line, uint stride, uint length, uint slice_pitch, uint line_pitch, uint rule, uint has_other,
    uint has_weights, uint has_each, float same_a, float same_b, float low, float high) {
    const uint slice = (uint)get_group_id(0) % slices, line = first_line + (uint)get_group_id(0) / slices * stride;
    const ulong start = ((ulong)slice * slice_pitch + (ulong)line * line_pitch) * length;
    const float a = has_each ? each[slice].x : same_a, b = has_each ? each[slice].y : same_b;
    for (uint first = get_local_id(0); first < length; first += TURNS * THREADS) {
        float results[TURNS];
#pragma unroll
        for (uint turn = 0; turn < TURNS; turn++) {
            const uint at = min(first + turn * THREADS, length - 1);
            const float y = rule == MIX && b == 0.0f ? 0.0f : values[start + at], x = has_other ? other[start + at] : 1.0f;
            const float w = has_weights ? weights[(has_weights > 1 ? start : (ulong)line * length) + at] : 1.0f;
            const float mixed = b * y + (a == 0.0f ? 0.0f : a * w * x);
            results[turn] = rule == MIX ? (w == 0.0f ? mixed : mixed < low ? low : mixed > high ? high : mixed)
                          : rule == WEIGH ? w * y
                          : rule == EXCESS ? w * fmax(y / (fmax(x - y, 0.0f) + a), -1.0f)
                          : y * fmax(1.0f + a * w * x, LEAST_GROWTH);
        }
#pragma unroll
        for (uint turn = 0; turn < TURNS; turn++)
            if (first + turn * THREADS < length) values[start + first + turn * THREADS] = results[turn];
    }
}

// A group sums every PIECES-th line of one slice.
__kernel GROUP_SIZE(THREADS) void dot_pieces(
    __global const float* restrict one, __global const float* restrict other, __global const float* restrict weights,
    __global SUM* restrict pieces, uint slices, uint first_line, uint stride, uint length, uint slice_pitch,
    uint line_pitch, uint lines, uint has_own_weights) {
    __local SUM sums[THREADS];
    const uint id = get_local_id(0), slice = (uint)get_group_id(0) % slices, piece = (uint)get_group_id(0) / slices;
    SUM sum = 0;
    for (ulong line = first_line + (ulong)piece * stride; line < lines; line += (ulong)PIECES * stride) {
        const ulong start = ((ulong)slice * slice_pitch + line * line_pitch) * length;
        const ulong first_weight = has_own_weights ? start : line * length;
#pragma unroll 4
        for (uint at = id; at < length; at += THREADS) sum += (SUM)(one[start + at] * weights[first_weight + at]) * other[start + at];
    }
    sums[id] = sum;
    for (uint apart = THREADS / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < apart) sums[id] += sums[id + apart];
    }
    if (id == 0) pieces[slice * PIECES + piece] = sums[0];
}
