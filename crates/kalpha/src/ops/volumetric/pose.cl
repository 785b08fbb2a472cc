typedef struct {
    float4 middle, across, down, direction, column, row, depth;
} Pose;

// A sum with this is rounded to an integer, which is in its low bits.
#define ROUNDER 12582912.0f
#define ROUNDER_BITS 0x4b400000u

#define ALONG(factor, step, from) \
    make_float4(fma(factor, step.x, from.x), fma(factor, step.y, from.y), fma(factor, step.z, from.z), 0.0f)

// Both directions of a projector must round these alike.
INLINE float4 ray_point(__global const Pose* pose, float column, float row) {
    const float4 in_row = ALONG(column, pose->across, pose->middle);
    return ALONG(row, pose->down, in_row);
}

INLINE float4 ray_direction(__global const Pose* pose, float4 point) {
    return ALONG(pose->middle.w, point, pose->direction);
}

INLINE float seen(float4 line, float x, float y, float z) {
    return fma(line.x, x, fma(line.y, y, fma(line.z, z, line.w)));
}

INLINE float true_length(float4 step, float aspect_y, float aspect_z) {
    const float y = step.y * aspect_y, z = step.z * aspect_z;
    return sqrt(step.x * step.x + y * y + z * z);
}

// From one plane of voxels to the next.
INLINE float step_length(float4 direction, float aspect_y, float aspect_z) {
    return true_length(direction, aspect_y, aspect_z) / fmax(fmax(fabs(direction.x), fabs(direction.y)), fabs(direction.z));
}

// The same for a ray that advances more along x or y than it climbs.
INLINE float level_step_length(float4 direction, float aspect_y, float aspect_z) {
    const float y = direction.y * aspect_y, z = direction.z * aspect_z;
    return quick_sqrt(direction.x * direction.x + y * y + z * z) * quick_reciprocal(fmax(fabs(direction.x), fabs(direction.y)));
}

// With the axis first along which `direction` is longest, and z last unless it is that one.
#define TURNED(v, direction) \
    (fabs(direction.z) > fmax(fabs(direction.x), fabs(direction.y)) ? make_float4(v.z, v.y, v.x, 0.0f) : LEVEL(v, direction))
#define LEVEL(v, direction) (fabs(direction.x) > fabs(direction.y) ? make_float4(v.x, v.y, v.z, 0.0f) : make_float4(v.y, v.x, v.z, 0.0f))

