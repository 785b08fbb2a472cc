#define PER_WORD 2.3283064e-10f

typedef struct {
    uint first, second, third, fourth;
} Words;

// Philox4x32-10.
INLINE Words philox(ulong seed, uint place, ulong pattern, uint attempt) {
    uint c0 = place, c1 = (uint)pattern, c2 = (uint)(pattern >> 32), c3 = attempt, k0 = (uint)seed, k1 = (uint)(seed >> 32);
#pragma unroll
    for (uint pass = 0; pass < 10; pass++, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
        const ulong one = (ulong)c0 * 0xD2511F53u, other = (ulong)c2 * 0xCD9E8D57u;
        c0 = (uint)(other >> 32) ^ c1 ^ k0, c1 = (uint)other, c2 = (uint)(one >> 32) ^ c3 ^ k1, c3 = (uint)one;
    }
    const Words words = {c0, c1, c2, c3};
    return words;
}

INLINE float invert(float mean, Words words) {
    const float chance = ((float)words.first + ((float)words.second + 0.5f) * PER_WORD) * PER_WORD;
    float count = 0.0f, term = exp(-mean), tail = -expm1(-mean);
    while (chance < tail) {
        count += 1.0f;
        term *= mean / count;
        // Far out the tail is below its last term, whatever rounding has left of it.
        tail = fmin(tail - term, count >= 2.0f * mean ? term : 1.0f);
    }
    return count;
}

// Of a count that is `excess` above the mean, by Stirling's series.
INLINE float log_chance(float mean, float count, float excess) {
    if (count == 0.0f) return -mean;
    const float x = excess / mean, inverse = 1.0f / count;
    const float series = 1.0f / 2 - x * (1.0f / 6 - x * (1.0f / 12 - x * (1.0f / 20 - x * (1.0f / 30 - x * (1.0f / 42)))));
    const float deviance = fabs(x) < 0.1f ? excess * x * series : count * log1p(x) - excess;
    return -deviance - 0.5f * (log(count) + 1.8378771f) - inverse * (1.0f / 12 - inverse * inverse * (1.0f / 360));
}

INLINE float reject(float mean, ulong seed, uint place, ulong pattern) {
    const float b = 0.931f + 2.53f * sqrt(mean), a = 0.02483f * b - 0.059f, whole = floor(mean);
    const float inverse_alpha = 1.1239f + 1.1328f / (b - 3.4f), squeeze = 0.9277f - 3.6224f / (b - 2.0f);
    for (uint attempt = 0;; attempt++) {
        const Words words = philox(seed, place, pattern, attempt);
        const float u = ((float)((int)words.first >> 8) + 0.5f) * (256.0f * PER_WORD), margin = 0.5f - fabs(u);
        const float v = ((float)words.second + 0.5f) * PER_WORD;
        const float step = floor((2.0f * a / margin + b) * u + (mean - whole) + 0.43f);
        if (margin >= 0.07f && v <= squeeze) return whole + step;
        if (step < -whole || (margin < 0.013f && v > margin)) continue;
        const float height = log(v * inverse_alpha / (a / (margin * margin) + b));
        if (height <= log_chance(mean, whole + step, step - (mean - whole))) return whole + step;
    }
}

// A draw of unit variance from the last two words, which the photons' noise does not use.
INLINE float gaussian(Words words) {
    const float radius = sqrt(-2.0f * log(((float)(words.third >> 8) + 0.5f) * (256.0f * PER_WORD)));
    return radius * cos(6.2831853f * PER_WORD * (float)words.fourth);
}

__kernel GROUP_SIZE(THREADS) void record(
    __global float* restrict out, __global const float* restrict photons, __global const uint* restrict panels,
    __global const float2* restrict gains, __global const float* restrict background,
    __global const float* restrict sensitivities, uint count, uint panel_count, uint has_background, uint has_sensitivities,
    uint has_noise, uint is_integer, float least_integer, float pedestal, float read_noise, ulong seed, ulong pattern) {
    const uint place = get_global_id(0);
    if (place >= count) return;
    const uint panel = panels[place];
    float value = photons[place] + (has_background ? background[place] : 0.0f);
    if (panel >= panel_count || !(value < INFINITY)) {
        out[place] = panel >= panel_count ? 0.0f : NAN;
        return;
    }
    const float most = gains[panel].y;
    const float sensitivity = has_sensitivities ? sensitivities[place] : 1.0f;
    if (sensitivity == DEAD || sensitivity == HOT) {
        out[place] = sensitivity == DEAD ? 0.0f : most < INFINITY ? most : HOT_WITHOUT_LIMIT;
        return;
    }
    float offset = pedestal;
    if (has_noise) {
        const Words words = philox(seed, place, pattern, 0);
        value = value < LARGE_MEAN ? invert(value, words) : reject(value, seed, place, pattern);
        if (read_noise > 0.0f) offset += read_noise * gaussian(words);
    }
    value = gains[panel].x * sensitivity * value + offset;
    out[place] = fmin(is_integer ? fmax(rint(value), least_integer) : value, most);
}
