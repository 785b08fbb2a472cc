// Complex arithmetic on the type `cplx`, a pair of `real`.

INLINE cplx times(cplx a, cplx b) { return make_cplx(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE cplx conjugate(cplx a) { return make_cplx(a.x, -a.y); }
INLINE cplx times_i(cplx a) { return make_cplx(-a.y, a.x); }
INLINE cplx over_i(cplx a) { return make_cplx(a.y, -a.x); }

// An index as NumPy's fftfreq reads it: the upper half is negative.
INLINE int signed_index(uint i, uint length) { return i < (length + 1) / 2 ? (int)i : (int)i - (int)length; }
