INLINE float window(float distance) {
    const float across = distance * (1.0f / RADIUS);
    return quick_exp2(SHARPNESS * quick_sqrt(unit_clamp(1.0f - across * across)) - SHARPNESS) - PEDESTAL;
}

