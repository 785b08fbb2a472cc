// The transpose of the tracer, for upright views whose rays advance more than they climb.

// The rays of one detector column. Vectors have first the axis along which the rays are longest, and z last.
typedef struct {
    // A point of the middle row's ray. The fourth is 1 if the first axis is x.
    float4 point;
    // The direction of that ray, with the inverse of its first part. The fourth is the pose's spread.
    float4 direction;
    // For the length of a step: the square of its level part, its climb in the window's first row, and how that grows for each row.
    // The fourth is the climb from row to row at the point.
    float4 step;
} Rays;

INLINE Rays rays_of(__global const Pose* pose, float column, float first_row, float aspect_y, float aspect_z) {
    const float4 point = ray_point(pose, column, 0.0f), direction = ray_direction(pose, point);
    const float4 p = LEVEL(point, direction), d = LEVEL(direction, direction);
    const float inverse = 1.0f / d.x, step_x = direction.x * inverse, step_y = direction.y * aspect_y * inverse;
    const float climb_a_row = pose->middle.w * pose->down.z, scale = aspect_z * inverse;
    Rays rays;
    rays.point = make_float4(p.x, p.y, p.z, fabs(direction.x) > fabs(direction.y) ? 1.0f : 0.0f);
    rays.direction = make_float4(inverse, d.y, d.z, pose->middle.w);
    rays.step = make_float4(fma(step_x, step_x, step_y * step_y), fma(first_row, climb_a_row, d.z) * scale, climb_a_row * scale, pose->down.z);
    return rays;
}

INLINE float step_in_row(float4 step, float row) {
    const float climb = fma(row, step.z, step.y);
    return quick_sqrt(fma(climb, climb, step.x));
}

// The lengths of the steps in a row of the window, for four columns.
INLINE float4 steps_in_row(LOCAL_POINTER const Rays* rays, float row) {
    return make_float4(step_in_row(rays[0].step, row), step_in_row(rays[1].step, row), step_in_row(rays[2].step, row), step_in_row(rays[3].step, row));
}

// Adds one column of cells to a vertical line of voxels, the first of which is seen in `first_row`. `step` is the rows from one
// voxel to the next, and `height` the voxels from one row to the next. Each voxel takes `taps` rows around its own.
INLINE void add_taps(float* sums, LOCAL_POINTER const float* cells, uint column, float weight, float first_row, float step, float height, const int taps) {
    const float middle = 0.5f * (taps - 1);
    // What a row's weight loses for each row that it is away from the voxel.
    const float fall = weight * height;
#pragma unroll
    for (int level = 0; level < DEPTH; level++) {
        const float row = fma((float)level, step, first_row - middle), rounded = row + ROUNDER, away = rounded - ROUNDER - row;
        LOCAL_POINTER const float* cell = cell_at(cells, column, rounded);
#pragma unroll
        for (int tap = 0; tap < taps; tap++) {
            const float off = tap - middle, rest = fma(-fabs(off), fall, weight);
            sums[level] = fma(unit_clamp(fma(off < 0.0f ? away : off > 0.0f ? -away : -fabs(away), fall, rest)), cell[tap * ROW_STRIDE], sums[level]);
        }
    }
}

// The same for runs of voxels that stay within one row of as many consecutive rows. Each takes three of those.
INLINE void add_taps_in_runs(float* sums, LOCAL_POINTER const float* cells, uint column, float weight, float first_row, float step, float height, const int run) {
    const float middle = 0.5f * (run - 1), fall = weight * height, drift = weight - fall;
#pragma unroll
    for (int first = 0; first < DEPTH; first += run) {
        const float row = fma(first + middle, step, first_row - middle), rounded = row + ROUNDER, away = (row - (rounded - ROUNDER)) * fall;
        LOCAL_POINTER const float* cell = cell_at(cells, column, rounded);
        float before = cell[-ROW_STRIDE], own = cell[0];
#pragma unroll
        for (int level = 0; level < run; level++) {
            const float off = level - middle, next = cell[(level + 1) * ROW_STRIDE];
            float sum = fma(unit_clamp(weight - fabs(fma(off, drift, away))), own, sums[first + level]);
            sum = fma(unit_clamp(fma(off, drift, drift + away)), next, sum);
            sums[first + level] = fma(unit_clamp(fma(-off, drift, drift - away)), before, sum);
            before = own;
            own = next;
        }
    }
}

// Adds a view to the vertical line of voxels that starts at `x`, `y` and `z`. The cells have been multiplied by their steps' lengths.
INLINE void add_view(float* sums, LOCAL_POINTER const float* cells, LOCAL_POINTER const Rays* rays, Window window, float x, float y, float z, float half_rows) {
    const float depth = seen_level(window.depth, x, y), place = seen_level(window.column, x, y) * quick_reciprocal(depth);
    const float least_depth = depth - fmax(fabs(window.depth.x), fabs(window.depth.y));
    const float wide = reach(window.column, window.depth, place, make_float4(1.0f, 1.0f, 0.0f, 0.0f), least_depth);
    const int last = min((int)floor(place + wide), COLUMNS - 1);
    for (int column = max((int)ceil(place - wide), 0); column <= last; column++) {
        const float4 p = rays[column].point, d = rays[column].direction;
        const float along = ((p.w != 0.0f ? x : y) - p.x) * d.x, weight = 1.0f - fabs(fma(along, d.y, p.y) - (p.w != 0.0f ? y : x));
        if (weight <= 0.0f) continue;
        const float climb = rays[column].step.w * fma(d.w, along, 1.0f), step = quick_reciprocal(climb), height = fabs(climb);
        const float first_row = fma(z - fma(along, d.z, p.z), step, half_rows - window.top);
        if (window.run == 16) add_taps_in_runs(sums, cells, column, weight, first_row, step, height, 16);
        else if (window.run == 8) add_taps_in_runs(sums, cells, column, weight, first_row, step, height, 8);
        else if (window.run == 4) add_taps_in_runs(sums, cells, column, weight, first_row, step, height, 4);
        else add_taps(sums, cells, column, weight, first_row, step, height, TAPS);
    }
}

