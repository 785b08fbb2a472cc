// A one-liner, in the OpenCL C that kalpha compiles for both OpenCL and CUDA.
// Neighbouring groups take the same pixels of different frames, so a single frame is read from the cache.
#define START(input) ((singles >> input & 1 ? 0 : frames_before + frame_here) * held - first_held)
#define PIXEL(input, index) (float)in_##input[START(input) + index]
#define OWN_PIXEL(input) (float)own_##input[turn]
// A thread loads for all of its turns first, which keeps enough requests on their way to fill the bus.
#define LOAD(type, input) \
    type own_##input[TURNS]; \
    for (uint turn = 0; turn < TURNS; turn++) \
        own_##input[turn] = in_##input[START(input) + first_pixel + min(first + turn * THREADS, pixels - 1)];
// The first entry has the earliest fault of all, and the others that of each site.
#define FAIL(site) { atomic_min(faults, place); atomic_min(faults + 1 + site, place); return; }

__kernel GROUP_SIZE(THREADS) void one_liner(
    __global float* restrict out, __global uint* faults, int sizeX, int sizeY, uint first_pixel, uint pixels,
    uint first_held, uint held, long first_frame, ulong frames_before, uint frames, ulong singles,
    long all_ones$PARAMETERS) {
    const uint frame_here = (uint)get_group_id(0) % frames;
    const uint first = (uint)get_group_id(0) / frames * (THREADS * TURNS) + get_local_id(0);
    const long frame = first_frame + frames_before + frame_here;
$LOADS
#pragma unroll
    for (uint turn = 0; turn < TURNS; turn++) {
        const uint pixel = first + turn * THREADS, place = frame_here * pixels + pixel;
        if (pixel >= pixels) return;
        // An endless loop is slow to fail, so once is enough.
        if (HAS_LOOPS && *(volatile __global uint*)faults < place) return;
        const int px_index = first_pixel + pixel, y = (uint)px_index / (uint)sizeX, x = px_index - y * sizeX;
        float out_px;
$STATEMENTS
        out[(frames_before + frame_here) * pixels + pixel] = out_px;
    }
}
