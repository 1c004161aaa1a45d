/* Numbers the distinct patches of a batch of images. patches.py says why. */

/* Keys of one size, numbered in the order in which they first appear. Without `slots`, every key counts as new. */
typedef struct {
    uint8_t *keys;
    int64_t size, count;
    int32_t *slots; /* open addressing: a key's number plus one, or 0 */
    uint64_t mask;
} numbering;

static int64_t slots_for(int64_t most_keys) {
    int64_t slots = 64;
    while (2 * slots < 3 * most_keys) slots *= 2;
    return slots;
}

static numbering new_numbering(void *keys, int64_t size, int64_t most_keys, int32_t *slots) {
    if (slots) memset(slots, 0, slots_for(most_keys) * sizeof(int32_t));
    return (numbering){keys, size, 0, slots, slots_for(most_keys) - 1};
}

/* Where the next keys are to be written. */
INLINE void *past_known(const numbering *known) { return known->keys + known->count * known->size; }

INLINE uint64_t word_at(const uint8_t *key, int64_t at, int64_t size) {
    uint64_t word = 0;
    memcpy(&word, key + at, least(8, size - at));
    return word;
}

INLINE uint64_t hash(const uint8_t *key, int64_t size) {
    uint64_t state = 0;
    UNROLLED for (int64_t at = 0; at < size; at += 8) {
        state = (state ^ word_at(key, at, size)) * 0x9E3779B97F4A7C15u;
        state ^= state >> 32;
    }
    return state;
}

INLINE int is_key(const numbering *known, int32_t number, const uint8_t *key, int64_t size) {
    uint64_t difference = 0;
    UNROLLED for (int64_t at = 0; at < size; at += 8)
        difference |= word_at(known->keys + number * size, at, size) ^ word_at(key, at, size);
    return !difference;
}

INLINE int32_t number_of(numbering *known, const uint8_t *key, int64_t size) {
    for (uint64_t slot = hash(key, size);; slot++) {
        int32_t *entry = &known->slots[slot & known->mask];
        if (!*entry) {
            memmove(past_known(known), key, size);
            return (*entry = ++known->count) - 1;
        }
        if (is_key(known, *entry - 1, key, size)) return *entry - 1;
    }
}

INLINE void number_keys_of_size(numbering *known, int64_t places, int32_t *grid, int64_t size) {
    const uint8_t *key = past_known(known);
    const int32_t *before = known->count ? grid - places : NULL; /* most places are as in the image before */
    for (int64_t p = 0; p < places; p++, key += size)
        grid[p] = before && is_key(known, before[p], key, size) ? before[p] : number_of(known, key, size);
}

/* Numbers one image's keys, which lie past the known ones, and keeps those that are new. */
static void number_keys(numbering *known, int64_t places, int32_t *grid) {
#define UNROLLED_FOR(bytes) if (known->size == bytes) return number_keys_of_size(known, places, grid, bytes);
    if (!known->slots) {
        for (int64_t p = 0; p < places; p++) grid[p] = known->count + p;
        known->count += places;
        return;
    }
    UNROLLED_FOR(4) UNROLLED_FOR(16) UNROLLED_FOR(36) UNROLLED_FOR(64) /* those of the usual towers on Atari */
    number_keys_of_size(known, places, grid, known->size);
}

INLINE void cut_cells_of_size(uint8_t *restrict cells, const uint8_t *image, int64_t channels, int64_t height,
                              int64_t row_bytes, int64_t side, int64_t side_bytes) {
    for (int64_t top = 0; top + side <= height; top += side)
        for (int64_t left = 0; left + side_bytes <= row_bytes; left += side_bytes)
            UNROLLED for (int64_t c = 0; c < channels; c++)
                UNROLLED for (int64_t y = top; y < top + side; y++, cells += side_bytes)
                    memcpy(cells, image + (c * height + y) * row_bytes + left, side_bytes);
}

/* Cuts an image [C, H, W] into square cells, [H / side, W / side, C, side, side]. */
static void cut_cells(uint8_t *cells, const uint8_t *image, int64_t channels, int64_t height, int64_t width,
                      int64_t side, int64_t pixel_bytes) {
    const int64_t row_bytes = width * pixel_bytes, side_bytes = side * pixel_bytes;
    if (side_bytes == 1) cut_cells_of_size(cells, image, channels, height, row_bytes, 1, 1);
    else if (side_bytes == 4 && side == 1) cut_cells_of_size(cells, image, channels, height, row_bytes, 1, 4);
    else if (side_bytes == 4 && channels == 4) cut_cells_of_size(cells, image, 4, height, row_bytes, 4, 4);
    else cut_cells_of_size(cells, image, channels, height, row_bytes, side, side_bytes);
}

enum { PADDING = -1 };

INLINE void cut_windows_of_size(int32_t *restrict windows, const int32_t *grid, int64_t height, int64_t width,
                                int64_t kernel, int64_t stride, int64_t padding) {
    for (int64_t top = -padding; top + kernel <= height + padding; top += stride)
        for (int64_t left = -padding; left + kernel <= width + padding; left += stride) {
            const int is_inside = top >= 0 && left >= 0 && top + kernel <= height && left + kernel <= width;
            UNROLLED for (int64_t y = top; y < top + kernel; y++, windows += kernel) {
                if (is_inside)
                    memcpy(windows, grid + y * width + left, kernel * sizeof(int32_t));
                else
                    for (int64_t x = left; x < left + kernel; x++)
                        windows[x - left] = y < 0 || y >= height || x < 0 || x >= width ? PADDING : grid[y * width + x];
            }
        }
}

/* Cuts a grid of numbers [H, W] into the windows that a convolution sees, [H', W', kernel, kernel]. */
static void cut_windows(int32_t *windows, const int32_t *grid, int64_t height, int64_t width, int64_t kernel,
                        int64_t stride, int64_t padding) {
    if (kernel == 2) cut_windows_of_size(windows, grid, height, width, 2, stride, padding);
    else if (kernel == 3) cut_windows_of_size(windows, grid, height, width, 3, stride, padding);
    else if (kernel == 4) cut_windows_of_size(windows, grid, height, width, 4, stride, padding);
    else cut_windows_of_size(windows, grid, height, width, kernel, stride, padding);
}
