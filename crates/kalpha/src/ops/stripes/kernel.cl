typedef struct {
    float bands[BANDS];
    float sectors[SECTORS];
    float roughness;
} Profile;

typedef struct {
    float table[BANDS];
    float origin, scale, left, right;
} Remedy;

// A group takes a tile of one row's columns, and sorts their means with a bitonic network.
__kernel GROUP_SIZE(THREADS) void measure(
    __global const float* restrict sinograms, __global const uint* restrict order, __global Profile* restrict profiles,
    uint views, uint height, uint rows, uint columns, uint is_sorted) {
    __local float means[GROUPS][TILE], steps[TILE][TILE];
    const uint lane = get_local_id(0) % TILE, worker = get_local_id(0) / TILE, tiles = (columns + TILE - 1) / TILE;
    const uint row = get_group_id(0) / tiles, column = get_group_id(0) % tiles * TILE + lane;
    const ulong frame = (ulong)height * columns;
    __global const float* own = sinograms + (ulong)row * columns + min(column, columns - 1);

    float travelled = 0.0f;
    for (uint group = worker; group < GROUPS; group += TILE) {
        const uint first = (ulong)group * views / GROUPS, end = (ulong)(group + 1) * views / GROUPS;
        float sum = 0.0f, last = own[order[first - min(first, 1u)] * frame];
        for (uint rank = first; rank < max(end, first + 1); rank++) {
            const float value = own[order[rank] * frame];
            sum += value;
            if (rank < end) travelled += fabs(value - last);
            last = value;
        }
        means[group][lane] = sum / max(end - first, 1u);
    }
    steps[worker][lane] = travelled;
    barrier(CLK_LOCAL_MEM_FENCE);

    __global Profile* profile = profiles + (ulong)row * columns + min(column, columns - 1);
    for (uint sector = worker; sector < SECTORS; sector += TILE) {
        float sum = 0.0f;
        for (uint group = 0; group < GROUPS / SECTORS; group++) sum += means[sector * (GROUPS / SECTORS) + group][lane];
        if (column < columns) profile->sectors[sector] = sum / (GROUPS / SECTORS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint size = 2; size <= (is_sorted ? GROUPS : 0); size *= 2) {
        for (uint gap = size / 2; gap > 0; gap /= 2) {
            for (uint pair = worker; pair < GROUPS / 2; pair += TILE) {
                const uint low = 2 * pair - (pair & (gap - 1));
                const float one = means[low][lane], other = means[low + gap][lane];
                means[low & size ? low + gap : low][lane] = fmin(one, other);
                means[low & size ? low : low + gap][lane] = fmax(one, other);
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    if (column >= columns) return;
    for (uint band = worker; band < BANDS; band += TILE) {
        float sum = 0.0f;
        for (uint group = 0; group < GROUPS / BANDS; group++) sum += means[band * (GROUPS / BANDS) + group][lane];
        profile->bands[band] = sum / (GROUPS / BANDS);
    }
    if (worker > 0) return;
    float total = 0.0f;
    for (uint other = 0; other < TILE; other++) total += steps[other][lane];
    profile->roughness = total / views;
}

// A group takes one line. Neighbouring groups share a row, and so its remedies.
__kernel GROUP_SIZE(THREADS) void subtract(
    __global float* sinograms, __global const uint* restrict ranks, __global const Remedy* restrict remedies,
    uint views, uint height, uint rows, uint columns, uint is_sorted) {
    __local uint has_dead;
    const uint view = get_group_id(0) % views, row = get_group_id(0) / views;
    __global float* line = sinograms + ((ulong)view * height + row) * columns;
    __global const Remedy* own = remedies + (ulong)row * columns;
    const float by_angle = (ranks[view] + 0.5f) * BANDS / views - 0.5f;
    if (get_local_id(0) == 0) has_dead = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint column = get_local_id(0); column < columns; column += THREADS) {
        __global const Remedy* remedy = own + column;
        const float value = line[column];
        const float place = fmin(fmax(is_sorted ? (value - remedy->origin) * remedy->scale : by_angle, 0.0f), BANDS - 1.0f);
        const uint band = min((uint)place, BANDS - 2u);
        line[column] = value - mix(remedy->table[band], remedy->table[band + 1], place - band);
        if (remedy->left != column) atomic_max(&has_dead, 1u);
    }
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    for (uint column = get_local_id(0); has_dead && column < columns; column += THREADS) {
        const float left = own[column].left, right = own[column].right;
        if (left != column) line[column] = mix(line[(uint)left], line[(uint)right], (column - left) / fmax(right - left, 1.0f));
    }
}
