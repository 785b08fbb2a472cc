// The tables start with three rows: the cells and the scale, the reach of the intensities, and the adaptive rule.
#define PARAMETERS                                                                                                     \
    const Crystal crystal = {tables[0], CENTRE / tables[0], tables[1], intensities};                                   \
    __global const float4* frames = tables + 3;                                                                        \
    __global const float2* colours = (__global const float2*)(frames + 3 * frame_count);                               \
    __global const float2* nodes = colours + colour_count

typedef struct {
    float vectors[3][3];
    uint start, strides[2];
} Panel;

// A pixel's corner, and its edges.
typedef struct {
    float4 corner, fast, slow;
} Square;

typedef struct {
    float4 h, k, l;
} Frame;

INLINE Square square_of(__global const Panel* panel, uint place) {
    const uint within = place - panel->start;
    const float column = within % panel->strides[1] / panel->strides[0], row = within / panel->strides[1];
#define EDGE(number) vector(panel->vectors[number][0], panel->vectors[number][1], panel->vectors[number][2])
    const Square square = {EDGE(0) + column * EDGE(1) + row * EDGE(2), EDGE(1), EDGE(2)};
    return square;
}

INLINE float4 turn_at(const Square* square, float along_fast, float along_slow) {
    return turn_to(square->corner + (along_fast * square->fast + along_slow * square->slow));
}

INLINE Frame frame_at(__global const float4* frames, uint number) {
    const Frame frame = {frames[3 * number], frames[3 * number + 1], frames[3 * number + 2]};
    return frame;
}

INLINE float4 change_of(const Frame* frame, float4 turn) {
    return vector(inner(frame->h, turn), inner(frame->k, turn), inner(frame->l, turn));
}

INLINE float4 mapped(const Frame* frame, float4 turn) {
    return vector(frame->h.w, frame->k.w, frame->l.w) + change_of(frame, turn);
}

// A thread takes a pixel.
__kernel GROUP_SIZE(THREADS) void on_grid(
    __global float* restrict photons, __global const uint* restrict panels, __global const float* restrict weights,
    __global const Panel* restrict geometry, __global const float* restrict intensities,
    __global const float4* restrict tables, uint count, uint frame_count, uint colour_count, uint node_count) {
    const uint place = get_global_id(0);
    if (place >= count || panels[place] == GAP) return;
    PARAMETERS;
    const Square square = square_of(geometry + panels[place], place);
    float total = 0.0f;
    for (uint row = 0; row < node_count; row++) {
        float of_row = 0.0f;
        for (uint column = 0; column < node_count; column++) {
            const float4 turn = turn_at(&square, nodes[column].x, nodes[row].x);
            float of_point = 0.0f;
            for (uint number = 0; number < frame_count; number++) {
                const Frame frame = frame_at(frames, number);
                const float4 hkl = mapped(&frame, turn);
                for (uint colour = 0; colour < colour_count; colour++) {
                    const float2 ray = colours[colour];
                    of_point += ray.y * integrand(&crystal, hkl * ray.x);
                }
            }
            of_row += nodes[column].y * of_point;
        }
        total += nodes[row].y * of_row;
    }
    photons[place] = total * (weights[place] * crystal.cells.w);
}

// Where the sequence starts for one ray of one pixel.
INLINE uint scatter(uint place, uint ray) {
    uint mixed = place * 0x9E3779B1u ^ ray * 0x85EBCA6Bu;
    mixed = (mixed ^ mixed >> 16) * 0x7FEB352Du;
    return (mixed ^ mixed >> 15) * 0x846CA68Bu;
}

// A team takes a pixel, and each of its threads one sample of each row.
__kernel GROUP_SIZE(THREADS) void adaptively(
    __global float* restrict photons, __global const uint* restrict panels, __global const float* restrict weights,
    __global const Panel* restrict geometry, __global const float* restrict intensities,
    __global const float4* restrict tables, uint count, uint frame_count, uint colour_count, uint node_count) {
    __local float totals[THREADS];
    const uint place = get_global_id(0) / TEAM, lane = get_local_id(0) % TEAM;
    const bool is_pixel = place < count && panels[place] != GAP;
    float total = 0.0f;
    if (is_pixel) {
        PARAMETERS;
        const float per_photon = tables[2].x, blocks_a_fringe = tables[2].y, least_blocks = tables[2].z, bend = tables[2].w;
        const float weight = weights[place] * crystal.cells.w;
        const Square square = square_of(geometry + panels[place], place);
        const float4 centre = turn_at(&square, 0.5f, 0.5f), direction = centre + vector(0.0f, 0.0f, 1.0f);
        const float4 fast_slope = (square.fast - direction * inner(square.fast, direction)) * centre.w;
        const float4 slow_slope = (square.slow - direction * inner(square.slow, direction)) * centre.w;
        for (uint number = 0; number < frame_count; number++) {
            const Frame frame = frame_at(frames, number);
            const float4 fast = magnitudes(change_of(&frame, fast_slope)), slow = magnitudes(change_of(&frame, slow_slope));
            const float4 hkl = mapped(&frame, centre), spans = 0.5f * (fast + slow) + bend;
            const float2 blocks = make_float2(inner(fast, crystal.cells), inner(slow, crystal.cells)) * blocks_a_fringe;
            for (uint colour = 0; colour < colour_count; colour++) {
                const float2 ray = colours[colour];
                const float most = bound(&crystal, hkl * ray.x, spans * ray.x) * weight * ray.y;
                if (!(most > 0.0f)) continue;
                const float rows = fmax(ceil(most * (per_photon / TEAM)), 1.0f);
                const float wide = ceil(fmax(blocks.x * ray.x, least_blocks)), high = ceil(fmax(blocks.y * ray.x, least_blocks));
                float sum = 0.0f;
                if (rows < wide * high * (TEAM / 2)) {
                    const uint start = scatter(place, number * colour_count + colour);
                    uint along_fast = start + lane * FAST_STEP, along_slow = (start << 16) + lane * SLOW_STEP;
                    for (uint row = 0; row < (uint)rows; row++, along_fast += TEAM * FAST_STEP, along_slow += TEAM * SLOW_STEP) {
                        const float4 turn = turn_at(&square, (along_fast >> 8) * 5.9604645e-8f, (along_slow >> 8) * 5.9604645e-8f);
                        sum += integrand(&crystal, mapped(&frame, turn) * ray.x);
                    }
                    total += ray.y * quick_divide(sum, rows * TEAM);
                    continue;
                }
                const float width = 1.0f / wide, height = 1.0f / high;
                for (uint row = 0; row < (uint)high * TEAM; row++) {
                    const float along_slow = (row / TEAM + nodes[row % TEAM].x) * height;
                    float of_row = 0.0f;
                    for (float block = 0.0f; block < wide; block += 1.0f)
                        of_row += integrand(&crystal, mapped(&frame, turn_at(&square, (block + nodes[lane].x) * width, along_slow)) * ray.x);
                    sum += nodes[row % TEAM].y * of_row;
                }
                total += ray.y * sum * nodes[lane].y * (width * height);
            }
        }
        total *= weight;
    }
    totals[get_local_id(0)] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!is_pixel || lane > 0) return;
    for (uint other = 1; other < TEAM; other++) total += totals[get_local_id(0) + other];
    photons[place] = total;
}
