/* A tower of convolutions as two kernels, forward and backward. Each thread takes its own images through all layers. */

/* What patches.py gives as the parameters. The first layer is CELLS, whose kernel is the side of a cell. */
struct tower {
    int64_t parts, images, channels, height, width, pixel_bytes, shares, layer_count;
    struct layer layers[];
};

/* One part of the batch, with its memory. */
typedef struct {
    int64_t first, images;
    uint8_t *cells;
    int32_t *slots;
    float *patches, *patch_gradient;
    int64_t weight_count, saved_bytes, working_bytes;
} part;

/* Hands out memory by cache lines, and leaves room for `gather_rows` to overrun. */
static void *take(intptr_t *next, int64_t bytes) {
    void *taken = (void *)*next;
    *next += (bytes + 127) / 64 * 64;
    return taken;
}

static float *take_rows(intptr_t *next, int64_t count, int64_t channels) {
    take(next, channels * sizeof(float)); /* for PADDING */
    return take(next, count * channels * sizeof(float));
}

static int64_t weights_of(const map *m) {
    const int64_t kind = m->layer.kind;
    return m->layer.channels * (kind == CONV ? depth_of(m) + 1 : kind == NORM ? 2 : 0);
}

/* Fills in the maps of the largest part, with room for all positions to differ. `saved` is what the forward kernel
 * leaves for the backward one, and `working` is the latter's own memory, which starts with the weights' gradient. */
static part lay_out(const struct tower *tower, map *maps, intptr_t weights, intptr_t saved, intptr_t working) {
    const int64_t images = (tower->images + tower->parts - 1) / tower->parts, side = tower->layers[0].kernel;
    const intptr_t saved_start = saved, working_start = working;
    int64_t weight_count = 0, most_positions = 0, most_patches = 0;
    for (map *m = maps; m < maps + tower->layer_count; m++) {
        const struct layer layer = tower->layers[m - maps];
        *m = m > maps ? m[-1] : (map){.height = tower->height / side, .width = tower->width / side};
        m->layer = layer;
        if (layer.kind == CONV || layer.kind == POOL) {
            m->height = (m->height + 2 * layer.padding - layer.kernel) / layer.stride + 1;
            m->width = (m->width + 2 * layer.padding - layer.kernel) / layer.stride + 1;
        }
        m->weights = (float *)(weights + weight_count * sizeof(float));
        m->weight_gradient = (float *)(working + weight_count * sizeof(float));
        weight_count += weights_of(m);
    }
    take(&working, weight_count * sizeof(float));
    for (map *m = maps; m < maps + tower->layer_count; m++) {
        const int64_t kind = m->layer.kind, positions = images * m->height * m->width;
        const int has_own_grid = kind == CELLS || kind == CONV || kind == POOL;
        /* No backward pass needs what these overwrite. */
        const int is_in_place = kind == FORK || kind == JOIN || (kind == RELU && m[-1].layer.kind == CONV);
        m->count = has_own_grid ? take(&saved, sizeof(int64_t)) : m[-1].count;
        m->grid = has_own_grid ? take(&saved, positions * sizeof(int32_t)) : m[-1].grid;
        m->rows = is_in_place ? m[-1].rows : take_rows(&saved, positions, m->layer.channels);
        if (kind == CELLS) continue;
        m->gradient = has_own_grid ? take_rows(&working, positions, m->layer.channels) : m[-1].gradient;
        if (has_own_grid || kind == JOIN) m->windows = take(&saved, positions * taps_of(m) * sizeof(int32_t));
        if (kind == CONV) most_patches = MAX(most_patches, patches_at_a_time(m) * depth_of(m));
        most_positions = MAX(most_positions, MAX(positions, images * m[-1].height * m[-1].width));
    }
    part own = {.weight_count = weight_count};
    own.cells = take(&saved, images * tower->channels * tower->height * tower->width * tower->pixel_bytes);
    own.slots = take(&saved, tower->shares * slots_for(most_positions) * sizeof(int32_t));
    own.patches = take(&saved, most_patches * sizeof(float));
    own.patch_gradient = take(&working, most_patches * sizeof(float));
    own.saved_bytes = saved - saved_start;
    own.working_bytes = working - working_start;
    return own;
}

INLINE int64_t features_of(const map *top) { return top->height * top->width * top->layer.channels; }

/* The forward kernel's result is the features [N, H, W, C], and then what each part has saved. */
static int64_t feature_bytes(const struct tower *tower, const map *top) {
    return (tower->images * features_of(top) * sizeof(float) + 63) / 64 * 64;
}

/* Writes H, W and C of the features, and how many floats the forward and the backward kernel need. */
void tower_sizes(const struct tower *tower, int64_t sizes[5]) {
    map maps[tower->layer_count], *top = maps + tower->layer_count - 1;
    const part each = lay_out(tower, maps, 0, 0, 0);
    sizes[0] = top->height, sizes[1] = top->width, sizes[2] = top->layer.channels;
    sizes[3] = (feature_bytes(tower, top) + tower->parts * each.saved_bytes) / sizeof(float);
    sizes[4] = tower->parts * each.working_bytes / sizeof(float);
}

static part part_of(const struct tower *tower, int64_t number, map *maps, void *weights, void *saved, void *working) {
    const part each = lay_out(tower, maps, 0, 0, 0);
    const intptr_t all_parts = (intptr_t)saved + feature_bytes(tower, maps + tower->layer_count - 1);
    part own = lay_out(tower, maps, (intptr_t)weights, all_parts + number * each.saved_bytes,
                       (intptr_t)working + number * each.working_bytes);
    own.first = tower->images * number / tower->parts;
    own.images = tower->images * (number + 1) / tower->parts - own.first;
    return own;
}

static void read_images(const map *cells, const struct tower *tower, const part *own, const uint8_t *images) {
    const int64_t places = cells->height * cells->width, bytes = tower->pixel_bytes;
    numbering known = new_numbering(bytes == 1 ? own->cells : (void *)cells->rows, cells->layer.channels * bytes,
                                    own->images * places, tower->shares ? own->slots : NULL);
    for (int64_t n = 0; n < own->images; n++) {
        const uint8_t *image = images + (own->first + n) * tower->channels * tower->height * tower->width * bytes;
        cut_cells(past_known(&known), image, tower->channels, tower->height, tower->width, cells->layer.kernel, bytes);
        number_keys(&known, places, cells->grid + n * places);
    }
    *cells->count = known.count;
    float *restrict rows = cells->rows;
    if (bytes == 1)
        for (int64_t i = 0, size = size_of(cells); i < size; i++) rows[i] = known.keys[i];
}

static void find_windows(const map *out, const map *in, const part *own) {
    const int64_t places = out->height * out->width, places_below = in->height * in->width;
    /* Where three in four positions below already differ, almost no window has an equal. */
    const int shares = 4 * *in->count < 3 * own->images * places_below;
    numbering known =
        new_numbering(out->windows, taps_of(out) * sizeof(int32_t), own->images * places, shares ? own->slots : NULL);
    for (int64_t n = 0; n < own->images; n++) {
        const struct layer layer = out->layer;
        cut_windows(past_known(&known), in->grid + n * places_below, in->height, in->width, layer.kernel, layer.stride,
                    layer.padding);
        number_keys(&known, places, out->grid + n * places);
    }
    *out->count = known.count;
}

/* Operands: images [N, C, H, W], weights, and the result. */
KERNEL(tower_forward) {
    const struct tower *tower = (const struct tower *)parameters;
    for (int64_t number = begin; number < end; number++) {
        map maps[tower->layer_count], *top = maps + tower->layer_count - 1, *fork = NULL;
        const part own = part_of(tower, number, maps, operands[1], operands[2], NULL);
        read_images(maps, tower, &own, operands[0]);
        for (map *out = maps + 1, *in = maps; out <= top; in = out++)
            switch (out->layer.kind) {
            case CONV:
                find_windows(out, in, &own);
                convolve(out, in, own.patches);
                break;
            case POOL:
                find_windows(out, in, &own);
                max_pool(out, in);
                break;
            case NORM: normalize(out, in); break;
            case FORK: fork = out; break;
            case JOIN: join(out, fork, own.images); break;
            default: activate(out->layer.kind, out->rows, in->rows, size_of(out));
            }
        const int64_t channels = top->layer.channels;
        float *features = (float *)operands[2] + own.first * features_of(top);
        for (int64_t p = 0; p < own.images * top->height * top->width; p++)
            memcpy(features + p * channels, top->rows + top->grid[p] * channels, channels * sizeof(float));
    }
    return 0;
}

/* Operands: the features' gradient, weights, the forward kernel's result, and the result, in which each part's
 * memory starts with its gradient of the weights. */
KERNEL(tower_backward) {
    const struct tower *tower = (const struct tower *)parameters;
    for (int64_t number = begin; number < end; number++) {
        map maps[tower->layer_count], *top = maps + tower->layer_count - 1, *joined = NULL;
        const part own = part_of(tower, number, maps, operands[1], operands[2], operands[3]);
        memset(maps->weight_gradient, 0, own.weight_count * sizeof(float));
        clear_gradient(top);
        add_rows(top->gradient, (float *)operands[0] + own.first * features_of(top), top->grid,
                 own.images * top->height * top->width, top->layer.channels);
        for (map *out = top, *in = top - 1; out > maps; out = in--)
            switch (out->layer.kind) {
            case CONV: convolve_backward(out, in, own.patch_gradient); break;
            case POOL: max_pool_backward(out, in); break;
            case NORM: normalize_backward(out, in); break;
            case FORK:
                add_rows(in->gradient, joined->gradient, joined->windows, *joined->count, in->layer.channels);
                break;
            case JOIN: joined = out; break;
            default: activate_backward(out->layer.kind, out->gradient, in->rows, size_of(out));
            }
    }
    return 0;
}
