/* The layers of a tower, forward and backward, on feature maps that hold each distinct position once. */

#ifdef BFLOAT16
#define multiply bfloat16_product
#else
#define multiply product
#endif

/* `Kind` and `Layer` in models/tower_layers.py. */
enum kind { CELLS, CONV, POOL, NORM, FORK, JOIN, RELU, LEAKY_RELU, ELU, TANH, GELU, SILU };
struct layer {
    int64_t kind, channels, kernel, stride, padding;
};

/* What a layer makes of N images. */
typedef struct {
    struct layer layer;
    int64_t height, width;
    int64_t *count;   /* of the distinct positions */
    int32_t *grid;    /* [N, H, W]: the number of each position */
    int32_t *windows; /* [count, kernel, kernel]: the positions of the map below that each is computed from */
    float *rows, *gradient; /* [count, channels], after a row for PADDING */
    const float *weights;
    float *weight_gradient;
} map;

INLINE int64_t taps_of(const map *m) { return m->layer.kernel * m->layer.kernel; }
INLINE int64_t size_of(const map *m) { return *m->count * m->layer.channels; }

/* to[i] = rows[index[i]]. It copies whole vectors, so it reads and writes a little past the end. */
static void gather_rows(float *to, const float *rows, const int32_t *index, int64_t count, int64_t width) {
    for (int64_t i = 0; i < count; i++, to += width)
        for (int64_t j = 0; j < width; j += LANES) *(vector *)(to + j) = *(vector *)(rows + index[i] * width + j);
}

INLINE void add_row(float *restrict sum, const float *restrict row, int64_t width) {
    int64_t j = 0;
    for (; j + LANES <= width; j += LANES) *(vector *)(sum + j) += *(vector *)(row + j);
    for (; j < width; j++) sum[j] += row[j];
}

/* sums[index[i]] += rows[i], in order, so that the result is the same every time. */
static void add_rows(float *sums, const float *rows, const int32_t *index, int64_t count, int64_t width) {
    for (int64_t i = 0; i < count; i++) add_row(sums + index[i] * width, rows + i * width, width);
}

static void clear_gradient(const map *m) {
    memset(m->gradient - m->layer.channels, 0, (size_of(m) + m->layer.channels) * sizeof(float));
}

/* A convolution is a product of its weights [channels, depth], which the bias follows, and patches [count, depth].
 * It takes as many patches at a time as stay in the second-level cache. */
INLINE int64_t depth_of(const map *conv) { return taps_of(conv) * conv[-1].layer.channels; }
INLINE int64_t patches_at_a_time(const map *conv) { return least(BLOCK_ROWS, 12 + 8192 / depth_of(conv) * 12); }

static void convolve(const map *out, const map *in, float *patches) {
    const int64_t channels = out->layer.channels, depth = depth_of(out), block = patches_at_a_time(out);
    const matrix weights = {(float *)out->weights, depth, 1};
    memset(in->rows - in->layer.channels, 0, in->layer.channels * sizeof(float));
    for (int64_t first = 0; first < *out->count; first += block) {
        const int64_t count = least(block, *out->count - first);
        const matrix rows = {out->rows + first * channels, channels, 1};
        gather_rows(patches, in->rows, out->windows + first * taps_of(out), count * taps_of(out), in->layer.channels);
        multiply((matrix){patches, depth, 1}, transposed(weights), rows, count, channels, depth, OVERWRITE);
        for (int64_t i = 0; i < count; i++) add_row(at(rows, i, 0), at(weights, channels, 0), channels);
    }
}

/* The weights' gradient is transposed, [depth, channels], since that fills the product's tiles better. */
static void convolve_backward(const map *out, const map *in, float *room) {
    const int64_t channels = out->layer.channels, depth = depth_of(out), block = patches_at_a_time(out);
    const matrix weights = {(float *)out->weights, depth, 1}, weight_gradient = {out->weight_gradient, channels, 1};
    const matrix patches = {room, depth, 1};
    if (in->gradient) clear_gradient(in);
    for (int64_t first = 0; first < *out->count; first += block) {
        const int64_t count = least(block, *out->count - first);
        const int32_t *windows = out->windows + first * taps_of(out);
        const matrix gradient = {out->gradient + first * channels, channels, 1};
        gather_rows(room, in->rows, windows, count * taps_of(out), in->layer.channels);
        multiply(transposed(patches), gradient, weight_gradient, depth, channels, count, ADD);
        for (int64_t i = 0; i < count; i++) add_row(at(weight_gradient, depth, 0), at(gradient, i, 0), channels);
        if (!in->gradient) continue;
        multiply(gradient, weights, patches, count, depth, channels, OVERWRITE);
        add_rows(in->gradient, room, windows, count * taps_of(out), in->layer.channels);
    }
}

typedef int32_t lanes __attribute__((vector_size(4 * LANES)));
INLINE vector choose_lanes(lanes mask, vector a, vector b) { return (vector)(((lanes)a & mask) | ((lanes)b & ~mask)); }

static void max_pool(const map *out, const map *in) {
    const int64_t channels = out->layer.channels, taps = taps_of(out);
    for (int64_t j = 0; j < channels; j++) in->rows[PADDING * channels + j] = -INFINITY;
    for (int64_t i = 0; i < *out->count; i++)
        for (int64_t j = 0; j < channels; j += LANES) { /* It overruns as `gather_rows` does. */
            vector most = (vector){0} - INFINITY;
            for (int64_t tap = 0; tap < taps; tap++) {
                const vector x = *(vector *)(in->rows + out->windows[i * taps + tap] * channels + j);
                most = choose_lanes((x > most) | (x != x), x, most);
            }
            *(vector *)(out->rows + i * channels + j) = most;
        }
}

/* As in PyTorch, the first of several equal maxima gets the whole gradient. */
static void max_pool_backward(const map *out, const map *in) {
    const int64_t channels = out->layer.channels, taps = taps_of(out);
    clear_gradient(in);
    for (int64_t i = 0; i < *out->count; i++)
        for (int64_t j = 0; j < channels; j += LANES) {
            const vector most = *(vector *)(out->rows + i * channels + j), zero = {0};
            vector unclaimed = *(vector *)(out->gradient + i * channels + j);
            for (int64_t lane = channels - j; lane < LANES; lane++) unclaimed[lane] = 0;
            for (int64_t tap = 0; tap < taps; tap++) {
                const int64_t source = out->windows[i * taps + tap] * channels + j;
                const lanes is_most = *(vector *)(in->rows + source) == most;
                *(vector *)(in->gradient + source) += choose_lanes(is_most, unclaimed, zero);
                unclaimed = choose_lanes(is_most, zero, unclaimed);
            }
        }
}

INLINE float mean_of(const float *x, int64_t width) {
    union { vector whole; quad parts[LANES / 4]; } sums = {0};
    int64_t j = 0;
    for (; j + LANES <= width; j += LANES) sums.whole += *(vector *)(x + j);
    UNROLLED for (int part = 1; part < LANES / 4; part++) sums.parts[0] += sums.parts[part];
    float sum = (sums.parts[0][0] + sums.parts[0][1]) + (sums.parts[0][2] + sums.parts[0][3]);
    for (; j < width; j++) sum += x[j];
    return sum / width;
}

/* Gives `unit` the values of x with zero mean and unit variance, and returns the factor that scaled them. */
INLINE float standardize(float *restrict unit, const float *restrict x, int64_t width) {
    const float mean = mean_of(x, width);
    for (int64_t j = 0; j < width; j++) unit[j] = (x[j] - mean) * (x[j] - mean);
    const float scale = 1 / sqrtf(mean_of(unit, width) + 1e-5f);
    for (int64_t j = 0; j < width; j++) unit[j] = (x[j] - mean) * scale;
    return scale;
}

/* Layer norm over the channels. The weights are the gains, then the shifts. */
static void normalize(const map *out, const map *in) {
    const int64_t channels = out->layer.channels;
    for (int64_t i = 0; i < size_of(out); i += channels) {
        float *restrict y = out->rows + i;
        standardize(y, in->rows + i, channels);
        for (int64_t j = 0; j < channels; j++) y[j] = y[j] * out->weights[j] + out->weights[channels + j];
    }
}

static void normalize_backward(const map *out, const map *in) {
    const int64_t channels = out->layer.channels;
    float unit[channels], along[channels];
    for (int64_t i = 0; i < size_of(out); i += channels) {
        float *restrict g = out->gradient + i, *restrict gains = out->weight_gradient;
        const float scale = standardize(unit, in->rows + i, channels);
        for (int64_t j = 0; j < channels; j++) {
            gains[j] += g[j] * unit[j];
            gains[channels + j] += g[j];
            g[j] *= out->weights[j];
            along[j] = g[j] * unit[j];
        }
        const float mean = mean_of(g, channels), mean_along = mean_of(along, channels);
        for (int64_t j = 0; j < channels; j++) g[j] = scale * (g[j] - mean - unit[j] * mean_along);
    }
}

/* Adds the map at which a residual branch began. A branch's window holds its centre, so equal positions stay equal. */
static void join(const map *out, const map *fork, int64_t images) {
    const int64_t channels = out->layer.channels;
    for (int64_t p = 0; p < images * out->height * out->width; p++) out->windows[out->grid[p]] = fork->grid[p];
    for (int64_t i = 0; i < *out->count; i++)
        add_row(out->rows + i * channels, fork->rows + out->windows[i] * channels, channels);
}

INLINE float sigmoid(float x) { return 1 / (1 + exp_f32(-x)); }
INLINE float normal_cdf(float x) { return 0.5f + 0.5f * erf_f32(x * 0.70710678f); }

/* Each activation's value at x, and what it makes of the gradient g. */
#define ACTIVATIONS(CASE)                                                                         \
    CASE(RELU, choose(x < 0, 0, x), choose(x <= 0, 0, g))                                         \
    CASE(LEAKY_RELU, choose(x > 0, x, 0.01f * x), choose(x > 0, g, 0.01f * g))                    \
    CASE(ELU, choose(x > 0, x, expm1_f32(x)), choose(x > 0, g, g * exp_f32(x)))                   \
    CASE(TANH, tanh_f32(x), g * (1 - tanh_f32(x) * tanh_f32(x)))                                  \
    CASE(GELU, x * normal_cdf(x), g * (normal_cdf(x) + x * 0.39894228f * exp_f32(-0.5f * x * x))) \
    CASE(SILU, x * sigmoid(x), g * sigmoid(x) * (1 + x * (1 - sigmoid(x))))

static void activate(int64_t kind, float *outputs, const float *inputs, int64_t size) {
#define FORWARD(name, value, slope)                              \
    if (kind == name)                                            \
        for (int64_t i = 0; i < size; i++) {                     \
            const float x = inputs[i];                           \
            outputs[i] = value;                                  \
        }
    ACTIVATIONS(FORWARD)
}

static void activate_backward(int64_t kind, float *restrict gradient, const float *restrict inputs, int64_t size) {
#define BACKWARD(name, value, slope)                             \
    if (kind == name)                                            \
        for (int64_t i = 0; i < size; i++) {                     \
            const float x = inputs[i], g = gradient[i];          \
            gradient[i] = slope;                                 \
        }
    ACTIVATIONS(BACKWARD)
}
