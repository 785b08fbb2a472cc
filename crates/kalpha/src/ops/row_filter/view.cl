typedef struct {
    uint number;
    uint source;
    float weight;
    float shift;
} View;

INLINE cplx shifted(cplx value, View view, uint i) {
    const float angle = view.shift * (6.2831853f / FFT_LENGTH) * signed_index(i, FFT_LENGTH);
    return times(value, make_cplx(quick_cos(angle), quick_sin(angle)));
}

