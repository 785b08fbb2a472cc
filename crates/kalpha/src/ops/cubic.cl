// The weight of one of the four pixels around a place that is `part` beyond the second.
INLINE float cubic(int tap, float part) {
    const float away = fabs(tap - 1 - part);
    return tap == 1 || tap == 2 ? (1.5f * away - 2.5f) * away * away + 1.0f : ((2.5f - 0.5f * away) * away - 4.0f) * away + 2.0f;
}
