// Vectors have three parts. The fourth is free.

// Adding this rounds to a whole number, which is then in the low bits, and is faster than rint.
#define ROUNDER 12582912.0f

typedef struct {
    float4 cells, centres, reach;
    __global const float* values;
} Crystal;

INLINE float4 vector(float x, float y, float z) { return make_float4(x, y, z, 0.0f); }
INLINE float inner(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE float largest(float4 a) { return fmax(fmax(a.x, a.y), a.z); }
INLINE float4 magnitudes(float4 a) { return vector(fabs(a.x), fabs(a.y), fabs(a.z)); }
INLINE float4 larger(float4 a, float4 b) { return vector(fmax(a.x, b.x), fmax(a.y, b.y), fmax(a.z, b.z)); }

// sin(pi x), for x up to a half.
INLINE float sine(float x) {
    const float square = x * x;
    return fma(fma(fma(square, SINE_3, SINE_2), square, SINE_1), square, SINE_0) * x;
}

// The direction of a position less that of the beam, and as the fourth part the inverse of its distance.
INLINE float4 turn_to(float4 position) {
    const float inverse = rsqrt(inner(position, position));
    const float x = position.x * inverse, y = position.y * inverse, z = position.z * inverse;
    return make_float4(x, y, z > 0.0f ? quick_divide(-(x * x + y * y), z + 1.0f) : z - 1.0f, inverse);
}

INLINE bool is_listed(const Crystal* crystal, float4 point) {
    return fabs(point.x) <= crystal->reach.x && fabs(point.y) <= crystal->reach.y && fabs(point.z) <= crystal->reach.z;
}

INLINE ulong place_of(const Crystal* crystal, float4 point) {
    const float4 bits = point + (crystal->reach + ROUNDER);
    const uint h = as_int(bits.x) - as_int(ROUNDER), k = as_int(bits.y) - as_int(ROUNDER), l = as_int(bits.z) - as_int(ROUNDER);
    return (ulong)(h * (2 * (uint)crystal->reach.y + 1) + k) * (2 * (uint)crystal->reach.z + 1) + l;
}

INLINE float intensity(const Crystal* crystal, float4 nearest, float4 offset) {
#if defined(EQUAL)
    return 1.0f;
#elif defined(MOSAIC)
    return is_listed(crystal, nearest) ? crystal->values[place_of(crystal, nearest)] : 0.0f;
#else
    const float4 far = magnitudes(offset), near = 1.0f - far;
    const float4 away = vector(copysign(1.0f, offset.x), copysign(1.0f, offset.y), copysign(1.0f, offset.z));
    float real = 0.0f, imaginary = 0.0f;
#pragma unroll
    for (uint corner = 0; corner < 8; corner++) {
        const float4 point = nearest + away * vector(corner & 1, corner >> 1 & 1, corner >> 2);
        const float share = (corner & 1 ? far.x : near.x) * (corner & 2 ? far.y : near.y) * (corner & 4 ? far.z : near.z);
        if (!is_listed(crystal, point)) continue;
#ifdef PHASED
        const float2 value = ((__global const float2*)crystal->values)[place_of(crystal, point)];
        real += share * value.x, imaginary += share * value.y;
    }
    return sqrt(real * real + imaginary * imaginary);
#else
        real += share * crystal->values[place_of(crystal, point)];
    }
    return real;
#endif
#endif
}

INLINE float integrand(const Crystal* crystal, float4 hkl) {
    const float4 nearest = (hkl + ROUNDER) - ROUNDER, offset = larger(magnitudes(hkl - nearest), crystal->centres);
    const float4 phase = offset * (crystal->cells * M_PI_F);
    const float below = sine(offset.x) * sine(offset.y) * sine(offset.z) * (crystal->cells.x * crystal->cells.y * crystal->cells.z);
    float amplitude = quick_divide(quick_sin(phase.x) * quick_sin(phase.y) * quick_sin(phase.z), below);
#ifdef FLAT
    amplitude = 1.0f;
#endif
#ifndef FULL
    if (largest(offset * crystal->cells) > 1.0f) return 0.0f;
#endif
    return amplitude * amplitude * intensity(crystal, nearest, hkl - nearest);
}

// The most that it can be within `spans` of `hkl`.
INLINE float bound(const Crystal* crystal, float4 hkl, float4 spans) {
    const float4 nearest = (hkl + ROUNDER) - ROUNDER, offset = magnitudes(hkl - nearest);
    const float4 least = larger(offset - spans, vector(0.0f, 0.0f, 0.0f));
#ifdef FULL
    const float4 below = larger(vector(sine(least.x), sine(least.y), sine(least.z)) * crystal->cells, vector(1.0f, 1.0f, 1.0f));
    const float amplitude = quick_divide(1.0f, below.x * below.y * below.z), shape = amplitude * amplitude;
#else
    const float shape = largest(least * crystal->cells) > 1.0f ? 0.0f : 1.0f;
#endif
#ifdef MOSAIC
    if (largest(offset + spans) < 0.5f) return shape * intensity(crystal, nearest, offset);
#endif
#ifndef EQUAL
    if (largest(magnitudes(hkl) - spans - crystal->reach) > 1.0f) return 0.0f;
#endif
    return shape;
}
