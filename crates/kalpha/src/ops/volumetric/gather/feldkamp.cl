// Adds a view to the vertical line of voxels at `x` and `y`, by bilinear interpolation over the square of the depth.
// Only the levels up to `last_level` need be in the window.
INLINE void add_view(float* sums, LOCAL_POINTER const float* cells, Window window, float x, float y, float last_level) {
    const float depth = seen_level(window.depth, x, y), column = seen_level(window.column, x, y), row = seen_level(window.row, x, y);
#pragma unroll
    for (int level = 0; level < (UPRIGHT ? 1 : DEPTH); level++) {
        const float z = fmin((float)level, last_level), scale = quick_reciprocal(UPRIGHT ? depth : fma(z, window.depth.z, depth));
        const float place = (UPRIGHT ? column : fma(z, window.column.z, column)) * scale, rounded = place - 0.5f + ROUNDER;
        const float square = scale * scale, far = (place - (rounded - ROUNDER)) * square;
        const float2 weights = make_float2(square - far, far);
        const uint before = (uint)as_int(rounded) - ROUNDER_BITS;
        if (UPRIGHT) add_line(sums, cells, before, weights, 0, row * scale, window.row.z * scale, window.run);
        else sums[level] += interpolated(cells, before, weights, fma(fma(z, window.row.z, row), scale, -0.5f));
    }
}

