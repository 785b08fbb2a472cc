// Reading a frame, which is 0 beyond its columns and rows.

INLINE float pixel(__global const float* restrict frame, uint column, uint columns, uint row, uint rows) {
    return column < columns && row < rows ? frame[row * columns + column] : 0.0f;
}

// With ALIGNED, each row of the frame starts at a multiple of four values, and so does `column`.
INLINE float4 four_pixels(__global const float* restrict frame, uint column, uint columns, uint row, uint rows) {
#if ALIGNED
    return column < columns && row < rows ? *(__global const float4*)(frame + (row * columns + column)) : make_float4(0.0f, 0.0f, 0.0f, 0.0f);
#else
    return make_float4(pixel(frame, column, columns, row, rows), pixel(frame, column + 1, columns, row, rows),
                       pixel(frame, column + 2, columns, row, rows), pixel(frame, column + 3, columns, row, rows));
#endif
}
